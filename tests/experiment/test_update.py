"""`update` extends a run's test with the agents in force, and never changes its past."""

import errno
import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from rllib_pgsl import IncompleteRunError, InputError, Result, run, update
from rllib_pgsl.data.load import load_assets
from rllib_pgsl.errors import StaleDataWarning
from rllib_pgsl.settings.data import DataSettings
from tests.markets import walk

STORED = Path(__file__).parents[1] / "store"
DATES = pd.bdate_range("2020-01-01", periods=360)
PRICES = pd.DataFrame({name: list(walk(360, seed=i)) for i, name in enumerate("ABC")}, DATES)
PRICES.loc[DATES[[150, 298, 303]], "B"] = np.nan  # Its holidays.
# Of 300 bars, the two folds test decisions 279 to 288 and 289 to 298. The refit starts at 299.
SIZED = {
    "seeds": 2,
    "updates": 4,
    "updates_per_iteration": 2,
    "hidden": [4],
    "method": "exact",
    "prior": "trend:5",
    "choose": "exact",
    "features": {"returns": 2, "ranks": True},
    "market": {"act": "mean", "volatility_target": 0.15, "portfolio_volatility_target": 0.1},
    "split": {"folds": 2, "test_start": str(DATES[279].date())},
}


@pytest.fixture(scope="module")
def first(ray_instance, tmp_path_factory):
    return run(SIZED, data=PRICES[:300], out=tmp_path_factory.mktemp("first"), progress=False)


@pytest.fixture
def made(first, tmp_path):
    return copy_of(first.path, tmp_path)


def copy_of(path, tmp_path, name="run"):
    return Result(shutil.copytree(path, tmp_path / name))


def rows(result):
    return set(result.returns.itertuples(index=False))


def files(folder, pattern="**/*.*"):
    found = (path for path in folder.glob(pattern) if path.is_file() and path.name != ".lock")
    return {path.relative_to(folder): path.read_bytes() for path in found}


def test_updates_record_what_predict_said_and_keep_the_past_across_a_new_fold(made):
    said, trials = {}, files(made.path, "trials/*")
    for bars, folds in ((301, 3), (304, 3), (309, 3), (310, 4), (311, 4), (313, 4)):
        before, made = rows(made), update(made, PRICES[:bars], progress=False)
        assert before < rows(made) and len(made.summary["periods"]) == folds
        said[bars - 1] = made.predict()
    assert trials.items() < files(made.path, "trials/*").items()
    # Ten bars after the refit's start, on bar 309.
    assert made.manifest["folds"][3]["test_start"] == str(DATES[309].date())
    assert [period["retrained"] for period in made.summary["periods"]] == [False, False, True, True]
    decided = made.decisions.set_index(["date", "asset"])["position"]
    for bar in (300, 303, 308, 309, 310):
        for name, row in said[bar].iterrows():
            assert row["position"] == pytest.approx(decided[row["as_of"], name], abs=1e-6)

    live, portfolio = made.summary["live"], made.portfolio.set_index("date")[DATES[300] :]
    assert (live["since"], live["bars"]) == (str(DATES[299].date()), 13)
    assert live["return"] == pytest.approx((1 + portfolio["agent"]).prod() - 1)
    assert "had passed when the run was made" in live["sentence"]
    assert "Live record" in (made.path / "report.html").read_text()
    with pytest.raises(InputError, match="it has been updated"):
        run(SIZED, data=PRICES[:300], out=made.path)


def test_predict_gives_the_backtests_weights_under_sizing(first):
    decided = first.decisions.pivot(index="date", columns="asset", values="position")
    table = first.predict(PRICES[:297])
    today, yesterday = (decided.loc[DATES[bar]].to_numpy() for bar in (296, 295))
    assert table["weight"].to_numpy() == pytest.approx(today / 3, abs=1e-6)
    assert table["previous_weight"].to_numpy() == pytest.approx(yesterday / 3, abs=1e-6)
    assert table["trade"].to_numpy() == pytest.approx((today - yesterday) / 3, abs=1e-6)
    assert first.predict(PRICES[:299]).loc["B", "trade"] == 0  # It is shut.


