"""Planning and merging, with a CPU that plays the card. The last test needs a real one."""

import os

import pytest

from repro.engine import triage_report
from repro.environments.provide import environment_for
from repro.hardware.builds import SETTING
from repro.hardware.card import Card, visible_card
from repro.hardware.confirm import confirm_on_gpu, wants_gpu
from repro.hardware.probes import known_answers
from repro.intake.parse import parse_report
from repro.options import Options
from repro.render.markdown import render_comment
from tests.planted.reports_mxnet import planted

AMPERE = Card(name="NVIDIA A10", capability=(8, 6), driver="550.1")
TURING = Card(name="Tesla T4", capability=(7, 5), driver="550.1")


class PlayedCard:
    """Answers requests for a GPU by emulating one whose GEMMs round to `narrow` until `cure` is set to 0."""

    def __init__(self, runner, narrow=None, cure="NVIDIA_TF32_OVERRIDE"):
        self._runner, self._narrow, self._cure = runner, narrow, cure
        self.real = []

    def run(self, request):
        if request.gpu:
            self.real.append(request)
            narrows = self._narrow and request.variables.get(self._cure) != "0"
            gemm = {"gemm": {"data": "float32", "inputs": self._narrow}} if narrows else {}
            task = request.task | {"pose_gpu": True, "options": request.task["options"] | gemm}
            request = request.model_copy(update={"task": task, "gpu": False, "variables": {}})
        return self._runner.run(request)


@pytest.fixture(scope="module")
def report():
    return parse_report(planted("tf32", seed=0).text)


@pytest.fixture(scope="module")
def first(report, runner):
    return triage_report(report, runner=runner)


@pytest.fixture
def builds(report, monkeypatch):
    monkeypatch.setenv(SETTING, str(environment_for(report).python))


def top(verdict):
    return verdict.outcome, verdict.causes[0].id, verdict.causes[0].confidence


def test_only_an_unsettled_gpu_report_wants_a_gpu(report, first):
    assert wants_gpu(report, first, Options())
    assert not wants_gpu(report, first, Options(device="cpu"))
    assert not wants_gpu(report.model_copy(update={"device": None}), first, Options())


def test_hardware_confirms(report, first, runner, builds):
    card = PlayedCard(runner, "tf32")
    verdict = confirm_on_gpu(report, first, AMPERE, Options(), runner=card)
    assert top(first) == ("emulated", "tf32", "likely")
    assert top(verdict) == ("reproduced", "tf32", "confirmed")
    assert verdict.causes[0].operator == first.causes[0].operator
    assert not any(request.task["pose_gpu"] or "gemm" in request.task["options"] for request in card.real)
    comment = render_comment(verdict)
    assert "on `NVIDIA A10`: TF32 off" in comment and "(emulated)" in comment and "No GPU ran" not in comment


def test_hardware_overturns(report, first, runner, builds):
    card = PlayedCard(runner, "float16", cure="MXNET_CUDA_TENSOR_OP_MATH_ALLOW_CONVERSION")
    verdict = confirm_on_gpu(report, first, AMPERE, Options(), runner=card)
    assert top(verdict) == ("reproduced", "gemm-mode", "confirmed")
    assert "overturns the first answer, `tf32`" in verdict.findings[0]


@pytest.mark.parametrize(
    ("card", "confidence", "words"), [(TURING, "likely", "proves nothing"), (AMPERE, "suspected", "does not show")]
)
def test_a_clean_run_counts_only_on_a_card_like_the_reporters(report, first, runner, builds, card, confidence, words):
    verdict = confirm_on_gpu(report, first, card, Options(), runner=PlayedCard(runner))
    assert top(verdict) == ("emulated", "tf32", confidence)
    assert words in verdict.findings[-1]


def test_a_host_with_no_gpu_build_leaves_the_first_answer(report, first, runner, monkeypatch):
    monkeypatch.delenv(SETTING, raising=False)
    verdict = confirm_on_gpu(report, first, AMPERE, Options(), runner=runner)
    assert (verdict.causes, verdict.matrix) == (first.causes, first.matrix)
    assert SETTING in verdict.caveats[-1]


def test_known_answers_set_hardware_beside_emulation(runner, builds):
    rows = known_answers(AMPERE, PlayedCard(runner, "float16"))
    assert rows == [("mxnet FullyConnected", "float16", "tf32"), ("mxnet Convolution", "float16", "tf32")]


def test_the_card_is_read_from_the_drivers_tool(tmp_path, monkeypatch):
    tool = tmp_path / "nvidia-smi"
    tool.write_text("#!/bin/sh\necho 'NVIDIA A10, 8.6, 550.1'\n")
    tool.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    assert visible_card() == AMPERE
    tool.unlink()
    assert visible_card() is None


@pytest.mark.skipif(
    not (visible_card() and os.environ.get(SETTING)), reason=f"needs a GPU, and its builds in {SETTING}"
)
def test_a_real_card_does_what_emulation_assumes(runner):
    rows = known_answers(visible_card(), runner)
    assert rows
    assert [row for row in rows if row[1] != row[2]] == []
