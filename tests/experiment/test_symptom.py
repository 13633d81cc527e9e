"""What counts as showing, cured or merely different. Runs are constructed here: nothing is executed."""

import pytest

from repro.experiment.cell import Cell, Role, Switch
from repro.experiment.run import Check, Failure, Output, Run
from repro.experiment.symptom.derive import derive_symptom
from repro.experiment.symptom.printed import split_rows
from repro.intake.report import Claim, Raised, Report
from repro.sandbox.protocol import Ending, RunResult
from repro.verdict import State

SWITCHED = Cell(switches=(Switch(label="other", role=Role.BACKEND),))
EMULATED = Cell(switches=(Switch(label="TF32", role=Role.TF32),))


def printing(*texts, cell=None, gaps=0, **more):
    outputs = tuple(Output(line=line, top=line, text=text + "\n", gaps=gaps) for line, text in enumerate(texts, 1))
    return Run(cell=cell or Cell(), ending=Ending.FINISHED, outputs=outputs, **more)


def symptom_of(baseline, *claims, script="", **about):
    claims = tuple(Claim(text=claim) if isinstance(claim, str) else claim for claim in claims)
    return derive_symptom(Report(numerical=True, script=script, claims=claims, **about), baseline, lambda: baseline)


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("tensor([ 9.2685e-05, -2.5], device='cuda:0', grad_fn=<AddBackward0>)", [(9.2685e-05, -2.5)]),
        ("\n[[1. 2.]\n [3. 4.]]\n<NDArray 2x2 @gpu(0)>", [(1, 2, 3, 4)]),
        ("step 3 float32 loss 0.25\nstep 4 float32 loss 0.5", [(0.25,), (0.5,)]),
        ("wrong: 12 of 150", [(12,)]),
        ("steps with NaN in the gradient: 7\nhas inf? False", [(7,), (0,)]),
        ("took 3.2 ms\nequal: False", [(0,)]),
        ("array([1, 2], dtype=int32) from mxnet 1.9.1", [(1, 2)]),
    ],
)
def test_results_are_told_from_labels_and_decoration(text, values):
    assert [row.values for row in split_rows(text)] == values


def test_a_switch_that_gives_another_wrong_answer_has_cured_nothing():
    baseline = printing("mine [1. 2.]", "numpy [3. 4.]")
    symptom = symptom_of(baseline, "mine [1. 2.]\nnumpy [3. 4.]")
    assert symptom.read(baseline).state is State.SHOWS
    assert symptom.read(printing("mine [0. 0.]", "numpy [3. 4.]", cell=SWITCHED)).state is State.OTHER
    assert symptom.read(printing("mine [3. 4.]", "numpy [3. 4.]", cell=SWITCHED)).state is State.ABSENT


def test_a_finite_answer_is_not_yet_the_right_one():
    baseline = printing("mine nan", "numpy 2.5")
    symptom = symptom_of(baseline, "mine nan\nnumpy 2.5")
    assert symptom.read(printing("mine 7.5", "numpy 2.5", cell=SWITCHED)).state is State.OTHER
    assert symptom.read(printing("mine 2.5", "numpy 2.5", cell=SWITCHED)).state is State.ABSENT


def test_figures_match_at_the_precision_printed():
    baseline = printing("[0.12345678 0.87654321]")
    symptom = symptom_of(baseline, "[0.1235 0.8765]", Claim(text="[0.5 0.5]", role="expected"))
    assert symptom.read(baseline).exact


def test_an_expected_value_from_the_prose_judges_the_cure():
    baseline = printing("sum 8.0")
    symptom = symptom_of(baseline, "sum 8.0", Claim(text="24", role="expected", in_prose=True))
    assert symptom.read(printing("sum 23.9998", cell=SWITCHED)).state is State.ABSENT
    assert symptom.read(printing("sum 16.0", cell=SWITCHED)).state is State.OTHER


