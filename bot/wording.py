"""What the bot says in its own words. Verdicts are worded by the engine."""

from bot.work import Step, Work
from repro.render.escaping import inline
from repro.revisions.request import short

MAX_STEP_CHARACTERS = 200
PINNING_DIGITS = 12  # too many to forge a commit that starts alike

NEEDS_SCRIPT = (
    "**Nothing to run yet.** Please add to the issue:\n\n"
    "- a script that shows the problem, in a code block\n"
    "- the output that you got, and what you expected\n"
    "- the framework's version, and the GPU if you used one\n\n"
    "Then comment `/repro`."
)
UNREADABLE_REPORT = "**The bot failed while reading this report.** That is the bot's fault, and nothing was run."
CANCELLED = "**The last run was cancelled.** Anything below is from an earlier one."
ONLY_THIS_HEAD = "\nThis holds for that commit alone. After a push, comment `/repro` again.\n"
HELP = """\
| Comment | What happens |
|---|---|
| `/repro` | On an issue, runs its script and names the cause. On a pull request, compares the merge base and the head |
| `/repro` and a code block | The same, with that script |
| `/repro test PATH::NAME` | Runs a test of this repository over many seeds |
| `/repro bisect` | Also finds the releases that have the problem |
| `/repro minimize` | Also cuts the script down |
| `/repro cancel` | Stops the run |
| `/repro help` | Shows this |

Options: `version=1.9.1`, `device=cpu` or `device=gpu`, `repeat=100`, and on a pull request `commit=SHA`."""


def usage(fault: str) -> str:
    run = "`/repro [test PATH::NAME|bisect|minimize] [version=V] [device=cpu|gpu] [repeat=N]`"
    return f"{nothing_run(fault)}\n\nUsage: {run}, `/repro cancel` or `/repro help`."


def nothing_run(reason: str) -> str:
    return f"**Nothing was run.** {inline(reason)}"


def head_moved(head: str) -> str:
    return nothing_run(
        f"The head is now `{short(head)}`, which may not be the commit that you saw. "
        f"To run it, comment `/repro commit={head[:PINNING_DIGITS]}`."
    )


def describe_progress(step: str) -> str:
    """One line. The step comes from an experiment worker and may quote a script."""
    return f"**Running.** The result will replace this comment. Now: {inline(step[:MAX_STEP_CHARACTERS])}"


def describe_follow_up(work: Work) -> str:
    """One line; none for a look at the newest release, which nobody asked for and which may add nothing."""
    if work.step is Step.GPU:
        doing = "Running it on a real GPU"
    elif work.options.bisect or work.options.minimize:
        doing = "Bisecting the releases" if work.options.bisect else "Cutting the script down"
    else:
        return ""
    return f"**{doing}.** This comment will be updated."
