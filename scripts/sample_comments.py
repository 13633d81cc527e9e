"""Rewrites the comments in docs/maintainers.md with those that `repro serve` posts today. Run: make sample-comments"""

import re
import tempfile
from pathlib import Path

from bot.work import Result
from tests.support.git import GitRepository
from tests.support.github import FakeGitHub
from tests.support.reports import block
from tests.support.service import Service
from tests.support.tiny_library import FILES, FIXED, SCRIPT

ROOT = Path(__file__).parents[1]
PAGE = ROOT / "docs" / "maintainers.md"
EXAMPLE_TITLE, _, EXAMPLE = (ROOT / "examples" / "tf32-convolution.md").read_text().removeprefix("# ").partition("\n")


def on_mxnet(complaint: str, *lines: str) -> str:
    return "\n\n".join([complaint, block("\n".join(["import mxnet as mx", *lines])), "mxnet 1.9.1"])


# By outcome: the issue's title and body, and the repository's configuration.
ISSUES = {
    "reproduced": (
        "The float16 norm is inf",
        on_mxnet(
            "This prints `inf`, and I expected 600.",
            "x = mx.nd.full((4,), 300, dtype='float16')",
            "print(x.square().sum().sqrt())",
        ),
        None,
    ),
    "emulated": (EXAMPLE_TITLE, EXAMPLE, None),
    "not-reproduced": (
        "Wrong float32 sum",
        on_mxnet("The sum is wrong: this raises AssertionError.", "assert mx.nd.ones(3).sum().asscalar() == 3"),
        None,
    ),
    "needs-gpu": (
        "Wrong argmax on the GPU",
        on_mxnet(
            "On a V100 the result is wrong, and this raises AssertionError. The CPU is right.",
            "x = mx.nd.arange(1000, ctx=mx.gpu())",
            "assert x.argmax(axis=0).asscalar() == 999",
        ),
        None,
    ),
    "needs-info": (
        "NaN loss in float16",
        "Since mxnet 1.9.1 my loss is NaN in float16. With float32 it is 0.31.",
        None,
    ),
    "not-numerical": (
        "Feature request: a progress bar",
        on_mxnet("Please add an option that shows a progress bar here.", "mx.gluon.data.DataLoader(range(9), 3)"),
        None,
    ),
    "error": (
        "Wrong float32 sum after a long run",
        on_mxnet("The sum is wrong.", "import time", "time.sleep(60)", "assert mx.nd.ones(3).sum().asscalar() == 3"),
        "budget: {seconds: 3}",
    ),
}
FLAKY_TEST = """\
import numpy as np

def test_sum():
    x = np.random.randn(1000).astype('float32')
    np.testing.assert_allclose(x.sum(), x.sum(dtype='float64'), {})
"""


def quote(body: str) -> str:
    """Without the marker and the folded parts."""
    text = re.sub(r"(?ms)^<details>.*?^</details>$", "", body.partition("\n")[2])
    return "\n".join(f"> {line}".rstrip() for line in re.sub(r"\n{3,}", "\n\n", text).strip().split("\n"))


def collect(service: Service) -> dict[str, str]:
    github, comments = service.github, {}
    pulls = {
        "fixed": github.open_pull({"python/tiny/sums.py": FIXED}, body=block(SCRIPT)),
        "flaky": github.open_pull({"tests/test_sum.py": FLAKY_TEST.format("rtol=0, atol=1e-4")}),
    }
    for name, pull in pulls.items():
        job = service.wait_for(service.say(pull))
        comments[name] = pull.bot_comments[0].body
        assert Result.model_validate_json(job.result).comparison.change == "fixed", comments[name]
    for outcome, (title, body, github.config) in ISSUES.items():
        issue = github.open_issue(title, body)
        job = service.wait_for(service.say(issue))
        comments[outcome] = issue.bot_comments[0].body
        assert job.outcome == outcome, comments[outcome]
    return comments


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, FakeGitHub() as github:
        github.git = GitRepository(
            Path(folder) / "git", FILES | {"tests/test_sum.py": FLAKY_TEST.format("rtol=0, atol=3e-6")}
        )
        with Service(github, Path(folder), REPRO_LEASE_SECONDS="30") as service:
            comments = collect(service)
    sample = r"(?m)^(<!-- sample: (\S+) -->\n)(?:>.*\n)*"
    PAGE.write_text(re.sub(sample, lambda found: f"{found[1]}{quote(comments[found[2]])}\n", PAGE.read_text()))


if __name__ == "__main__":
    main()
