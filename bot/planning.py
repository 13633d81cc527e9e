"""Makes the plan for a request that may run. Reads from GitHub and writes nothing, so a preview uses it too."""

import logging

from bot import wording
from bot.arguments import Arguments, Verb
from bot.client import Repository
from bot.config import Config
from bot.plan import Plan
from bot.pulls import Pull, choose_reproduction, fetch_changes
from bot.reports import Telling, UnreadableReportError, gather
from bot.settings import LimitSettings
from bot.snapshots import SnapshotError, fetch_default_head, store_commits
from bot.work import Work
from repro.intake.report import Report
from repro.options import Options
from repro.revisions.request import Build, Recipe, Request
from repro.verdict import Outcome

log = logging.getLogger(__name__)


def make_plan(
    telling: Telling, arguments: Arguments, repository: Repository, config: Config, pull: Pull | None = None
) -> Plan:
    try:
        if pull:
            return _plan_pull(telling, arguments, repository, config, pull)
        plan = (_plan_test if arguments.test else _plan_triage)(telling, arguments, repository, config)
    except UnreadableReportError:
        log.exception("%s#%d: the report could not be parsed", telling.issue.repository, telling.issue.number)
        plan = Plan(notice=wording.UNREADABLE_REPORT, outcome=Outcome.ERROR)
    except SnapshotError as error:
        plan = Plan(notice=wording.nothing_run(str(error)), kind="reply")
    return plan.model_copy(update={"labels": config.label_names})


def _plan_triage(telling: Telling, arguments: Arguments, repository: Repository, config: Config) -> Plan:
    work = _with_options(gather(telling, repository, config), arguments, config, arguments.version)
    report = work.report
    # Where there is a numerical report to read, the engine can say more exactly what is missing.
    if report.script is None and not (report.numerical and telling.issue.body.strip()):
        return Plan(notice=wording.NEEDS_SCRIPT, outcome=Outcome.NEEDS_INFO if report.numerical else None)
    if not report.numerical and report.script != Telling(telling.issue, telling.follow_ups).parse().script:
        # Whoever hands the bot a script has decided that it is worth running.
        work = work.model_copy(update={"report": report.model_copy(update={"numerical": True})})
    if arguments.verb in (Verb.BISECT, Verb.MINIMIZE):
        options = work.options.model_copy(update={arguments.verb.value: True})
        work = work.model_copy(update={"options": options})
    return Plan(work=work)


def _plan_test(telling: Telling, arguments: Arguments, repository: Repository, config: Config) -> Plan:
    head, told = fetch_default_head(repository), telling.parse()
    environment = told.environment.model_copy(update={"version": told.reported_version or config.version})
    framework = config.framework or told.framework
    work = Work(
        report=Report(numerical=True, framework=framework, environment=environment, device=told.device),
        revisions=_request(head, arguments, config),
        archives=store_commits(repository, [head]),
    )
    return Plan(work=_with_options(work, arguments, config, arguments.version))


def _plan_pull(telling: Telling, arguments: Arguments, repository: Repository, config: Config, pull: Pull) -> Plan:
    changes = fetch_changes(repository, pull)
    chosen = choose_reproduction(telling, arguments, repository, config)
    details = {"base": changes.merge_base, "changed": changes.paths, "origin": chosen.origin}
    request = _request(pull.head, arguments, config).model_copy(
        update={**details, "tests": chosen.tests, "mentioned": chosen.mentioned}
    )
    archives = store_commits(repository, [changes.merge_base, pull.head])
    work = chosen.work.model_copy(update={"revisions": request, "archives": archives})
    default = config.default_version(work.report.framework)
    work = _with_options(work, arguments, config, arguments.version or config.pull_requests.release or default)
    return Plan(work=work, check=config.pull_requests.check, diff=changes.reading)


def _request(head: str, arguments: Arguments, config: Config) -> Request:
    section, build = config.pull_requests, None
    if section.build:
        seconds = min(section.build.seconds, LimitSettings.load().repro_max_build_seconds)
        build = Build(command=section.build.command, wheel=section.build.wheel, seconds=seconds)
    recipe = Recipe(build=build, **section.model_dump(include={"sources", "wheel_url", "ignore", "packages"}))
    tests = (arguments.test,) if arguments.test else ()
    return Request(head=head, recipe=recipe, tests=tests, seeds=arguments.repeat or section.seeds)


def _with_options(work: Work, arguments: Arguments, config: Config, release: str | None) -> Work:
    limits, budget = LimitSettings.load(), config.budget
    options = Options(
        seconds=min(budget.seconds or limits.repro_budget_seconds, limits.most_seconds),
        memory_mb=min(budget.memory_mb or limits.repro_budget_memory_mb, limits.most_memory_mb),
        release=release,
        device=arguments.device,
        repeat=arguments.repeat,
        newest=limits.repro_try_newest,
    )
    caveats = work.caveats
    if (budget.seconds or 0) > options.seconds or (budget.memory_mb or 0) > options.memory_mb:
        caveats += (f"The bot's operator caps the budget at {limits.most_seconds:g} s and {limits.most_memory_mb} MB.",)
    chosen = {"options": options, "caveats": caveats, "follow_up_seconds": limits.repro_follow_up_seconds}
    return work.model_copy(update=chosen)
