"""From a source to clean assets."""

from importlib.util import find_spec
from pathlib import Path

import pandas as pd

from rllib_pgsl.data.asset import Asset
from rllib_pgsl.data.synthetic import generate
from rllib_pgsl.settings.data import DataSettings


def load_assets(
    source: str | Path | pd.DataFrame | pd.Series,
    settings: DataSettings,
    *,
    fresh: bool = False,
    inspect: bool = False,
) -> list[Asset]:
    scheme, _, rest = str(source).partition(":")
    if scheme == "synthetic":
        frames = generate(rest)
    else:
        path = Path(str(source))
        if scheme == "sample":
            path = Path(find_spec("arch").origin).parent / "data" / rest / f"{rest}.csv.gz"  # type: ignore
        frame = pd.read_csv(path, index_col=0, parse_dates=True).sort_index()
        frames = {path.name.split(".")[0]: frame.rename(columns={"Adj Close": "price"})}
    columns = ["price", *settings.extra_columns]
    return [
        Asset(name, frame.loc[settings.start : settings.end, columns].astype(float), 252.0)
        for name, frame in frames.items()
    ]
