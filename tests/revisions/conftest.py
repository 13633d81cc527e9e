import pytest

from repro.intake.parse import parse_script
from repro.intake.report import Report
from repro.options import Options
from repro.revisions.compare import compare_revisions
from repro.revisions.request import Recipe, Request
from repro.sandbox.local import LocalRunner
from tests.support.git import GitRepository
from tests.support.layers import private_layers  # noqa: F401


@pytest.fixture
def runner():
    """Each commit gets a parent of its own, which the suite's shared sandbox would keep to the end."""
    with LocalRunner() as own:
        yield own


@pytest.fixture
def compare(tmp_path, runner):
    """`compare(files, change, script, recipe, **request)` commits both and compares them. It may be repeated."""
    commits = {}

    def run(files, change, script=None, recipe=None, options=None, progress=None, **request):
        key = repr((files, change))
        if key not in commits:
            git = GitRepository(tmp_path / f"git-{len(commits)}", files)
            commits[key] = git.text("rev-parse", "HEAD"), git.commit(change, "change")
            git.save_archives(tmp_path / "archives", *commits[key])
        base, head = commits[key]
        report = parse_script(script) if script else Report(numerical=True)
        asked = Request(base=base, head=head, recipe=Recipe(**recipe or {}), **request)
        chosen = Options(**options or {})
        return compare_revisions(report, asked, tmp_path / "archives", chosen, runner=runner, progress=progress)

    return run
