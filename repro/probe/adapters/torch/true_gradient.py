"""`ctc_loss` with the gradient of its own result.

PyTorch returns the gradient of the scores before a `log_softmax`. Behind one, the two agree, so the audit cannot blame
it. The same loss is the one of normalised scores, less each frame's log of its total; written so, autograd is right.
"""

from __future__ import annotations

from typing import Any

import torch

from ...context import Context
from .operators import Op, Proceed

NORMALISED = 0.05
REDUCTIONS = {0: "none", 1: "mean", 2: "sum"}


def true_gradient_layer(context: Context, op: Op, proceed: Proceed) -> Any:
    scores = op.argument(0, "log_probs") if op.name == "ctc_loss" else None
    if scores is None or not scores.requires_grad or scores.dim() != 3:
        return proceed(op)
    if (scores.detach().logsumexp(-1).abs() > NORMALISED).any():
        context.features.add("scores that are no log-probabilities")
    context.acted("true_gradient", op.name)
    frames, labels = (torch.as_tensor(op.argument(*at)) for at in ((2, "input_lengths"), (3, "target_lengths")))
    reduction = op.argument(5, "reduction", "mean")
    unreduced = op.with_argument(5, "reduction", 0 if op.function is torch.ctc_loss else "none")
    losses = proceed(unreduced.with_argument(0, "log_probs", scores.log_softmax(-1)))
    counted = (torch.arange(len(scores))[:, None] < frames) & (losses != 0)  # `zero_infinity` leaves zeros
    losses = losses - (scores.logsumexp(-1) * counted).sum(0)
    reduction = REDUCTIONS.get(reduction, reduction)
    return losses if reduction == "none" else losses.sum() if reduction == "sum" else (losses / labels.clamp(1)).mean()
