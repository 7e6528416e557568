"""What an agent sees."""

from collections.abc import Set
from typing import Annotated, Any, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    PlainSerializer,
    PositiveInt,
    model_validator,
)

from rllib_pgsl.errors import InputError
from rllib_pgsl.settings.base import Listed, Plugin, Section
from rllib_pgsl.settings.data import DataSettings

OPTIONAL = "?"
"""Ends the name of a column that is used only if the data has it."""


def _short_and_long(given: Any) -> Any:
    if not isinstance(given, list | tuple) or len(given) != 2:
        raise ValueError("give a list of pairs, such as [[8, 24], [16, 48]].")
    return given


def _ascending(pair: tuple[int, int]) -> tuple[int, int]:
    if pair[0] >= pair[1]:
        raise ValueError(f"write {list(pair)} as [short, long], such as [8, 24].")
    return pair


def _by_column(given: Any) -> Any:
    """A mapping as sorted pairs, which can be hashed."""
    if given is None or isinstance(given, dict):
        return sorted((given or {}).items(), key=lambda pair: str(pair[0]))
    if not isinstance(given, list | tuple) or any(isinstance(each, str) for each in given):
        raise ValueError("give each column its horizons, such as {carry: [20, 120]}.")
    return given


Horizon = Annotated[int, Field(ge=2)]
Pair = Annotated[
    tuple[PositiveInt, PositiveInt], BeforeValidator(_short_and_long), AfterValidator(_ascending)
]
HorizonsByColumn = Annotated[
    tuple[tuple[str, Annotated[Listed[PositiveInt], Field(min_length=1)]], ...],
    BeforeValidator(_by_column),
    PlainSerializer(lambda pairs: {name: list(horizons) for name, horizons in pairs}),
]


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
    scaled_returns: Listed[PositiveInt] = ()
    """Horizons of trailing log returns, each over its own volatility."""
    scaled_macd: Listed[Pair] = ()
    """Short and long time scales of Baz's normalised MACD, such as `[[8, 24], [16, 48]]`."""
    columns: Listed[str] = ()
    """Columns to use as they are, each known at its row's close. `"name?"` is used if present."""
    scaled_columns: HorizonsByColumn = ()
    """Columns over yearly volatility, averaged over so many bars, such as `{carry: [20, 120]}`."""
    group: bool | None = None
    """Whether the agent sees the asset's group. By default, if `data.asset_table` gives groups."""
    ranks: bool = False
    """Add each feature's centred rank across the assets on that date."""
    group_means: bool = False
    """Add each feature's mean over the asset's group, or over all assets if there are no groups."""
    function: Plugin | None = None
    """Your own function from an asset's bars to features, as `file.py:name`."""
    panel_function: Plugin | None = None
    """Your own function from all assets' bars to features, as `file.py:name`."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self._is_empty:
            raise ValueError("the agent has no features. Set 'returns' above 0, or add another.")
        scaled = [name.removesuffix(OPTIONAL) for name, _ in self.scaled_columns]
        if len(set(scaled)) < len(scaled):
            raise ValueError("'scaled_columns' names a column twice. Give it one list of horizons.")
        return self

    @property
    def _is_empty(self) -> bool:
        return not any(value for name, value in self if name not in ("ranks", "group_means"))

    @property
    def _marked_columns(self) -> tuple[str, ...]:
        return (*self.columns, *dict(self.scaled_columns))

    @property
    def code(self) -> tuple[str, ...]:
        """The user's code that these settings name."""
        return tuple(filter(None, (self.function, self.panel_function)))

    @property
    def data_columns(self) -> tuple[str, ...]:
        """The columns that these settings name, optional ones too. `code` may read any other."""
        return tuple(dict.fromkeys(name.removesuffix(OPTIONAL) for name in self._marked_columns))

    def given(self, available: Set[str]) -> Self:
        """These settings with each optional column unmarked if it is available, else dropped."""
        kept = {
            name: name.removesuffix(OPTIONAL)
            for name in self._marked_columns
            if not name.endswith(OPTIONAL) or name.removesuffix(OPTIONAL) in available
        }
        columns = tuple(kept[name] for name in self.columns if name in kept)
        scaled = sorted((kept[name], each) for name, each in self.scaled_columns if name in kept)
        settled = self.model_copy(update={"columns": columns, "scaled_columns": tuple(scaled)})
        if settled._is_empty:
            raise InputError(
                f"features: the data has none of {', '.join(self.data_columns)}, so the agent has "
                "no features. Give one in data.join or data.extra_columns, or add another feature."
            )
        return settled


def with_columns(data: DataSettings, *features: FeatureSettings) -> DataSettings:
    """`data`, told to read every column that the features need from the price file."""
    named = (name for each in features for name in each._marked_columns)
    needed = [name for name in named if not name.endswith(OPTIONAL) and name not in data.join]
    wanted = [*data.extra_columns, *needed]
    return data.model_copy(update={"extra_columns": tuple(dict.fromkeys(wanted))})
