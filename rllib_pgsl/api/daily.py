"""Daily use of a finished run."""

import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rllib_pgsl import plugins
from rllib_pgsl.errors import StaleDataWarning

if TYPE_CHECKING:
    import pandas as pd

    from rllib_pgsl.store.prediction import Prediction


def predict(
    path: str | Path, data: Any = None, *, trust_code: bool = False, **reading: Any
) -> "pd.DataFrame":
    """The next position for each asset, from the run's own source or from newer `data`.

    The first column is `status`. Old data or an ended asset also gives a `StaleDataWarning`.

    Args:
        trust_code: Run the code that the folder names, even if you have not run it here.
        reading: `data.` settings, for reading the data.
    """
    import pandas as pd

    prediction = predict_with(path, data, reading, trust_code)
    for warning in prediction.warnings:
        warnings.warn(warning, StaleDataWarning, stacklevel=2)
    table = pd.DataFrame.from_dict(prediction.assets, orient="index").rename_axis("asset")
    table.attrs["warnings"] = prediction.warnings
    return table


def predict_with(
    path: str | Path, data: Any, reading: dict[str, Any], trust_code: bool
) -> "Prediction":
    """`predict`, as plain values."""
    from rllib_pgsl.store import prediction
    from rllib_pgsl.store.folder import RunFolder

    with plugins.pinned():
        return prediction.predict(RunFolder(path), data, reading, trust_code)
