"""The market's rewards for whole episodes at once. `market.env` pays the same, a step at a time."""

import torch
from torch import Tensor

from rllib_pgsl.learning.episodes import Episodes
from rllib_pgsl.learning.scan import discounted_sums
from rllib_pgsl.market import rewards


class Rewards:
    """Turns payoffs into rewards. It remembers the last batch's [mean, variance] by agent."""

    def __init__(self, reward: str, agents: int, device: torch.device) -> None:
        self.reward = reward
        self.memory = {"moments": torch.tensor([0.0, 1.0], device=device).repeat(agents, 1).T}

    def for_steps(self, payoffs: Tensor, episodes: Episodes) -> Tensor:
        """Each step's reward. Payoffs are [agents, ..., steps]."""
        if self.reward == "sharpe":
            mean, variance = self.memory["moments"].reshape(2, -1, *[1] * (payoffs.dim() - 1))
            return rewards.sharpe_share(payoffs, mean, variance)
        if self.reward == "differential_sharpe":
            return _differential_sharpe(episodes.by_episode(payoffs)).flatten(1)
        return payoffs

    def for_episodes(self, payoffs: Tensor, episodes: Episodes) -> Tensor | None:
        """[agents, steps] R(tau), if it is not a sum. Remembers the moments for the next batch."""
        if self.reward != "sharpe":
            return None
        net = episodes.by_episode(payoffs)
        mean, variance = rewards.moments(*_sums(net), episodes.lengths)
        self.memory["moments"] = torch.stack([mean, variance]).mean((2, 3))
        annual = rewards.bar_sharpe(mean, variance) * episodes.tables.annual[episodes.windows, None]
        return annual.expand_as(net).flatten(1)


def swapped_sharpe(payoffs: Tensor, alternatives: Tensor, episodes: Episodes) -> Tensor:
    """The episode's Sharpe with one step's action swapped for each other, for one bar, times T.

    Args:
        payoffs: [agents, steps], of the actions taken.
        alternatives: [agents, actions, 1, steps].
    """
    net, other = episodes.by_episode(payoffs[:, None, None]), episodes.by_episode(alternatives)
    total, squares = _sums(net)
    count = episodes.lengths[:, None, None].float()
    moments = rewards.moments(total - net + other, squares - net * net + other * other, count)
    return (rewards.bar_sharpe(*moments, floor=rewards.MIN_VARIANCE) * count).flatten(-2)


def _sums(net: Tensor) -> tuple[Tensor, Tensor]:
    return net.sum(-1, keepdim=True), (net * net).sum(-1, keepdim=True)


def _differential_sharpe(net: Tensor) -> Tensor:
    """[agents, episodes, width]. The moving moments are discounted sums, back in time."""
    news = rewards.ADAPTATION * torch.stack([net, net * net]).roll(1, -1)
    news[0, ..., 0], news[1, ..., 0] = 0, 1
    first = torch.arange(net.shape[-1], device=net.device).flip(0) == 0
    mean, square = discounted_sums(news.flip(-1), first, 1 - rewards.ADAPTATION).flip(-1)
    return rewards.differential_sharpe(net, mean, square)
