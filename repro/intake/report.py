"""What a report says, as data. Nothing here has been run."""

from typing import Literal

from pydantic import Field

from repro.values import Value

Device = Literal["cpu", "gpu", "tpu"]


class Raised(Value):
    """An exception that the reporter pasted."""

    type: str  # the last part of a dotted name
    message: str


class Claim(Value):
    """A piece of output that the reporter pasted, or a result given in prose."""

    text: str  # without prompts, comment signs and remarks such as "<-- wrong"
    role: Literal["got", "expected"] = "got"
    judged: Literal["right", "wrong"] | None = None  # the reporter's remark on output that they got
    line: int | None = None  # first line of the script's statement that produced it
    device: Device | None = None
    # NAME=VALUE, where it was produced under another setting than the script's. Spaces part several; NAME= is unset.
    setting: str | None = None
    in_prose: bool = False
    raised: Raised | None = None


class Trial(Value):
    """A switch that the reporter says they tried. Never a guess, and never someone else's quoted words."""

    setting: str  # NAME=VALUE, or: tf32-off, float64, cpu, cudnn-off, cudnn-on, hybridize-off, older-gpu
    cured: bool
    quote: str


class ReportedEnvironment(Value):
    package: str | None = None  # the flavour as installed: mxnet-mkl, mxnet-cu112, torch
    version: str | None = None  # a PEP 440 release with no local part
    other_versions: tuple[str, ...] = ()  # full version numbers in the prose that may be the framework's too
    commit: str | None = None
    nightly: bool = False
    from_source: bool = False
    mkldnn: bool | None = None  # whether the build has it, where the report tells
    python: str | None = None
    numpy: str | None = None
    os: str | None = None
    cuda: str | None = None
    cudnn: str | None = None
    gpu: str | None = None  # the card on which the fault shows
    capability: tuple[int, int] | None = None
    pins: dict[str, str] = Field(default_factory=dict)  # versions of other packages
    # In force when the framework loads: on the command line, in a dump, or set before the import.
    variables: dict[str, str] = Field(default_factory=dict)


class Attachment(Value):
    name: str
    url: str


class Report(Value):
    title: str = ""
    text: str = ""  # the cleaned text
    numerical: bool
    framework: str | None = None
    imports: tuple[str, ...] = ()  # top-level modules that the script imports, less the standard library
    script: str | None = None
    alternatives: tuple[str, ...] = ()  # other complete scripts in the report
    echo_lines: tuple[int, ...] = ()  # first lines of bare expressions whose value a prompt or notebook showed
    repairs: tuple[str, ...] = ()
    environment: ReportedEnvironment = ReportedEnvironment()
    device: Device | None = None  # where the fault was seen, from the script or the prose
    intermittent: bool = False  # the reporter says that results change between runs, or fail only sometimes
    results_differ: bool = False  # and it is the change itself that they object to
    expects_match: bool = False  # the reporter says that two results should agree, and need give no figure for it
    claims: tuple[Claim, ...] = ()
    trials: tuple[Trial, ...] = ()
    attachments: tuple[Attachment, ...] = ()
    needed_files: tuple[str, ...] = ()  # files that the script reads and does not write
    missing: tuple[str, ...] = ()  # what to supply; a report with any cannot be run

    @property
    def reported_version(self) -> str | None:
        return self.environment.version
