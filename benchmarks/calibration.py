"""How often the verdict is wrong. Run `python -m benchmarks.calibration`.

Each market goes through the whole procedure: folds, training, early stopping, the choice of
setting, and the verdict. All share one Ray and one Tune run. Exits with 1 if a check fails.
"""

import sys
import tempfile
from collections import Counter
from pathlib import Path

import torch

from benchmarks.peers.results import table
from rllib_pgsl.evaluation.assess import assess
from rllib_pgsl.experiment.backtest import backtest
from rllib_pgsl.experiment.choosing import choose
from rllib_pgsl.experiment.plan import make_tracks
from rllib_pgsl.experiment.study import Study
from rllib_pgsl.experiment.training import train
from rllib_pgsl.settings.config_file import load_settings
from rllib_pgsl.store.folder import RunFolder
from rllib_pgsl.store.trials import TrialStore

SETTINGS = {
    "split": {"folds": 3, "refit": False},
    "seeds": 2,
    "updates": 40,
    "grid": {"method": ["reinforce", "supervised"], "lr": [0.003, 0.03]},
}
MARKETS = {  # How many, the source, and the fee.
    "no edge": (200, "synthetic:noise?bars=2500", 0),
    "planted": (50, "synthetic:planted?bars=5000", 5),
}
CHOOSERS = {"validation": lambda each: each.valid, "test (leaky)": lambda each: each.tested()[1]}
CHECKS = {  # The least and most `beats`.
    ("no edge", "validation"): (0, 10),
    ("no edge", "test (leaky)"): (11, 200),
    ("planted", "validation"): (45, 50),
}


def tracks_for(folder, source, fee_bps):
    folder.mkdir()
    study = Study(*load_settings(SETTINGS, {"data.source": source, "market.fee_bps": fee_bps}))
    return make_tracks(study, TrialStore(RunFolder(folder)))


def verdict(tracks, merit):
    study, outcome = tracks[0].study, choose(tracks, merit)
    return assess(backtest(study, outcome, outcome.agents(study))).summary["verdict"]


def main(scratch):
    runs = {
        kind: [tracks_for(scratch / f"{kind}{n}", f"{source}&seed={n}", fee) for n in range(count)]
        for kind, (count, source, fee) in MARKETS.items()
    }
    train([track for markets in runs.values() for tracks in markets for track in tracks])
    rows = []
    for (kind, chooser), (least, most) in CHECKS.items():
        counts = Counter(verdict(tracks, CHOOSERS[chooser]) for tracks in runs[kind])
        shown = [str(counts[name]) for name in ("beats", "unclear", "loses")]
        result = "met" if least <= counts["beats"] <= most else "NOT MET"
        rows.append((kind, chooser, *shown, f"{least} to {most}", result))
    print(table(("Markets", "Chosen on", "beats", "unclear", "loses", "Expected beats", ""), rows))
    return any(row[-1] != "met" for row in rows)


if __name__ == "__main__":
    torch.set_num_threads(1)
    with tempfile.TemporaryDirectory() as name:
        sys.exit(main(Path(name)))
