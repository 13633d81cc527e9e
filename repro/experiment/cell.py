"""A cell is one run's settings: a set of switches, and how the run is made."""

from enum import StrEnum
from typing import Self

from pydantic import JsonValue

from repro.values import Value


class Role(StrEnum):
    """What a switch is for. Causes ask for switches by role, and so need no framework's names."""

    WIDER = "wider"  # float64 first, then other ways to widen floats
    MORE_RANGE = "more-range"  # and fewer digits
    INTEGERS = "integers"  # int64 first, then float types
    ACCUMULATOR = "accumulator"
    TF32 = "tf32"
    GEMM = "gemm"
    REORDER = "reorder"  # a GPU that narrows nothing, and only rounds in another order
    TF32_OFF = "tf32-off"  # on a real GPU
    GEMM_OFF = "gemm-off"
    BACKEND = "backend"
    PLAIN_KERNEL = "plain-kernel"  # where the script itself asks for a special one
    TRUE_GRADIENT = "true-gradient"  # where a gradient is by design not the slope of the result
    SYNCHRONOUS = "synchronous"
    THREADED = "threaded"
    THREADS = "threads"
    MORE_THREADS = "more-threads"  # for a fault that this host has too few cores to show
    OLDER_CPU = "older-cpu"  # for a fault in kernels that this host's processor does not choose
    GRAPH = "graph"  # fully eager first, then single optimisations off
    UNTRACED = "untraced"  # the script's own code, where the eager graph is still one traced from it
    LAYOUT = "layout"
    RESEED = "reseed"
    REDRAW = "redraw"  # also makes equal the inputs that one line draws, so it suits only a result that changes
    NO_DROPOUT = "no-dropout"
    TWIN_WEIGHTS = "twin-weights"  # made alike first, then the control: changed and still apart
    MEND = "mend"  # a faulty operator's result is replaced by its reference's
    SNAP = "snap"  # to a whole number, before a fraction is cut off
    ROOM = "room"  # a cast to an integer type that is too narrow goes to a wider one
    LOOP = "loop"  # in place of `vmap`
    EITHER_WAY = "either-way"  # each inexact result is rounded up or down by chance; one switch for each toss
    POISON = "poison"
    LOCATE = "locate"  # names an operator; never a row of the matrix


# A state that the framework's GPU probe measures, where the others are measured by its adapter.
GPU_ARITHMETIC = "GPU's arithmetic"
EMULATED_ROLES = (Role.TF32, Role.GEMM, Role.REORDER)


class Switch(Value):
    label: str
    role: Role
    options: dict[str, JsonValue] = {}  # for the probe's adapters
    variables: dict[str, str] = {}
    respells: dict[str, str] = {}  # names in the script's text
    at_load: bool = True  # the variables are read at import, and so need a parent of their own
    # A switch proves that it acted by a count under this option, or by changing this measured state.
    counts: str | None = None
    measures: str | None = None
    workaround: str = ""  # how a user sets it
    evens_sides: bool = False  # the script compares this path with another itself, so it cures any gap between them
    input_format: str | None = None  # of an emulated GEMM
    rough: bool = False  # the emulation gives only an order of magnitude, and no rival mode is that near

    @property
    def emulated(self) -> bool:
        return self.role in EMULATED_ROLES

    def narrowed(self, label: str, **options: JsonValue) -> Self:
        return self.model_copy(update={"label": f"{self.label}, {label}", "options": {**self.options, **options}})


class Cell(Value):
    switches: tuple[Switch, ...] = ()
    seed: int = 0  # for generators that the script leaves unseeded
    weight_seed: int = 0  # for stand-in weights
    repeat: int = 0  # tells equal runs apart; only the first is traced, unless it is an audit
    one_core: bool = False
    audit: str | None = None  # "values" or "repeats"
    measure: str | None = None  # run no script, and only measure this state
    release: str | None = None  # another release than the job's

    def __hash__(self) -> int:
        labels = tuple(switch.label for switch in self.switches)
        return hash((labels, self.seed, self.repeat, self.one_core, self.audit, self.measure, self.release))

    @property
    def emulated(self) -> bool:
        return any(switch.emulated for switch in self.switches)

    @property
    def needs_own_parent(self) -> bool:
        return bool(self.release) or any(switch.variables and switch.at_load for switch in self.switches)

    @property
    def label(self) -> str:
        parts = [switch.label for switch in self.switches] + ([f"release {self.release}"] if self.release else [])
        return " + ".join(parts or ["as reported"]) + (", on one core" if self.one_core else "")

    def plus(self, *switches: Switch) -> Self:
        # Nothing is narrowed in float64, so widening takes the place of an emulated mode.
        widens = any(switch.role is Role.WIDER for switch in switches)
        kept = tuple(each for each in self.switches if each not in switches and not (widens and each.emulated))
        return self.but(switches=kept + switches)

    def but(self, **changes: object) -> Self:
        return self.model_copy(update=changes)


TRACED_REPEAT = -1  # a second run that records comparisons too
UNOBSERVED = Cell(repeat=1)  # hooks nothing that it need not
