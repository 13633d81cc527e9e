"""Commits and a reproduction go in, a comparison comes out."""

import contextlib
import re
import shutil
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from repro.environments.environment import Environment, EnvironmentUnavailableError
from repro.environments.provide import environment_for, own_environment
from repro.environments.recipes import RECIPES
from repro.frameworks.registry import framework_for
from repro.intake.report import Report
from repro.options import Options
from repro.revisions.changes import Changes
from repro.revisions.comparison import Change, Comparison, worst
from repro.revisions.finding_tests import MAX_TESTS, choose_tests, has_test, imports_of, stage_test
from repro.revisions.flaky import measure_test
from repro.revisions.layers import cache_folder
from repro.revisions.request import CannotCompareError, Request, archive_name, short
from repro.revisions.scripts import compare_script
from repro.revisions.seeds import SeededTest
from repro.revisions.sides import Sides, check_feasible, prepare_sides
from repro.revisions.tree import Tree, unpack
from repro.sandbox.local import LocalRunner
from repro.sandbox.protocol import Runner, SandboxUnavailableError

NO_REPRODUCTION = "A script that fails without the change, in a code block, or the test to run, as `PATH::NAME`."
ABANDONED_SECONDS = 24 * 3600
_GPU_TEST = re.compile(r"(?i)gpu|cuda")


def compare_revisions(
    report: Report,
    request: Request,
    archives: Path,
    options: Options | None = None,
    *,
    runner: Runner | None = None,
    progress: Callable[[str], None] | None = None,
) -> Comparison:
    """Runs the report's script or, if it has none, tests. `archives` holds each commit under its `archive_name`.

    A fault of the commits, the environment or the sandbox becomes the comparison, and is not raised.
    """
    try:
        with contextlib.ExitStack() as stack:
            # Within the cache, which a runner in another container can read too.
            scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=_swept(cache_folder() / "trees"))))
            scratch.chmod(0o755)
            active = runner or stack.enter_context(LocalRunner())
            job = _Job(request, options or Options(), active, progress or (lambda _: None), scratch)
            comparison = job.compare(report, archives)
    except (CannotCompareError, EnvironmentUnavailableError, SandboxUnavailableError) as error:
        comparison = Comparison(change=Change.CANNOT_TELL, summary=str(error))
    return comparison.model_copy(update={"head": request.head, "base": request.base, "script": report.script})


def _swept(folder: Path) -> Path:
    """Rid of what killed workers left."""
    folder.mkdir(parents=True, exist_ok=True)
    for entry in folder.iterdir():
        with contextlib.suppress(OSError):
            if time.time() - entry.stat().st_mtime > ABANDONED_SECONDS:
                shutil.rmtree(entry)
    return folder


