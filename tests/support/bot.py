"""The bot without its queues: a delivery goes in, and its stages run in this process, against the stand-in."""

import json
from collections import Counter
from dataclasses import dataclass

from bot import conversation
from bot.events import read_trigger
from bot.plan import Plan
from bot.trigger import Trigger
from bot.work import Result, Work, perform


@dataclass
class Job:
    trigger: Trigger
    plan: Plan


class Bot:
    def __init__(self, github, client, runner):
        self.github = github
        self.client = client
        self.runner = runner
        self.cancellations = 0
        self.spent = Counter()
        self.card = None
        self.superseded = False

    # As bot.plan.Host

    def cancel_earlier_work(self):
        self.cancellations += 1

    def spend(self, quota, *, limit, seconds):
        self.spent[quota] += 1
        return self.spent[quota] <= limit

    def has_worker(self, queue):
        return queue == "cpu" or self.card is not None

    def is_superseded(self):
        return self.superseded

    # The stages. Each value goes through JSON, as it does between workers.

    def admit(self, event, payload):
        trigger = read_trigger(event, json.dumps(payload).encode())
        if trigger is None:
            return None
        trigger = Trigger.model_validate_json(trigger.model_dump_json())
        plan = conversation.admit(trigger, self.client, self)
        return plan and Job(trigger, Plan.model_validate_json(plan.model_dump_json()))

    def perform(self, plan):
        work = Work.model_validate_json(plan.work.model_dump_json())
        return Result.model_validate_json(perform(work, lambda _: None, self.runner, self.card).model_dump_json())

    def finish(self, job, result=None):
        """`result` stands for the first experiment's. Returns the last result."""
        plan = job and job.plan
        last = None
        while plan:
            last = (result or self.perform(plan)) if plan.work else None
            plan, result = self.publish(job, plan, last), None
        return last

    def publish(self, job, plan, result):
        """Returns the plan that follows."""
        following = conversation.publish(job.trigger, plan, result, self.client, self)
        return following and Plan.model_validate_json(following.model_dump_json())

    # What people do. Each returns the admitted job, or None.

    def say(self, issue, body="/repro", author="maintainer"):
        return self.admit("issue_comment", self.github.comment_event(issue, self.github.comment(issue, body, author)))

    def edit_comment(self, issue, comment, body, editor=None):
        changes = {"body": {"from": comment.body}}
        comment.body, comment.updated_at = body, self.github.tick()
        return self.admit("issue_comment", self.github.comment_event(issue, comment, "edited", editor, changes=changes))

    def open(self, issue):
        return self.admit("issues", self.github.issue_event(issue))

    def edit(self, issue, body):
        changes = {"body": {"from": issue.body or ""}}
        issue.body = body
        return self.admit("issues", self.github.issue_event(issue, "edited", changes=changes))

    def label(self, issue, name, sender="maintainer"):
        issue.labels.append(name)
        return self.admit("issues", self.github.issue_event(issue, "labeled", sender, label={"name": name}))
