"""What an agent may do, and what that costs."""

from typing import ClassVar, Literal, Self

from pydantic import Field, model_validator

from rllib_pgsl.settings.base import Section


class MarketSettings(Section):
    FRICTIONS: ClassVar = ("fee_bps", "lag", "borrow_bps", "risk_free")
    """The facts of the world, which no agent gets to choose."""

    lag: int = Field(1, ge=0, le=1000)
    """Bars between a decision and its fill."""
    fee_bps: float = Field(5.0, ge=0, lt=10_000)
    """Cost of each trade, slippage included, in basis points of the size traded."""
    borrow_bps: float = Field(0.0, ge=0)
    """Yearly cost of a short, in basis points of its size."""
    risk_free: float = Field(0.0, gt=-1, lt=1)
    """Yearly rate on cash, as a fraction (0.03 is 3%). All returns are in excess of it."""
    positions: tuple[float, ...] = Field((0.0, 1.0, -1.0), min_length=2, max_length=21)
    """The positions on offer, as fractions of equity."""
    mode: Literal["positions", "orders"] = "positions"
    """With `orders`, action 0 keeps the position where it is."""
    reward: Literal["sharpe", "differential_sharpe", "scaled_return", "log_return"] = "sharpe"
    """What training maximises. Scores are always Sharpe ratios."""
    episode_length: int = Field(2048, ge=2, le=1_000_000)
    """Longest episode, in bars. Longer series are cut into windows."""

    @model_validator(mode="after")
    def _positions_differ(self) -> Self:
        if len(set(self.positions)) < len(self.positions):
            raise ValueError("'positions' lists one size twice.")
        return self

    @property
    def frictions(self) -> tuple[float, ...]:
        """Costlier markets sort later."""
        return tuple(getattr(self, name) for name in self.FRICTIONS)