@pytest.mark.parametrize(
    ("gap", "real", "emulated"),
    [("2e-4", "shows", "shows"), ("8e-4", "shows", "other"), ("5e-2", "other", "other"), ("1e-7", "absent", "absent")],
)
def test_unseeded_gaps_match_by_size_and_emulation_gets_less_room(gap, real, emulated):
    symptom = symptom_of(printing("max diff 0.0"), "max diff 0.00013")
    assert symptom.read(printing(f"max diff {gap}")).state == real
    assert symptom.read(printing(f"max diff {gap}", cell=EMULATED)).state == emulated


def test_outputs_of_separate_cpu_and_gpu_runs_are_compared_by_their_gap():
    claims = [Claim(text="total 100.0", device="cpu"), Claim(text="total 100.02", device="gpu")]
    baseline = printing("total 50.0")
    symptom = symptom_of(baseline, *claims, device="gpu")
    assert symptom.read(baseline).state is State.ABSENT
    assert symptom.read(printing("total 50.01", cell=EMULATED)).state is State.SHOWS


def test_an_error_that_the_reporter_did_not_see_is_not_the_symptom():
    claim = Claim(
        text="", raised=Raised(type="MXNetError", message="[09:05:35] a/b.h:5: This op does not support float16")
    )
    same = printing(raised=Failure(type="MXNetError", message="[11:00:01] c/d.h:77: This op does not support float16"))
    other = printing(raised=Failure(type="MXNetError", message="float16 is only supported by CuDNN version"))
    symptom = symptom_of(same, claim)
    assert [symptom.read(run).state for run in (same, other, printing())] == ["shows", "failed", "absent"]


def test_a_failed_check_of_another_size_is_not_the_reported_one():
    def failing(size):
        return printing(
            cell=EMULATED, raised=Failure(type="AssertionError", message=f"Max absolute difference: {size}")
        )

    claim = Claim(text="", raised=Raised(type="AssertionError", message="Max absolute difference: 0.15"))
    symptom = symptom_of(printing(), claim)
    assert [symptom.read(failing(size)).state for size in (0.12, 0.002)] == ["shows", "other"]


def test_figures_that_change_between_runs_are_judged_over_the_runs():
    symptom = symptom_of(printing("1.5"), "1.25", "1.75", intermittent=True)
    runs = [printing(text) for text in ("1.5", "1.5", "1.625")]
    assert [reading.state for reading in symptom.read_all(runs)] == ["absent", "absent", "shows"]


def test_malformed_records_from_the_sandbox_are_dropped():
    records = ({"kind": "check", "status": "made up"}, {"kind": "trace", "sites": 7}, {"kind": "output"}, {})
    run = Run.from_result(Cell(), RunResult(ending=Ending.FINISHED, records=records))
    assert (run.checks, run.outputs, run.trace.sites) == ((), (), ())


@pytest.mark.parametrize(
    ("layout", "gaps"),
    [
        ("max diff {} (largest value 52.5)", 0),
        ("52.5 52.5 {}", 1),
        ("loss 0.0001 err {}", 1),
        ("step 3 0.0 {}", 2),
        ("equal False diff {} typical value 52.5", 2),
    ],
)
def test_values_printed_beside_a_gap_are_not_part_of_it(layout, gaps):
    symptom = symptom_of(printing(layout.format(0.0), gaps=gaps), layout.format(0.004))
    states = [symptom.read(printing(layout.format(gap), gaps=gaps)).state for gap in (0.0, 0.003)]
    assert states == ["absent", "shows"]


@pytest.mark.parametrize("layout", ["cpu 2.5 gpu {}", "0.1 2.5 {}", "[1. 2.5] [1. {}]"])
def test_two_columns_of_one_row_are_compared(layout):
    symptom = symptom_of(printing(layout.format(2.5)), layout.format(2.502))
    states = [symptom.read(printing(layout.format(value), cell=EMULATED)).state for value in (2.5, 2.501, 2.9)]
    assert states == ["absent", "shows", "other"]


