"""Recurrences over steps, in a number of tensor operations that grows as log(steps)."""

from collections.abc import Callable
from functools import lru_cache

import torch
from torch import Tensor


def discounted_sums(terms: Tensor, ends: Tensor, discount: float) -> Tensor:
    """`sums[t] = terms[t] + discount * sums[t + 1]`, which starts afresh where `ends[t]`."""
    sums = terms
    for span, carry in _doublings(ends, discount):
        sums = sums.addcmul(carry, sums.roll(-span, -1))
    return sums


@lru_cache(maxsize=4)  # By identity: a market's batches all share one `ends`.
def _doublings(ends: Tensor, discount: float) -> list[tuple[int, Tensor]]:
    """How much of the sum `span` steps later counts. It is 0 wherever a roll wraps around."""
    doublings, carry, span = [], ~ends * discount, 1
    while span < ends.shape[-1] and discount**span > 1e-9:
        doublings.append((span, carry))
        carry, span = carry * carry.roll(-span, -1), 2 * span
    return doublings


def scan(apply: Callable[[Tensor, Tensor], Tensor], maps: Tensor, start: Tensor) -> Tensor:
    """The state before each step, where `state[t + 1] = apply(maps[t], state[t])`.

    Applying one map to another must compose them. Neighbours are paired off, so the work is
    linear. Steps are the last axis, on which `start` has length 1.
    """
    steps = maps.shape[-1]
    if steps == 1:
        return start
    if steps % 2:
        maps = torch.cat([maps, maps[..., -1:]], -1)
    first, second = maps[..., 0::2].contiguous(), maps[..., 1::2].contiguous()
    even = scan(apply, apply(second, first), start)
    return torch.stack([even, apply(first, even)], -1).flatten(-2)[..., :steps]


def follow(moves: Tensor, start: Tensor) -> Tensor:
    """[agents, 1, steps] The path through `moves[agent, state, step]`, the next state."""
    return scan(lambda move, state: move.gather(1, state), moves, start)


def affine(maps: Tensor, state: Tensor) -> Tensor:
    """`M x + b`, for maps `[M | b]` of shape [agents, n, n + 1, steps]."""
    result = (maps[:, :, :-1, None] * state[:, None]).sum(2)
    result[:, :, -1] += maps[:, :, -1]
    return result


def max_plus(maps: Tensor, state: Tensor) -> Tensor:
    """A matrix product with max for the sum and + for the product: the best path's total."""
    return (maps[:, :, :, None] + state[:, None]).amax(2)
