"""The one policy loss, and the critic's."""

from torch import Tensor
from torch.nn.functional import mse_loss


def weighted_cross_entropy(logits: Tensor, labels: Tensor) -> Tensor:
    """The policy gradient as a supervised loss: one value for each agent.

    Args:
        logits: [agents, actions, steps].
        labels: Same shape. Returns or advantages, where a classifier has one-hot classes.
    """
    return -(labels.detach() * logits.log_softmax(1)).sum(1).mean(-1)


def squared_error(values: Tensor, targets: Tensor, presence: Tensor | None) -> Tensor:
    """Half the mean squared error of [agents, steps] values: one value for each agent."""
    errors = mse_loss(values, targets.detach(), reduction="none")
    return (errors if presence is None else errors * presence).mean(-1) / 2
