"""Sentences, one at a time, beside an ordinary script."""

import pytest

from repro.intake.parse import parse_report, parse_script
from repro.intake.topic import complains_of_values

GPU_SCRIPT = "import mxnet as mx\nprint(mx.nd.ones(3, ctx=mx.gpu()).sum())"


def read(sentence, title="Odd sum", script=GPU_SCRIPT):
    return parse_report(f"# {title}\n\n```python\n{script}\n```\n\n{sentence}\n")


@pytest.mark.parametrize(
    ("sentence", "package", "version"),
    [
        ("Installed with `pip install mxnet-cu101mkl==1.6.0.post0`.", "mxnet-cu101mkl", "1.6.0.post0"),
        ("MXNet version: 1.5.1, Python 3.6.9, CUDA 10.1.243", "mxnet", "1.5.1"),
        ("Python 3.7.4 with numpy 1.16.2 on Ubuntu 18.04.3", "mxnet", None),
        ("This was correct in 1.4.1 but is wrong since 1.5.0.", "mxnet", "1.5.0"),
        ("mxnet 1.5.0 works, mxnet 1.6.0 does not.", "mxnet", "1.6.0"),
        ("It happens with mxnet 1.7.0 but not with 1.6.0.", "mxnet", "1.7.0"),
        ("I upgraded mxnet from 1.5.1 to 1.8.0 and now see this.", "mxnet", "1.8.0"),
        ("It began after `pip install -U mxnet` (1.5.1 -> 1.6.0).", "mxnet", "1.6.0"),
        ("It is fine on the CPU with mxnet 1.9.1.", "mxnet", "1.9.1"),
        ("Seen on 1.7.0 (1.6.0 is fine).", "mxnet", "1.7.0"),
        ("I use mxnet-mkl 1.4.1 and the result is correct only for small inputs.", "mxnet-mkl", "1.4.1"),
        ("It happens on macOS Sonoma version 14.2.1.", "mxnet", None),
        ("I have not tried 2.0.0 yet. We run v1.x.", "mxnet", None),
        ("gluoncv 0.10.5, mxnet_cu102 1.7.0", "mxnet-cu102", "1.7.0"),
    ],
)
def test_version(sentence, package, version):
    environment = read(sentence).environment
    assert (environment.package, environment.version) == (package, version)


@pytest.mark.parametrize(
    ("sentence", "trials"),
    [
        ("With NVIDIA_TF32_OVERRIDE=0 the difference disappears.", {"NVIDIA_TF32_OVERRIDE=0": True}),
        ("I set `NVIDIA_TF32_OVERRIDE` to 0, but nothing changed.", {"NVIDIA_TF32_OVERRIDE=0": False}),
        ("I tried MXNET_CUDNN_AUTOTUNE_DEFAULT=0 and it didn't help.", {"MXNET_CUDNN_AUTOTUNE_DEFAULT=0": False}),
        ("Disabling TF32 does not fix it.", {"tf32-off": False}),
        ("If I turn off cuDNN, the results match.", {"cudnn-off": True}),
        ("It is still wrong in float64.", {"float64": False}),
        ("The results do not match in float64 either.", {"float64": False}),
        ("I think NVIDIA_TF32_OVERRIDE=0 fixes it.", {}),
        ("Does NVIDIA_TF32_OVERRIDE=0 fix it?", {}),
        ("The bug goes away on the CPU.", {"cpu": True}),
        ("The error is 1e-3 on the GPU while float64 gives the right answer.", {"float64": True}),
        ("The CPU matches float64 exactly.", {}),
        ("The GPU result should match the CPU result.", {}),
        ("> NVIDIA_TF32_OVERRIDE=0 works for me.", {}),
    ],
)
def test_trials(sentence, trials):
    report = read(sentence)
    assert {trial.setting: trial.cured for trial in report.trials} == trials
    assert report.environment.variables == {}


