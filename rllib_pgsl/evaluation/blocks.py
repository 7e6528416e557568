"""Runs of consecutive dates, which keep volatility clusters whole when dates are resampled."""

import numpy as np

MOST_BLOCKS = 1_000


def block_count(dates: int) -> int:
    """Blocks are about the cube root of the sample long, and longer once there are too many."""
    return min(round(dates ** (2 / 3)), MOST_BLOCKS)


def block_sums(values: np.ndarray, blocks: int) -> np.ndarray:
    """[..., dates] to [..., blocks]. The blocks' lengths differ by at most one date."""
    starts = np.arange(blocks) * values.shape[-1] // blocks
    return np.add.reduceat(values, starts, axis=-1)


def block_moments(returns: np.ndarray, blocks: int) -> np.ndarray:
    """[..., dates] to [3, ..., blocks]: the count, sum and sum of squares in each block."""
    sums = block_sums(returns, blocks)
    counts = np.broadcast_to(block_sums(np.ones(returns.shape[-1]), blocks), sums.shape)
    return np.stack([counts, sums, block_sums(returns**2, blocks)])


def mean_and_precision(moments: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean, and one over the deviation, whose product is the Sharpe ratio for one bar.

    Args:
        moments: [3, ...] Count, sum and sum of squares. Where nothing varies the precision is 0,
            so that the Sharpe ratio is 0, as in the ledger.
    """
    count, total, squares = moments
    mean = total / count
    variance = squares / count - mean**2
    varies = variance > 1e-12 * squares / count
    return mean, np.where(varies, variance, np.inf) ** -0.5


def sharpe_gradient(moments: np.ndarray) -> np.ndarray:
    """[3, ...] How the Sharpe ratio for one bar moves with the count, sum and sum of squares."""
    mean, precision = mean_and_precision(moments)
    ratio = mean * precision
    slopes = [-ratio * (1 + ratio**2) / 2, precision * (1 + ratio**2), -ratio * precision**2 / 2]
    return np.stack(slopes) / moments[0]


def block_sharpes(returns: np.ndarray, blocks: int) -> np.ndarray:
    """[..., dates] to [..., blocks]: values whose mean is the Sharpe ratio for one bar.

    To first order they vary as it does, so a test of means becomes a test of Sharpe ratios.
    """
    moments = block_moments(returns, blocks)
    whole = moments.sum(-1, keepdims=True)
    mean, precision = mean_and_precision(whole)
    return mean * precision + blocks * (sharpe_gradient(whole) * moments).sum(0)
