"""Buries a report's script in a training run that has nothing to do with it."""

import ast

from repro.intake.report import Report

# The model is built before the script's own seeds, and draws nothing afterwards, so the pasted figures still hold.
DATA = """
import math
import numpy

settings = {"features": 12, "hidden": 16, "classes": 3, "batch": 8, "rate": 0.05, "epochs": 2}
generator = numpy.random.RandomState(11)

def make_blobs(count, features, classes):
    centres = generator.normal(0, 2, (classes, features))
    labels = generator.randint(0, classes, count)
    points = centres[labels] + generator.normal(0, 1, (count, features))
    return points.astype("float32"), labels

def standardise(points):
    centred = points - points.mean(axis=0)
    return centred / (centred.std(axis=0) + 1e-6)

def batches(points, labels, size):
    for start in range(0, len(points), size):
        yield points[start:start + size], labels[start:start + size]

def cosine_rate(step, steps, peak):
    if step < 2:
        return peak * (step + 1) / 2
    return peak * 0.5 * (1 + math.cos(math.pi * step / steps))

class Meter:
    def __init__(self):
        self.total = 0.0
        self.count = 0

    def add(self, value, weight=1):
        self.total += value * weight
        self.count += weight

    @property
    def average(self):
        return self.total / max(self.count, 1)

class EarlyStopping:
    def __init__(self, patience):
        self.patience = patience
        self.best = math.inf
        self.waited = 0

    def is_done(self, cost):
        if cost < self.best:
            self.best = cost
            self.waited = 0
        else:
            self.waited += 1
        return self.waited > self.patience

def confusion(predicted, labels, classes):
    counts = numpy.zeros((classes, classes), "int64")
    for guess, label in zip(predicted, labels):
        counts[label, guess] += 1
    return counts
"""
MODELS = {
    "mxnet": """
import mxnet as mx

class Classifier(mx.gluon.Block):
    def __init__(self, features, hidden, classes):
        super().__init__()
        self.stem = mx.gluon.nn.Dense(hidden, in_units=features, activation="relu")
        self.middle = mx.gluon.nn.Dense(hidden, in_units=hidden, activation="tanh")
        self.head = mx.gluon.nn.Dense(classes, in_units=hidden)

    def forward(self, points):
        state = self.stem(points)
        return self.head(state + self.middle(state))

classifier = Classifier(settings["features"], settings["hidden"], settings["classes"])
classifier.initialize(mx.init.Xavier())
stepper = mx.gluon.Trainer(classifier.collect_params(), "sgd", {"learning_rate": settings["rate"]})
cross_entropy = mx.gluon.loss.SoftmaxCrossEntropyLoss()

def train_step(points, labels, rate):
    stepper.set_learning_rate(rate)
    with mx.autograd.record():
        cost = cross_entropy(classifier(mx.nd.array(points)), mx.nd.array(labels))
    cost.backward()
    stepper.step(len(points))
    return float(cost.asnumpy().mean())

def classify(points):
    return classifier(mx.nd.array(points)).asnumpy().argmax(axis=1)
""",
    "torch": """
import torch

class Classifier(torch.nn.Module):
    def __init__(self, features, hidden, classes):
        super().__init__()
        self.stem = torch.nn.Linear(features, hidden)
        self.middle = torch.nn.Linear(hidden, hidden)
        self.head = torch.nn.Linear(hidden, classes)

    def forward(self, points):
        state = self.stem(points).relu()
        return self.head(state + self.middle(state).tanh())

classifier = Classifier(settings["features"], settings["hidden"], settings["classes"])
cross_entropy = torch.nn.CrossEntropyLoss()

def train_step(points, labels, rate):
    classifier.zero_grad()
    cost = cross_entropy(classifier(torch.tensor(points)), torch.tensor(labels))
    cost.backward()
    with torch.no_grad():
        for parameter in classifier.parameters():
            parameter -= rate * parameter.grad
    return cost.item()

def classify(points):
    with torch.no_grad():
        return classifier(torch.tensor(points)).argmax(dim=1).numpy()
""",
    "numpy": """
class Classifier:
    def __init__(self, features, hidden, classes):
        self.stem = generator.normal(0, 0.3, (features, hidden))
        self.head = generator.normal(0, 0.3, (hidden, classes))

    def forward(self, points):
        self.state = numpy.tanh(points @ self.stem)
        scores = self.state @ self.head
        odds = numpy.exp(scores - scores.max(axis=1, keepdims=True))
        return odds / odds.sum(axis=1, keepdims=True)

classifier = Classifier(settings["features"], settings["hidden"], settings["classes"])

def train_step(points, labels, rate):
    chances = classifier.forward(points)
    places = numpy.arange(len(labels))
    cost = -numpy.log(chances[places, labels]).mean()
    chances[places, labels] -= 1
    inner = (chances @ classifier.head.T) * (1 - classifier.state ** 2)
    classifier.head -= rate * classifier.state.T @ chances / len(labels)
    classifier.stem -= rate * points.T @ inner / len(labels)
    return float(cost)

def classify(points):
    return classifier.forward(points).argmax(axis=1)
""",
}
TRAINING = """
all_points, all_labels = make_blobs(40, settings["features"], settings["classes"])
all_points = standardise(all_points)
fit_points, fit_labels = all_points[:32], all_labels[:32]
held_points, held_labels = all_points[32:], all_labels[32:]
history = []
stopping = EarlyStopping(patience=3)
steps_done = 0
steps_planned = settings["epochs"] * len(fit_points) // settings["batch"]
for sweep in range(settings["epochs"]):
    meter = Meter()
    for some_points, some_labels in batches(fit_points, fit_labels, settings["batch"]):
        step_rate = cosine_rate(steps_done, steps_planned, settings["rate"])
        meter.add(train_step(some_points, some_labels, step_rate), len(some_points))
        steps_done += 1
    history.append(meter.average)
    if stopping.is_done(meter.average):
        break
print("trained for", steps_done, "steps")
guesses = classify(held_points)
tallies = confusion(guesses, held_labels, settings["classes"])
recalls = []
for kind in range(settings["classes"]):
    seen = tallies[kind].sum()
    if seen:
        recalls.append(tallies[kind, kind] / seen)
    else:
        recalls.append(0.0)
metrics = {"recall": sum(recalls) / len(recalls), "cost": history[-1]}
metrics["accuracy"] = tallies.trace() / tallies.sum()
best_sweep = min(range(len(history)), key=history.__getitem__)
metrics["best"] = best_sweep
log_lines = []
for metric in sorted(metrics):
    log_lines.append("%s=%.3f" % (metric, metrics[metric]))
print("logged", len(log_lines), "metrics")
"""