@pytest.mark.parametrize(
    ("sentence", "variables"),
    [
        ("Our jobs run with MXNET_MKLDNN_ENABLED=0 and PATH=/bin.", {"MXNET_MKLDNN_ENABLED": "0"}),
        ("It only fails with `MXNET_FC_TRUE_FP16=1`.", {"MXNET_FC_TRUE_FP16": "1"}),
        ("Run it as\n```\nOMP_NUM_THREADS=8 python bug.py\n```", {"OMP_NUM_THREADS": "8"}),
        ("This makes it go away:\n```\nexport OMP_NUM_THREADS=1\n```", {}),
        ("I also tried\n```\nexport OMP_NUM_THREADS=1\n```", {}),
    ],
)
def test_variables(sentence, variables):
    assert read(sentence).environment.variables == variables


@pytest.mark.parametrize(
    ("sentence", "gpu", "capability"),
    [
        ("No problem on a V100, but the A100 gives this.", "A100", (8, 0)),
        ("It differs between a 2080 Ti and a 3090.", "RTX 3090", (8, 6)),
        ("Wrong on a Tesla T4. Fine on an RTX A6000.", "T4", (7, 5)),
        ("GeForce GTX 1660 SUPER", "GTX 1660 Super", (7, 5)),
        ("Wrong on an A100 (no error on CPU, T4 and P100, V100).", "A100", (8, 0)),
        ("We went from V100s to RTX 4080s.", "RTX 4080", (8, 9)),
        ("The array has 2080 rows.", None, None),
    ],
)
def test_card(sentence, gpu, capability):
    environment = read(sentence).environment
    assert (environment.gpu, environment.capability) == (gpu, capability)


@pytest.mark.parametrize(
    ("title", "sentence", "numerical"),
    [
        ("Sum changes after compile", "The compiled function returns another number.", True),
        ("Add gives 0 for large int64", "It should be 3.", True),
        ("Support for float16 in sum is broken", "It returns nan.", True),
        ("Why is the gradient 2?", "I expected 1.", True),
        ("Performance regression in sum", "It took 3 ms before and takes 9 ms now, with the same results.", False),
        ("sum is 10x slower in float16", "float32 and float16 give slightly different results, which is fine.", False),
        ("Support bfloat16 in sum", "It would be nice to have, to avoid overflow.", False),
        ("Docs for sum give the wrong default", "The documentation says axis=0.", False),
        ("Cannot install on Python 3.12", "pip finds no wheel.", False),
        ("heap-buffer-overflow in sum", "The sanitizer stops the process.", False),
        ("Cannot mix int32 and int64", "```\nMXNetError: no kernel for int with long long\n```", True),
        ("Sum got worse with the speed flags", "```\n[2.996]\n```", True),
        ("Speed of sum dropped", "It takes 9 ms.\n```\n[3.]\n```", False),
        ("sum holds about 300 MB on the first card", "The results are correct.", False),
        ("Resident memory climbs in sum", "The job is killed after an hour.", False),
        ("Export of sum", "The exporter stops at it. Could you add a converter?", False),
        ("Sum of ones is not 3 on an A100-40GB", "```\n[2.996]\n```\nfloat64 is slow, far too slow.", True),
        ("sum raises InductorError when compiled", "It dies while generating code.", False),
        ("sum raises RuntimeError for half", "It works in float32.", True),
        ("Stride assertion in sum", "```\nAssertionError: expected size 3==3, stride 1==4 at dim=0\n```", False),
        ("Document how to export sum in float32", "It works, and the results match.", False),
        ("sum hangs on two GPUs", "The process never returns.", False),
    ],
)
def test_numerical(title, sentence, numerical):
    assert read(sentence, title).numerical is numerical


