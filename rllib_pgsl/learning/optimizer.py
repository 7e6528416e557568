"""The gradient step. Nothing here lets one agent's gradient touch another's."""

from collections.abc import Iterable, Sequence

import torch
from torch import Tensor

from rllib_pgsl.settings.training import Training


def make_optimizer(parameters: Iterable[Tensor], options: Training) -> torch.optim.Optimizer:
    kind = torch.optim.AdamW if options.optimizer == "adam" else torch.optim.SGD
    return kind(parameters, lr=options.lr, weight_decay=options.weight_decay, fused=True)


def gradients_of(optimizer: torch.optim.Optimizer) -> list[Tensor]:
    return [p.grad for g in optimizer.param_groups for p in g["params"] if p.grad is not None]


def gradient_norms(gradients: Sequence[Tensor], agents: int) -> Tensor:
    """[agents] With one agent, parameters need no axis of agents."""
    return torch.cat([each.reshape(agents, -1) for each in gradients], 1).norm(dim=1)


def prepare_step(
    optimizer: torch.optim.Optimizer, options: Training, update: int, agents: int
) -> Tensor | None:
    """Set this update's rate and clip the gradients. If it clips, gives their norms before."""
    for group in optimizer.param_groups:
        group.update(lr=options.lr_at(update), weight_decay=options.weight_decay)
    if options.grad_clip is None:
        return None
    gradients = gradients_of(optimizer)
    norms = gradient_norms(gradients, agents)
    scales = (options.grad_clip / norms).clamp(max=1)
    for each in gradients:
        each.mul_(scales[:, None] if agents > 1 else scales[0])
    return norms
