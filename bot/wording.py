"""What the bot says in its own words. Verdicts are worded by the engine."""

from repro.render.escaping import fenced

MAX_STEP_CHARACTERS = 200

NEEDS_SCRIPT = (
    "**Nothing to run yet.** Please add to the issue:\n\n"
    "- a script that shows the problem, in a code block\n"
    "- the output that you got, and what you expected\n"
    "- the framework's version, and the GPU if you used one\n\n"
    "Then comment `/repro` again."
)
NO_PULL_REQUESTS = "**Nothing was run.** `/repro` works on issues only, since it runs released versions."
UNREADABLE_REPORT = "**The bot failed while reading this report.** That is the bot's fault, and nothing was run."


def describe_progress(step: str) -> str:
    """The step comes from an experiment worker and may quote a script, so it is fenced."""
    line = " ".join(step.split())[:MAX_STEP_CHARACTERS]
    return f"**Running.** The result will replace this comment. Now at:\n\n{fenced(line, 'text')}"