@pytest.mark.parametrize(
    ("sentence", "claims"),
    [
        ("It ought to be about 0.6, 0.3, 0.05.", [("expected", "[0.6, 0.3, 0.05]")]),
        ("I get 1, 2 and nan.", [("got", "[1, 2, nan]")]),
        ("It should be 3, 2 of them are missing.", [("expected", "3")]),
        ("There is no way to get NaN from ones.", []),
        ("A count cannot become inf, and it never returns 0.", []),
        ("It does not give 3, it gives 4.", [("got", "4")]),
        ("I did not expect nan.", []),
        ("Plain numpy gives `[1.5]` and `[2.5]`.", [("expected", "[1.5]"), ("expected", "[2.5]")]),
        ("My desktop prints 3. On the server I get nonsense.", [("expected", "3")]),
        ("Locally it gives 3, but in CI it gives nan.", [("expected", "3"), ("got", "nan")]),
        ("On Linux it gives 4. That is wrong on Linux.", [("got", "4")]),
        ("By hand the second entry is -0.5.", [("expected", "-0.5")]),
        ("I typed it in by hand but the result is 7.", [("got", "7")]),
        ("It should logically be exactly 2.", [("expected", "2")]),
        ("It produces 2 + epsilon.", []),
        ("I expect gradient [1., 0.] here.", [("expected", "[1., 0.]")]),
        ("`scipy.special.expit(3)` returns `0.9526`.", [("expected", "0.9526")]),
        ("It prints 3.0 for the loop and 4.0 for the sum.", [("got", "3.0"), ("got", "4.0")]),
        ('I get the loss as "tensor(-0.5)".', [("got", "tensor(-0.5)")]),
        ("In numpy (checked in 1.23) it gives `[-2]`.", [("expected", "[-2]")]),
        ("Result: `ours 0.5 theirs 0.25`", [("got", "ours 0.5 theirs 0.25")]),
        ("```\ncpu(0) [[-0.5 -0.5]]\ngpu(0) [[0.5 0.5]]\n```", [("got", "cpu(0) [[-0.5 -0.5]]\ngpu(0) [[0.5 0.5]]")]),
        ("It gives `[1. 2.]` with one build but `[1. 3.]` with the other.", []),
    ],
)
def test_values_in_sentences(sentence, claims):
    assert [(claim.role, claim.text) for claim in read(sentence).claims] == claims


def test_each_value_keeps_its_own_device_and_verdict():
    claims = read("The GPU gives 0.25 where the CPU gives 0.5. It returns nan on the TPU (it works with jit).").claims
    assert [(claim.device, claim.judged) for claim in claims] == [("gpu", None), ("cpu", None), ("tpu", None)]


def test_two_values_on_two_devices():
    claims = read("It gives 0.5 on the CPU and 0.25 on the GPU.").claims
    assert [(claim.text, claim.device) for claim in claims] == [("0.5", "cpu"), ("0.25", "gpu")]


@pytest.mark.parametrize(
    ("title", "sentence", "device"),
    [
        ("jit differs on CPU, but not on GPU and TPU", "The same holds with a newer GPU.", "cpu"),
        ("Odd sum", "It varies on the CPU. It is consistent on GPU.", "cpu"),
        ("Odd sum", "It happens with an A100 (no error on CPU, TPU and T4).", "gpu"),
        ("Sum differs on CPU and GPU", "It is off on the GPU.", "gpu"),
    ],
)
def test_device_where_the_script_names_none(title, sentence, device):
    assert read(sentence, title, "import jax\nprint(jax.numpy.ones(3).sum())").device == device


def test_arithmetic_on_a_scalar_type_is_code():
    report = read("", script=">>> np.uint8(200) + 100\n44")
    assert (report.script, report.claims[0].text) == ("import numpy as np\nnp.uint8(200) + 100\n", "44")


def test_half_an_expression_in_a_sentence_is_no_script():
    assert parse_report("# Wrong sum\n\nWhy is np.uint8(200) + 100 so small?").script is None


def test_a_script_that_prints_nothing_shows_what_its_comments_point_at():
    assert read("", script="import torch\nx = torch.ones(2)\nx.sum()  # too large\nx[0] = 2").echo_lines == (3,)


def test_an_array_keeps_its_rows_after_an_ellipsis():
    (claim,) = read("Output:\n[[1.5, 2.5],\n ...,\n [3.5, 4.5]]").claims
    assert claim.text.endswith("4.5]]") and claim.text.startswith("[[1.5")


def test_a_result_beside_the_assignment_belongs_to_its_print():
    claims = read("", script="import torch\ny = torch.ones(2).sum()  # prints 3.0 / should be 2\nprint(y)").claims
    assert [(claim.role, claim.text, claim.line) for claim in claims] == [("got", "3.0", 3), ("expected", "2", 3)]