def test_predict_says_when_positions_depend_on_assets_that_differ(first):
    with pytest.raises(InputError, match=r"features.ranks.*lacks B, C"):
        first.predict(PRICES, assets=["A"])
    with pytest.warns(UserWarning, match="the data adds D"):
        first.predict(PRICES.assign(D=list(walk(360, seed=9))))


def test_rescaled_or_recent_bars_give_what_the_whole_history_gives(first, made, tmp_path):
    whole = update(copy_of(first.path, tmp_path, "whole"), PRICES[:305])
    rescaled = update(made, (PRICES[290:305] * [0.98, 1, 0.5]).round(4))
    assert rows(first) < rows(rescaled)
    pd.testing.assert_frame_equal(rescaled.returns, whole.returns, atol=1e-3)


def test_a_refusal_and_no_new_bars_change_no_file(made):
    before, revised = files(made.path), PRICES[:305].copy()
    revised.loc[DATES[40], "C"] *= 1.001
    with pytest.raises(InputError, match=f"C: the return on {DATES[40].date()} was"):
        update(made, revised)
    with pytest.raises(InputError, match="Give the newer data"):
        update(made)
    with pytest.raises(InputError, match="none of the run's assets"):
        update(made, PRICES.add_prefix("X"))
    with pytest.warns(StaleDataWarning, match="No new bars"):
        update(made, PRICES, end=str(DATES[299].date()))
    assert files(made.path) == before


def test_assets_list_end_and_come_late(made):
    prices = PRICES[:308].assign(NEW=PRICES["A"][301:] * 2 + 7, OLD=PRICES["B"] + 5)
    with pytest.warns(UserWarning) as caught:
        early = update(made, prices.drop(columns="C"))
    listed, left_out, absent = (str(each.message) for each in caught)
    assert (listed[-4:], left_out[-4:], absent[-2:]) == ("NEW.", "OLD.", "C.")
    assert set(early.returns["asset"]) == {"A", "B", "C", "NEW"}
    before = rows(early)
    with pytest.warns(UserWarning) as caught:
        late = update(made, prices.drop(columns="OLD"))
    assert "came late" in str(caught[0].message) and "record is kept" in str(caught[1].message)
    assert before < rows(late)


def test_a_kill_at_any_rename_leaves_the_old_results_or_the_new(first, tmp_path, monkeypatch):
    """Every file appears by a rename, so a copy at each one is all that a kill could leave."""
    made, rename, copies = copy_of(first.path, tmp_path), Path.replace, []

    def copying(path, target):
        if tmp_path in path.parents:
            copies.append(shutil.copytree(made.path, tmp_path / str(len(copies))))
        return rename(path, target)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", copying)
        new = rows(update(made, PRICES[:305]))
    old, is_new = rows(first), []
    for result in map(Result, copies):
        is_new.append("live" in result.summary)
        assert rows(result) == (new if is_new[-1] else old)
        assert len(result.portfolio) == result.summary["test_bars"]
        assert ("live_since" in result.manifest) == is_new[-1]
    assert is_new == sorted(is_new)
    for copy in (copies[is_new.index(True) - 1], copies[is_new.index(True) + 3]):
        assert rows(update(copy, PRICES[:305])) == new
        assert files(copy).keys() == files(made.path).keys()


def test_trials_of_a_failed_update_are_kept_only_for_the_same_bars(made, tmp_path, monkeypatch):
    def full(*_, **__):
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch, pytest.raises(IncompleteRunError, match="No space"):
        patch.setattr("rllib_pgsl.experiment.update.conclude", full)
        update(made, PRICES[:312], progress=False)
    trials, other = files(made.path, "trials/*fold3*"), copy_of(made.path, tmp_path, "other")
    assert trials and "live" not in other.summary

    monkeypatch.setattr("rllib_pgsl.rllib.runtime.ray_session", full)
    assert len(update(made, PRICES[:312]).summary["periods"]) == 4
    assert files(made.path, "trials/*fold3*") == trials
    with pytest.raises(IncompleteRunError):  # It goes to train again.
        update(other, PRICES[:311], progress=False)
    assert not files(other.path, "trials/*fold3*")


