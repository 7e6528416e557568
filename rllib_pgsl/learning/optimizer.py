"""The gradient step. Nothing here lets one agent's gradient touch another's."""

from collections.abc import Iterable, Sequence
from inspect import unwrap
from typing import Any

import torch
from torch import Tensor
from torch.optim.adamw import adamw
from torch.optim.sgd import sgd

from rllib_pgsl.settings.training import Training

_ADAM: dict[str, Any] = {"beta1": 0.9, "beta2": 0.999, "eps": 1e-8, "amsgrad": False}
_ADAM_STATE = ("exp_avg", "exp_avg_sq", "step")


class Descent(torch.optim.Optimizer):
    """torch's fused AdamW or SGD, without the wrappers of its optimizer classes.

    Those import the compiler, at 0.6 s and 80 MB a process, and outlast a small step.
    """

    add_param_group = unwrap(torch.optim.Optimizer.add_param_group)

    def __init__(self, parameters: Iterable[Tensor], options: Training) -> None:
        super().__init__(
            parameters, {"lr": options.lr, "weight_decay": options.weight_decay, "fused": True}
        )
        self.defaults["adam"] = options.optimizer == "adam"

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        (group,) = self.param_groups
        parameters = [each for each in group["params"] if each.grad is not None]
        gradients = [each.grad for each in parameters]
        given = {
            "lr": group["lr"],
            "weight_decay": group["weight_decay"],
            "fused": True,
            "maximize": False,
        }
        if not self.defaults["adam"]:
            none: list[Tensor | None] = [None] * len(parameters)
            return sgd(
                parameters, gradients, none, momentum=0, dampening=0, nesterov=False, **given
            )
        states = [self.state[each] or self._start(each) for each in parameters]
        means, squares, steps = ([state[name] for state in states] for name in _ADAM_STATE)
        adamw(parameters, gradients, means, squares, [], steps, **_ADAM, **given)

    step.hooked = True  # type: ignore[attr-defined]  # Tells torch not to wrap it.

    def _start(self, parameter: Tensor) -> dict[str, Tensor]:
        zeros = torch.zeros_like(parameter), torch.zeros_like(parameter), parameter.new_zeros(())
        self.state[parameter] = dict(zip(_ADAM_STATE, zeros, strict=True))
        return self.state[parameter]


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