def test_a_question_about_a_value_shows_it():
    report = read("", script="import torch\na = torch.ones(1) * 2**24\nb = a + 1\nb - a = ?")
    assert (report.script.splitlines()[-1], report.echo_lines) == ("b - a", (4,))


def test_an_opening_sentence_is_read_where_there_is_no_heading():
    claims = parse_report(f"It prints `[2]`, which is wrong. I expected `[3]`.\n```\n{GPU_SCRIPT}\n```").claims
    assert [(claim.role, claim.text) for claim in claims] == [("got", "[2]"), ("expected", "[3]")]


def test_an_apple_gpu_is_a_gpu():
    assert read("It is fine on the CPU.", script="import torch\nprint(torch.ones(3).to('mps').sum())").device == "gpu"


def test_as_expected_in_a_comment_marks_a_result_right():
    (claim,) = read("", script="import torch\nprint(torch.ones(1))  # tensor([1.]) as expected").claims
    assert (claim.role, claim.judged) == ("got", "right")


@pytest.mark.parametrize(
    ("title", "sentence", "complains"),
    [
        ("Odd sum", "The result is wrong.", True),
        ("Odd sum", "It should be 3.", True),
        ("Odd sum", "```\n[2.]\n```", True),
        ("sum rejects float16", "See above.", True),
        ("Odd sum", "Could someone look at this?", False),
        ("Odd sum", "There is no nan here, I only wonder about the style.", False),
        ("sum is slow", "The result is wrong for a fast library.", False),
    ],
)
def test_complains_of_values(title, sentence, complains):
    script = "import mxnet as mx\nprint(mx.nd.ones(3).clip(0, float('inf')))"
    assert complains_of_values(read(sentence, title, script)) is complains


@pytest.mark.parametrize(("statement", "runs"), [("while True: pass", True), ("def f(x): return x", False)])
def test_a_script_must_do_something(statement, runs):
    assert (not parse_script(f"import numpy as np\n{statement}").missing) is runs


@pytest.mark.parametrize(
    ("commands", "arguments"),
    [
        ("Fine:\n```\npython t.py 1\n```\nWrong:\n```\npython t.py 2\n```", "['2']"),
        ("```\npython t.py 1\npython t.py 2\n```", None),
        ("```\npython t.py weights/net.params\n```", None),
    ],
)
def test_arguments_are_supplied_only_where_they_are_certain(commands, arguments):
    report = read(commands, script="import sys\nprint(int(sys.argv[1]) / 3)")
    assert (report.script.partition("sys.argv[1:] = ")[2].partition("\n")[0] or None) == arguments
    assert bool(report.missing) is (arguments is None)


@pytest.mark.parametrize(
    ("table", "pasted"),
    [
        ("| n | sum |\n|---|--:|\n| 2 | 2.0 |\n| 4 | **3.5** |", ["2 2.0\n4 3.5"]),
        ("| n | sum | by hand |\n|---|---|---|\n| 2 | 2.0 | 2 |", []),
        ("| version | sum |\n|---|---|\n| 1.6 | 2.0 |\n| 1.7 | 3.5 |", []),
        ("| | sum |\n|---|---|\n| V100 | 2.0 |\n| A100 | 3.5 |", []),
    ],
)
def test_a_table_is_output_only_where_it_mirrors_a_print(table, pasted):
    script = "import mxnet as mx\nfor n in (2, 4):\n    print(n, mx.nd.ones(n).sum())"
    formatted = script.replace("n, mx.nd.ones(n).sum()", 'f"| {n} | {mx.nd.ones(n).sum()} |"')
    for source in (script, formatted):
        assert [claim.text for claim in read(table, script=source).claims] == pasted


@pytest.mark.parametrize(
    ("lead", "judged"),
    [("This one passes:", "right"), ("After the backward pass:", None), ("If I pass a vector:", None)],
)
def test_only_a_test_that_passes_calls_an_output_right(lead, judged):
    [claim] = read(f"{lead}\n\n```\n[3.]\n```").claims
    assert claim.judged == judged


@pytest.mark.parametrize("sentence", ["Version is 1.4.1.", "pip list: `mxnet-mkl 1.4.1`, `numpy 1.14.6`"])
def test_a_version_outside_any_full_sentence(sentence):
    assert read(sentence).environment.version == "1.4.1"