def padded(report: Report) -> Report:
    """The training statements go between the script's own."""
    own, training = _statements(report.script), _statements(TRAINING.lstrip())
    # In MXNet's NumPy mode, Gluon refuses the model's classic arrays.
    model = MODELS["numpy" if report.framework not in MODELS or "set_np" in report.script else report.framework]
    lines = (DATA.lstrip() + model).splitlines()
    share = -(-len(training) // len(own))
    moved = {None: None}
    for at, statement in enumerate(own):
        lines += [line for each in training[at * share : (at + 1) * share] for line in each]
        for line in statement:
            lines.append(line)
            moved[len(moved)] = len(lines)
    claims = tuple(claim.model_copy(update={"line": moved[claim.line]}) for claim in report.claims)
    echoes = tuple(moved[line] for line in report.echo_lines)
    return report.model_copy(
        update={"script": "\n".join(lines) + "\n", "claims": claims, "echo_lines": echoes, "alternatives": ()}
    )


def _statements(source: str) -> list[list[str]]:
    """The lines of each at the top level, with the comments before it."""
    lines = source.splitlines()
    ends = [*sorted({each.end_lineno for each in ast.parse(source).body})[:-1], len(lines)]
    return [lines[start:end] for start, end in zip([0, *ends], ends, strict=False)]
