"""What an agent sees, what it may do, and what that costs."""

from typing import Annotated, ClassVar, Literal, Self

from pydantic import Field, PositiveInt, model_validator

from rllib_pgsl.settings.base import Listed, Plugin, Section
from rllib_pgsl.settings.data import DataSettings

Horizon = Annotated[int, Field(ge=2)]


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


class FeatureSettings(Section):
    returns: int = Field(10, ge=0, le=1000)
    """How many of the latest returns the agent sees."""
    momentum: Listed[PositiveInt] = ()
    """Horizons, in bars, of trailing log returns."""
    volatility: Listed[Horizon] = ()
    """Horizons of the trailing deviation of returns."""
    macd: bool = False
    """MACD (12, 26) and its gap to the 9-bar signal line, as fractions of the price."""
    rsi: Listed[Horizon] = ()
    """Horizons of Wilder's relative strength index."""
    columns: Listed[str] = ()
    """Columns of the data to use as they are. Each must be known at its row's close."""
    function: Plugin | None = None
    """Your own function from an asset's bars to features, as `file.py:name`."""

    @model_validator(mode="after")
    def _sees_something(self) -> Self:
        if not any(dict(self).values()):
            raise ValueError("the agent has no features. Set 'returns' above 0, or add another.")
        return self


def with_columns(data: DataSettings, *features: FeatureSettings) -> DataSettings:
    """`data`, told to read every column that the features use."""
    wanted = [*data.extra_columns, *(name for group in features for name in group.columns)]
    return data.model_copy(update={"extra_columns": tuple(dict.fromkeys(wanted))})
