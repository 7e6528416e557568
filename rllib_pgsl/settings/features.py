"""What an agent sees."""

from typing import Annotated, Self

from pydantic import Field, PositiveInt, model_validator

from rllib_pgsl.settings.base import Listed, Plugin, Section
from rllib_pgsl.settings.data import DataSettings

Horizon = Annotated[int, Field(ge=2)]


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