@dataclass(frozen=True)
class _Job:
    request: Request
    options: Options
    runner: Runner
    progress: Callable[[str], None]
    scratch: Path

    def compare(self, report: Report, archives: Path) -> Comparison:
        request = self.request
        self.progress("Unpacking the commits")
        head = unpack(archives / archive_name(request.head), request.head, self.scratch / "head")
        base = (
            unpack(archives / archive_name(request.base), request.base, self.scratch / "base") if request.base else None
        )
        tests, chosen = ([], "") if report.script else choose_tests(request, base, head)
        report = self._complete(report, head, tests[:MAX_TESTS])
        changes = Changes(base, head, request.changed, request.recipe, report.imports) if base else None
        # With nothing to run, it is not known which packages are meant, and so which Python files could be laid over.
        if changes and (report.script or tests or not all(path.endswith(".py") for path in changes.shipped)):
            check_feasible(changes)
        if not (report.script or tests):
            summary = "There is no script to run, and no test is named or changed."
            return Comparison(change=Change.CANNOT_TELL, summary=summary, missing=(NO_REPRODUCTION,))
        self.progress("Preparing the environments")
        release = self._release(report)
        if changes:
            sides = prepare_sides(changes, release, self.options, self.runner, self.progress)
        else:
            method = f"The test is from `{short(head.commit)}`, and ran on {release.package} {release.version}."
            sides = Sides(release, release, method)
        if tests:
            comparison = self._compare_tests(report, tests, sides, head, changes)
            reproduction = f"{'the tests' if tests[1:] else 'the test'} {chosen}"
        else:
            comparison = compare_script(report, sides, self.options, self.runner, self.progress)
            reproduction = f"the script in {request.origin or 'the report'}"
        about = {
            "reproduction": reproduction,
            "method": sides.method,
            "caveats": sides.caveats + comparison.caveats,
            "framework": report.framework,
            "ran_version": release.version,
        }
        return comparison.model_copy(update=about)

    def _complete(self, report: Report, head: Tree, tests: list[str]) -> Report:
        imports = [module for test in tests for module in imports_of(head, test)] or list(report.imports)
        framework = report.framework
        if tests:
            known = sorted((module for module in imports if module in RECIPES), key=lambda module: module == "numpy")
            framework = framework if framework in known and framework != "numpy" else next(iter(known), framework)
        imports += [*filter(None, [framework]), *self.request.recipe.packages, *(["pytest"] if tests else [])]
        device = self.options.device or ("gpu" if any(map(_GPU_TEST.search, tests)) else report.device)
        update = {"framework": framework, "imports": tuple(dict.fromkeys(imports)), "device": device}
        return report.model_copy(update=update)

    def _release(self, report: Report) -> Environment:
        if self.options.python:
            return own_environment(self.options.python, report.framework)
        if self.request.base:  # a branch's sources suit the newest release, and not the one that a reporter had
            unpinned: dict[str, object] = {"version": None, "commit": None, "python": None, "numpy": None, "pins": {}}
            report = report.model_copy(update={"environment": report.environment.model_copy(update=unpinned)})
        return environment_for(report, release=self.options.release)

    def _compare_tests(
        self, report: Report, tests: list[str], sides: Sides, head: Tree, changes: Changes | None
    ) -> Comparison:
        deadline, judgements, caveats = time.monotonic() + self.options.seconds, [], []
        run = tests[:MAX_TESTS]
        for index, test in enumerate(run):
            pairs = [(head, sides.head)]
            if changes:
                # A change to the test alone, such as a looser tolerance, shows only if the base runs its own.
                own = not changes.shipped and has_test(changes.base, test)
                pairs.insert(0, (changes.base if own else head, sides.base))
                if test.partition("::")[0] in changes.paths:
                    whose = "Only tests changed, so each side ran its own" if own else "Both sides ran the head's"
                    caveats.append(f"{whose} version of the test.")
            seeded = [self._stage(test, tree, environment, report) for tree, environment in pairs]
            seconds = max(1, deadline - time.monotonic()) / (len(run) - index)
            name = test.partition("::")[2]
            judgements.append(measure_test(name, seeded, report, self.request.seeds, seconds, self.progress))
        if tests[MAX_TESTS:]:
            caveats.append(f"Only the first {MAX_TESTS} of {len(tests)} tests were run.")
        if framework_for(report).poses_gpu(report):
            caveats.append("No GPU ran: a CPU posed as one, so a change to GPU kernels had no effect.")
        return Comparison(
            change=worst([each.change for each in judgements]),
            summary=" ".join(each.summary for each in judgements),
            lines=tuple(line for each in judgements for line in each.lines),
            findings=tuple(finding for each in judgements for finding in each.findings),
            caveats=tuple(dict.fromkeys(caveats)),
        )

    def _stage(self, test: str, tree: Tree, environment: Environment, report: Report) -> SeededTest:
        folder = Path(tempfile.mkdtemp(dir=self.scratch))
        folder.chmod(0o755)
        stage_test(tree, test, folder)
        return SeededTest(test, folder, environment, report, self.options, self.runner)
