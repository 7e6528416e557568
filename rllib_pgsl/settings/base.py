"""What every group of settings shares: it is frozen, finite, and refuses unknown names."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self, TypeVar, get_args, get_origin

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError, model_validator

from rllib_pgsl import plugins
from rllib_pgsl.errors import InputError, did_you_mean

Item = TypeVar("Item")
Listed = Annotated[
    tuple[Item, ...],
    BeforeValidator(lambda given: (given,) if isinstance(given, str | int | float) else given),
]
"""A list, where a lone value stands for a list of one."""
Plugin = Annotated[str, BeforeValidator(plugins.reference)]


class Section(BaseModel):
    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True
    )

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_names(cls, given: Any) -> Any:
        if given is None:  # A YAML heading with nothing under it.
            return {}
        if isinstance(given, dict):
            given = dict(given)
            for name, value in given.items():
                if name not in cls.model_fields:
                    raise ValueError(f"unknown setting '{name}'. {cls._hint(str(name))}")
                # pydantic would read `seeds: yes` as 1.
                if isinstance(value, bool) and "bool" not in str(cls.model_fields[name].annotation):
                    raise ValueError(f"'{name}' is not a yes-or-no setting.")
                # SGD and A2C are written so. The interval 1M could mean a month, so it is left.
                kind = cls.model_fields[name].annotation
                if get_origin(kind) is Literal and isinstance(value, str) and value[:1].isalpha():
                    given[name] = {c.lower(): c for c in get_args(kind)}.get(value.lower(), value)
        return given

    @classmethod
    def _hint(cls, name: str) -> str:
        for group, field in cls.model_fields.items():
            if name in getattr(field.annotation, "model_fields", ()):
                return f"Did you mean '{group}.{name}'?"
        return did_you_mean(name, cls.model_fields)

    @classmethod
    def read(cls, given: Mapping[str, Any] | None, where: str) -> Self:
        """Validate, with the first fault as one line that starts with `where`."""
        try:
            return cls.model_validate(given)
        except ValidationError as error:
            raise InputError(_one_line(error.errors()[0], where)) from None


def _one_line(fault: Mapping[str, Any], where: str) -> str:
    # pydantic puts the names of a union's members, such as "literal[...]", in the path.
    names = [str(part) for part in fault["loc"] if str(part).replace(".", "_").isidentifier()]
    path = ".".join(name for name in names if name not in ("float", "int", "str"))
    place = f"{where}, {path}" if path else where
    if fault["type"] == "value_error":
        return f"{place}: {fault['ctx']['error']}"
    if fault["type"] in ("model_type", "dict_type"):
        return f"{place}: expected a group of `name: value` settings, not {fault['input']!r}."
    if fault["type"] in ("float_type", "literal_error") and isinstance(fault["input"], list):
        return f"{place}: expected one value. To try several, set grid.{path}."
    rule = fault["msg"].replace("Input should", "should").replace("valid tuple", "list")
    return f"{place}: {rule[0].lower()}{rule[1:]}, not {fault['input']!r}."
