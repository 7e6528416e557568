"""How a prior is written: one rule, a list of them, or a mapping from rules to weights."""

import re
from collections.abc import Iterable
from typing import Annotated, Any, NamedTuple

from pydantic import BeforeValidator

from rllib_pgsl import plugins
from rllib_pgsl.errors import InputError
from rllib_pgsl.settings.data import DataSettings, unused_joins
from rllib_pgsl.settings.features import OPTIONAL, FeatureSettings, with_columns

_NAMED = re.compile(r"(hold|cash)|trend(?::([1-9]\d*))?|sign:(.+?)(?::([1-9]\d*))?")


class Rule(NamedTuple):
    kind: str
    """`hold`, `cash`, `trend`, `sign` or `function`."""
    name: str = ""
    """The column, or the user's code."""
    bars: int = 0

    @classmethod
    def parse(cls, text: str) -> "Rule":
        if not (match := _NAMED.fullmatch(text)):
            return cls("function", text)
        return cls(text.partition(":")[0], match[3] or "", int(match[2] or match[4] or 0))


def _spelt(rule: Any) -> str:
    if isinstance(rule, str) and _NAMED.fullmatch(rule):
        return rule
    if callable(rule) or (isinstance(rule, str) and re.fullmatch(r"(?!trend:).+:\D.*", rule)):
        return plugins.reference(rule)
    raise ValueError(
        f"unknown rule {rule!r}. Write hold, cash, trend, trend:BARS, sign:COLUMN, "
        "sign:COLUMN:BARS or file.py:name."
    )


def _weighted(given: Any) -> Any:
    listed = given.items() if isinstance(given, dict) else given or ()
    rules = (
        [given] if given and (isinstance(given, str | int | float) or callable(given)) else listed
    )
    pairs = [each if isinstance(each, list | tuple) else (each, 1) for each in rules]
    if any(len(each) != 2 or not float(each[1]) for each in pairs):
        raise ValueError("give each rule a weight other than 0, as in {trend: 2, hold: 1}.")
    return [(_spelt(rule), weight) for rule, weight in pairs]


Prior = Annotated[tuple[tuple[str, float], ...], BeforeValidator(_weighted)]


def named_by(prior: Prior, kind: str) -> list[str]:
    """The columns of its `sign` rules, or the code of its `function` rules."""
    return [rule.name for text, _ in prior if (rule := Rule.parse(text)).kind == kind]


def available(prior: Prior, data: DataSettings) -> Prior:
    """The prior with each optional column unmarked if the data has it, and else left out."""
    rules = []
    for text, weight in prior:
        name = Rule.parse(text).name
        if not name.endswith(OPTIONAL) or name.removesuffix(OPTIONAL) in {
            *data.join,
            *data.extra_columns,
        }:
            rules.append((text.replace(name, name.removesuffix(OPTIONAL)), weight))
    if prior and not rules:
        raise InputError("prior: the data has none of its columns. Give one, or add another rule.")
    return tuple(rules)


def reading_for(
    data: DataSettings, features: Iterable[FeatureSettings], prior: Prior
) -> DataSettings:
    """`data`, told to read every column that the features or the prior use."""
    readers = sorted(features, key=lambda each: each.data_columns)
    if signs := named_by(prior, "sign"):
        readers.append(FeatureSettings(columns=tuple(signs)))
    has_code = any(each.code for each in readers) or named_by(prior, "function")
    used = {name for each in readers for name in each.data_columns}
    if not has_code and (unused := unused_joins(data, used)):
        raise InputError(
            f"data.join.{unused[0]}: nothing reads it. Name it in features.columns, "
            "features.scaled_columns or prior, or remove it."
        )
    return with_columns(data, *readers)