def test_another_result_is_not_called_wrong_where_the_right_one_is_unknown():
    baseline = printing("[0. 0.]")
    reading = symptom_of(baseline, "[0. 0.]").read(printing("[6e-08 6e-08]", cell=SWITCHED))
    assert (reading.state, reading.maybe_right) == ("other", True)


def test_a_marginal_operator_is_not_blamed_where_a_graph_is_far_out():
    about = {"line": 1, "status": "wrong", "dtype": "float32", "allowed": 4e-6}
    marginal = Check(operator="tanh", phase="forward", error=4e-4, overall=1e-7, **about)
    graph = Check(operator="add_n", phase="graph", error=0.3, **about)
    gross = Check(operator="dot", phase="forward", error=0.3, **about)
    assert printing(checks=(marginal,)).fault == marginal
    assert symptom_of(printing(checks=(marginal,))).read(printing(checks=(marginal,))).state == "absent"
    assert printing(checks=(marginal, graph)).fault == graph
    assert printing(checks=(marginal, graph, gross)).fault == gross


@pytest.mark.parametrize(
    ("message", "size"),
    [("defect 1.5e-04", 1.5e-4), ("got 2.5, want 2.25", 0.25), ("error 0.5 at 3.0", 0.5), ("over 1e-05", None)],
)
def test_a_scripts_own_message_gives_the_size_but_its_tolerance_does_not(message, size):
    claim = Claim(text="", raised=Raised(type="AssertionError", message=message))
    assert symptom_of(printing(), claim, script="assert d < 1e-5").size == size


def test_an_error_that_the_script_raises_itself_is_a_failed_check():
    claim = Claim(text="", raised=Raised(type="RuntimeError", message="too far: 0.5"))
    script = "d = gap(x @ y)\nif d > 1e-5: raise RuntimeError(f'too far: {d}')"
    symptom = symptom_of(printing(), claim, script=script)
    runs = [printing(raised=Failure(type="RuntimeError", message="too far: 0.4", line=line)) for line in (2, 1)]
    assert not symptom.is_error and [symptom.read(run).state for run in runs] == ["shows", "failed"]


def test_less_garbage_is_no_cure():
    symptom = symptom_of(printing("max error 3e+35"), "max error 8e+34")
    assert [symptom.read(printing(f"max error {gap}")).state for gap in (1.57, 2e-7)] == ["shows", "absent"]


@pytest.mark.parametrize("pasted", ["laptop: 6e-07\ncluster: 0.0007", "cluster: 0.0007\nlaptop: 6e-07"])
def test_of_two_pasted_gaps_the_larger_is_the_symptom(pasted):
    assert symptom_of(printing("6e-07", gaps=1), pasted, device="gpu").size == 0.0007


def test_of_two_pasted_results_the_one_that_a_cpu_gives_is_the_reference():
    baseline = printing("12.500")
    symptom = symptom_of(baseline, "laptop: 12.500\ncluster: 12.504", device="gpu")
    assert [symptom.read(run).state for run in (baseline, printing("12.503", cell=EMULATED))] == ["absent", "shows"]


def test_a_gap_printed_before_a_bare_assertion_gives_the_size():
    claim = Claim(text="", raised=Raised(type="AssertionError", message=""))
    assert symptom_of(printing("diff 0.0"), "diff 0.0007", claim).size == 0.0007


def test_one_label_in_front_makes_no_columns():
    baseline = printing("numpy 1.5 0.25 2.0", "ours 1.5 0.25 2.0")
    assert symptom_of(baseline, "numpy 1.5 0.25 2.0\nours 1.5 0.26 2.0").read(baseline).state == "absent"


