"""Sentences, one at a time, beside an ordinary script."""

import pytest

from repro.intake.parse import parse_report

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
        ("It is fine on the CPU with mxnet 1.9.1.", "mxnet", "1.9.1"),
        ("Seen on 1.7.0 (1.6.0 is fine).", "mxnet", "1.7.0"),
        ("I use mxnet-mkl 1.4.1 and the result is correct only for small inputs.", "mxnet-mkl", "1.4.1"),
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
        ("sum hangs on two GPUs", "The process never returns.", False),
    ],
)
def test_numerical(title, sentence, numerical):
    assert read(sentence, title).numerical is numerical