def test_it_restores_deleted_files(made):
    before = rows(update(made, PRICES[:303]))
    for name in ("returns.csv", "agents/1.safetensors"):
        (made.path / name).unlink()
    assert rows(update(made, PRICES[:303])) == before


def longer_history(bars):
    prices = pd.read_csv(STORED / "format-1-prices.csv", index_col=0, parse_dates=True).iloc[:, 0]
    later = np.array(walk(bars + 1))
    dates = pd.bdate_range(prices.index[-1], periods=bars + 1)
    return pd.concat([prices, pd.Series(later / later[0] * prices.iloc[-1], dates)[1:]]).rename(
        "Close"
    )


def test_a_released_folder_updates_without_its_source(tmp_path):
    stored, prices = copy_of(STORED / "format-1", tmp_path), (longer_history(30) * 0.97).round(2)
    stored.manifest["data"]["reading"]["source"] = str(tmp_path / "gone.csv")
    (stored.path / "manifest.json").write_text(json.dumps(stored.manifest))
    before = stored.returns
    with pytest.raises(InputError, match="the return on 1991-03-01"):
        update(stored, prices.mask(prices.index == "1991-03-01", prices * 1.01))
    with pytest.raises(InputError, match="needs the run's whole history"):
        update(stored, prices[-50:])
    with pytest.warns(UserWarning, match="could not be checked"):
        result = update(stored, prices)
    assert result.returns["position"][:198].tolist() == before["position"].tolist()
    assert len(result.returns) == 228 and result.summary["live"]["sharpe"] is not None
    for old, new in zip(stored.summary["periods"], result.summary["periods"], strict=True):
        assert all(old[key] == new[key] for key in ("valid_start", "test_start", "chosen"))


def test_a_released_search_updates_and_then_imports_no_ray(tmp_path):
    stored = copy_of(STORED / "format-1-optuna", tmp_path)
    source, _, bars = stored.manifest["data"]["source"].rpartition("=")
    (asset,) = load_assets(f"{source}={bars}", DataSettings())
    dates = pd.bdate_range(asset.bars.index[-1], periods=4)
    recent = pd.Series(asset.bars["price"].iloc[-1] * np.array([1, 1.01, 0.99, 1.02]), dates)
    before, trials = rows(stored), stored.trials["setting"].tolist()
    update(stored, recent[:2].rename("Close"))
    recent.rename("Close").to_csv(tmp_path / "new.csv", index_label="Date")
    command = [sys.executable, "-X", "importtime", "-m", "rllib_pgsl", "update", stored.path]
    done = subprocess.run(
        [*command, "--data", tmp_path / "new.csv"], capture_output=True, text=True, check=True
    )
    assert done.stdout.startswith("Took in 2 bars") and "Live record" in done.stdout
    assert " ray\n" not in done.stderr and " torch\n" in done.stderr
    result = Result(stored.path)
    assert before < rows(result) and result.trials["setting"].tolist() == trials
    assert result.predict()["as_of"].tolist() == [str(dates[-1].date())]  # From new.csv.


@pytest.mark.parametrize(
    "change",
    [
        {"labels": "CODE"},
        {"grid": {"features.function": ["CODE"]}},
        {"variants": {"mine": {"grid": {"network": ["CODE"]}}}},
        {"search": {"space": {"network": {"choice": ["CODE"]}}}},
    ],
)
def test_code_that_a_folder_names_runs_only_once_trusted(tmp_path, change):
    stored, code = copy_of(STORED / "format-1", tmp_path), tmp_path / "theirs.py"
    code.write_text(f"open({str(tmp_path / 'ran')!r}, 'w').close()")
    stored.manifest["settings"] |= change
    manifest = json.dumps(stored.manifest).replace("CODE", f"{code}:thing")
    (stored.path / "manifest.json").write_text(manifest)
    with pytest.raises(InputError, match=r"theirs.py:thing.*--trust-code"):
        update(stored, longer_history(3))
    assert not (tmp_path / "ran").exists()