@pytest.mark.parametrize(
    ("sentence", "card"),
    [
        ("It was never a problem on the V100 nodes.", "L4"),
        ("We bought these to replace a V100.", "L4"),
        ("It is wrong on a V100.", "V100"),
    ],
)
def test_a_card_in_a_dump_wins_unless_the_prose_blames_another(sentence, card):
    assert read(f"{sentence}\n\n```\n$ nvidia-smi -L\nGPU 0: NVIDIA L4 (UUID: x)\n```").environment.gpu == card


@pytest.mark.parametrize(
    ("title", "error", "numerical"),
    [
        ("It refuses", "RuntimeError: Input type (torch.HalfTensor) and weight type (torch.FloatTensor) differ", True),
        ("No session", "RuntimeError: NOT_IMPLEMENTED : Could not find an implementation for Erf(13) node", True),
        ("Wrong number of inputs", "(3,)\nValueError: Operator expects 2 inputs, but got 1", False),
        ("Inconsistent names after export", "KeyError: unknown parameter name 'fc0_bias'", False),
        ("argmax is wrong on long rows", "IndexError: index 70000 is out of range", True),
    ],
)
def test_an_error_is_numerical_if_it_is_about_a_type(title, error, numerical):
    assert read(f"```\n{error}\n```", title).numerical is numerical


def test_a_block_that_holds_both_sides_is_what_was_got():
    report = read("The first row is mine, the second row is what it should be:\n\n```\n[nan]\n[3.]\n```")
    assert [claim.role for claim in report.claims] == ["got"]


def test_a_table_with_the_scripts_labels_is_its_output():
    script = "import numpy as np\nprint('fast', np.ones(2))\nprint('slow', np.zeros(2))"
    report = read("| | result |\n|---|---|\n| fast | `[1. 1.]` |\n| slow | `[0. 0.]` |", script=script)
    assert [claim.text for claim in report.claims] == ["fast [1. 1.]\nslow [0. 0.]"]


@pytest.mark.parametrize("printed", ['"worst case %.2e" % y', '"worst case {:.2e}".format(y)', 'f"worst case {y}"'])
def test_a_quoted_line_is_known_by_its_template(printed):
    report = read("On an A100: `worst case 2.5e-03`.", script=f"import mxnet as mx\ny = 0\nprint({printed})")
    assert [(claim.text, claim.device) for claim in report.claims] == [("worst case 2.5e-03", "gpu")]


@pytest.mark.parametrize(
    ("sentence", "devices"),
    [
        ("The CPU prints `drift 1e-07`, the server `drift 3e-04`.", ["cpu", None]),
        ("I see `drift 1e-07` on the CPU and `drift 3e-04` on a T4.", ["cpu", "gpu"]),
        ("On the GPU it is `drift 3e-04` but on the CPU `drift 1e-07`.", ["gpu", "cpu"]),
    ],
)
def test_each_quoted_line_has_the_device_of_its_own_clause(sentence, devices):
    report = read(sentence, script="import mxnet as mx\nprint('drift', 0)")
    assert [claim.device for claim in report.claims] == devices


@pytest.mark.parametrize(
    "block",
    [
        "FROM ubuntu\nENV MXNET_FC_TRUE_FP16=1",
        "FROM ubuntu\nENV MXNET_FC_TRUE_FP16 1",
        "environment:\n  - MXNET_FC_TRUE_FP16=1",
        'environment:\n  MXNET_FC_TRUE_FP16: "1"',
    ],
)
def test_a_containers_variables_are_in_force(block):
    assert read(f"Our image:\n\n```\n{block}\n```").environment.variables == {"MXNET_FC_TRUE_FP16": "1"}


def test_a_bare_version_after_a_question():
    assert read("Is it the threads? v1.7.0").reported_version == "1.7.0"