def test_a_figure_set_against_zero_is_cured_by_shrinking():
    baseline = printing("mine -3.0e-08", "theirs 0.0")
    symptom = symptom_of(baseline, "mine -3.0e-08\ntheirs 0.0")
    assert symptom.read(baseline).from_zero == 3e-8
    assert symptom.read(printing("mine 5.5e-17", "theirs 0.0", cell=SWITCHED)).state is State.ABSENT
    assert symptom.read(printing("mine 1.0e-08", "theirs 0.0", cell=SWITCHED)).state is State.OTHER


def test_words_that_only_look_like_a_gap_or_a_label():
    assert not split_rows("finite diff -0.25")[0].gap
    assert split_rows("std inf scipy: 4.5e+27")[0].values == (float("inf"), 4.5e27)


def test_what_follows_a_nan_that_the_script_made_is_no_fault():
    def check(operator, status, **more):
        return Check(operator=operator, line=1, phase="forward", status=status, dtype="float32", **more)

    drops_nan = check("relu", "wrong", odd_inputs=True, error=1, allowed=1e-6)
    assert printing(checks=(drops_nan,)).fault == drops_nan
    assert printing(checks=(check("log", "not-finite"), drops_nan)).fault is None


@pytest.mark.parametrize(
    ("line", "wrong"),
    [
        ("97 of 100 match", 3),
        ("3 of 100 do not match", 3),
        ("distinct results in 9 runs: 4", 3),
        ("1 unique sums", 0),
        ("distinct sums: 1 of 20", 0),
    ],
)
def test_a_count_is_read_as_how_many_are_wrong(line, wrong):
    (row,) = split_rows(line)
    assert (row.values, row.gap) == ((wrong,), True)


@pytest.mark.parametrize(
    "line",
    [
        "4096 rows -> 7 wrong",
        "7 bad entries at size 4096",
        "step 4096 wrong: 7",
        "n 4096 mismatches 7",
        "step 5 wrong 7 rows",
        "7 wrong 4096 right",
        "errors: 7, size 4096",
        "size 4096, wrong rows in the output: 7",
    ],
)
def test_a_size_beside_a_count_of_faults_is_no_fault(line):
    (row,) = split_rows(line)
    assert [row.values[at] for at in row.gap_columns] == [7]


def test_a_bare_assertion_varies_where_the_gap_printed_before_it_does():
    runs = [printing(f"diff {gap}", raised=Failure(type="AssertionError", message="", line=2)) for gap in (0.5, 0.7)]
    symptom = symptom_of(runs[0], script="print()\nassert False")
    assert len({symptom.read(run).signature for run in runs}) == 2


def test_a_list_of_the_wrong_elements_may_go_with_the_fault():
    symptom = symptom_of(printing("wrong: 2", "[4, 9]"), "wrong: 2\n[4, 9]")
    assert symptom.read(printing("wrong: 0", "[]", cell=SWITCHED)).state is State.ABSENT
    assert symptom.read(printing("wrong: 1", "[]", cell=SWITCHED)).state is State.OTHER


@pytest.mark.parametrize(
    ("line", "values"),
    [
        ("tensor([0.6000-0.8000j, 1.+2.j])", (0.6, -0.8, 1, 2)),
        ("(3+4j)", (3, 4)),
        ("[1.5 -2.e-03j  0.  +1.j]", (1.5, -0.002, 0, 1)),
        ("0.25 80000000ab", (0.25, 0.5)),
        ("loss 0.25 md5 80000000ab", (0.25, 0.5)),
        ("job 80000000ab diff 0.25", (0.25,)),
        ("gap 12345678e-05 in deadbeef", (123.45678,)),
        ("commit 0.5 " + "4f" * 20, (0.5,)),
    ],
)
def test_imaginary_parts_and_checksums_are_figures(line, values):
    assert split_rows(line)[0].values == values


@pytest.mark.parametrize(
    ("line", "excess"), [("4 different tables in 20 runs", 3), ("1 distinct grid over 9 calls", 0)]
)
def test_one_result_in_many_runs_is_what_is_wanted(line, excess):
    assert split_rows(line)[0].values == (excess,)
