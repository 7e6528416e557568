import pandas as pd

from rllib_pgsl.data.load import load_assets
from rllib_pgsl.settings.data import DataSettings

SMALL = {
    "seeds": 2,
    "updates": 20,
    "updates_per_iteration": 5,
    "hidden": [8],
    "market": {"fee_bps": 10, "borrow_bps": 100},
    "split": {"folds": 3},
    "grid": {"lr": [0.003, 0.03]},
}


def planted(bars=1500):
    assets = load_assets(f"synthetic:planted?bars={bars}&assets=2", DataSettings())
    early, late = (asset.bars["price"] for asset in assets)
    return pd.DataFrame({"=EARLY": early, "0700": late.iloc[bars * 3 // 5 :]})


def untimed(table):
    return table.drop(columns="seconds", errors="ignore")