@pytest.mark.parametrize(
    ("sentence", "device"),
    [("With `JAX_PLATFORMS=cpu` it prints 0.1.", "gpu"), ("I run `JAX_PLATFORMS=cpu python a.py`.", "cpu")],
)
def test_jaxs_platform_variable_counts_where_it_is_the_failing_runs(sentence, device):
    dump = "```\njax: 0.6.0\ndevice info: NVIDIA A100-1, 1 local devices\n```"
    assert read(f"{sentence}\n\n{dump}", script="import jax\nprint(jax.numpy.ones(2).sum())").device == device


@pytest.mark.parametrize(
    ("line", "kind"), [("torch._C._LinAlgError: singular", "_LinAlgError"), ("ort.capi.state.Fail: bad type", "Fail")]
)
def test_an_error_is_known_by_its_qualified_name(line, kind):
    assert [claim.raised.type for claim in read(f"```\n{line}\n```").claims] == [kind]


def test_a_fixed_matrix_is_no_cure():
    assert read("With a fixed matrix it drifts on the new PC (RTX 4080).").environment.gpu == "RTX 4080"


@pytest.mark.parametrize(
    ("title", "sentence", "numerical"),
    [
        ("Softmax leaks gradient", "", True),
        ("Charge leaks from the grid", "The total must stay 1 on my A100-40GB.", True),
        ("Softmax leaks", "That share of the memory is lost each hour.", False),
    ],
)
def test_only_some_leaks_are_of_memory(title, sentence, numerical):
    assert read(f"```\n0.25\n```\n{sentence}", title).numerical is numerical


@pytest.mark.parametrize(
    ("sentence", "claims"),
    [
        ("On the T4 it's 2.9999981, on CPU 3.0000002.", [("2.9999981", "gpu"), ("3.0000002", "cpu")]),
        ("| card | sum |\n|---|---|\n| RTX 3090 | 2.9999981 |", [("2.9999981", "gpu")]),
        ("It takes 12.345678 ms with driver 535.10405.", []),
        ("With an input of 0.3333333 it is off. The exact sum is 0.9999999.", []),
        ("It is near 2.99.", []),
        ("I scale by 0.70710678 and use a learning rate of 0.00312457.", []),
    ],
)
def test_a_figure_with_many_digits_was_copied_from_a_run(sentence, claims):
    assert [(claim.text, claim.device) for claim in read(sentence).claims if claim.role == "got"] == claims


def test_a_timer_in_the_script_does_not_outweigh_a_complaint_about_a_value():
    script = "import time, torch\nstart = time.time()\nprint(torch.ones(70000).half().sum(), time.time() - start)"
    assert read("It overflows. Summing in two stages is no slower.", "Half sum", script).numerical


@pytest.mark.parametrize(
    ("title", "numerical"), [("Document embeddings shift with batch size", True), ("Document the rounding mode", False)]
)
def test_document_is_a_request_only_as_a_verb(title, numerical):
    assert read("I get 0.25 and expected 0.5.", title).numerical is numerical


@pytest.mark.parametrize(("title", "device"), [("Odd sum", "gpu"), ("Odd sum on CPU", "cpu")])
def test_the_backend_in_a_jax_dump_outweighs_an_aside_about_the_cpu(title, device):
    words = "On CPU the figure is tiny.\n\n```\ndevice info: NVIDIA A10-1, 1 local devices\n```"
    assert read(words, title, "import jax\nprint(jax.numpy.ones(3).sum())").device == device


def test_a_count_of_compilations_is_a_cost():
    assert not read("It prints `5`, and each takes 30 s.", "Recompiles for every batch").numerical


@pytest.mark.parametrize(("shown", "numerical"), [("'after', x.stride()", False), ("x.sum(), x.stride()", True)])
def test_strides_are_no_computed_value(shown, numerical):
    script = f"import torch\nx = torch.ones(2, 3).T.relu()\nprint({shown})"
    assert read("It prints `(1, 3)`.", script=script).numerical is numerical


@pytest.mark.parametrize(
    ("words", "numerical"), [("The values are identical.", False), ("The values are correct only in float64.", True)]
)
def test_a_timed_script_whose_values_are_fine(words, numerical):
    script = "import time, torch\nstart = time.time()\ny = torch.ones(3).cumsum(0)\nprint(y, time.time() - start)"
    assert read(words, "Huge discrepancy in cumsum", script).numerical is numerical
