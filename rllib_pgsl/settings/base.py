"""What every group of settings shares: it is frozen, finite, and refuses unknown names."""

from typing import Any

from pydantic import BaseModel, ConfigDict, model_validator

from rllib_pgsl.errors import did_you_mean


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
            for name, value in given.items():
                if name not in cls.model_fields:
                    hint = did_you_mean(str(name), cls.model_fields)
                    raise ValueError(f"unknown setting '{name}'. {hint}")
                # pydantic would read `seeds: yes` as 1.
                if isinstance(value, bool) and "bool" not in str(cls.model_fields[name].annotation):
                    raise ValueError(f"'{name}' is not a yes-or-no setting.")
        return given
