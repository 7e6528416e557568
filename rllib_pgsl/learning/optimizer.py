"""The gradient step. Nothing here lets one agent's gradient touch another's."""

from collections.abc import Iterable

import torch
from torch import Tensor

from rllib_pgsl.learning.agents import Agents
from rllib_pgsl.settings.training import Training


def make_optimizer(parameters: Iterable[Tensor], options: Training) -> torch.optim.Optimizer:
    """AdamW or SGD at rate 1. A torch optimizer has one rate, so `descend` applies the agents'."""
    kind = torch.optim.AdamW if options.optimizer == "adam" else torch.optim.SGD
    return kind(parameters, lr=1.0, weight_decay=options.weight_decay, fused=True)


def gradient_norms(optimizer: torch.optim.Optimizer, agents: int) -> Tensor:
    """[agents] The norm of each agent's gradient."""
    gradients = [each.grad.view(agents, -1) for each in _learning(optimizer)]  # type: ignore[union-attr]
    return torch.cat(gradients, 1).norm(dim=1)


@torch.no_grad()
def descend(optimizer: torch.optim.Optimizer, agents: Agents, update: int) -> None:
    """Clip each agent's gradient, and move it its own rate's share of the optimizer's step."""
    rates, limit = agents.at("lr", update), agents.options.grad_clip
    if rates is None:
        return
    if limit is not None:
        scales = (limit / gradient_norms(optimizer, len(agents))).clamp(max=1)[:, None]
        for each in _learning(optimizer):
            each.grad.view(len(agents), -1).mul_(scales)  # type: ignore[union-attr]
    weights = [each.view(len(agents), 1, -1) for each in _learning(optimizer)]
    before = [each.clone() for each in weights]
    optimizer.step()
    for start, end in zip(before, weights, strict=True):
        torch.lerp(start, end, rates, out=end)


def _learning(optimizer: torch.optim.Optimizer) -> list[Tensor]:
    return [each for each in optimizer.param_groups[0]["params"] if each.grad is not None]
