"""`format-1/` is a run folder, less its report. Never remake it: every release must open it."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

from rllib_pgsl import InputError, Result
from rllib_pgsl.store.folder import TABLES, RunFolder

PRICES = Path(__file__).with_name("format-1-prices.csv")


@pytest.fixture
def stored(tmp_path):
    return Result(shutil.copytree(Path(__file__).with_name("format-1"), tmp_path / "run"))


def test_its_report_and_tables_open(stored):
    assert stored.summary["test_sharpe"] == pytest.approx(2.61786, abs=1e-5)
    assert "2.62" in stored.report().read_text()
    assert [name for name in TABLES if getattr(stored, name).empty] == ["shuffles"]


def test_it_predicts_what_it_did_when_it_was_made(stored):
    latest = stored.predict(PRICES).iloc[0]
    assert (latest["as_of"], latest["position"]) == ("1991-07-12", -1)
    expected = {"0": 0.17710, "1": 0.16681, "-1": 0.65609}
    assert latest["probabilities"] == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda prices: prices[:100], "must reach 1990-10-0"),
        (lambda prices: prices[::5], "its bars are weekly"),
    ],
)
def test_predict_refuses_data_that_its_agents_cannot_use(stored, change, message):
    with pytest.raises(InputError, match=message):
        stored.predict(change(pd.read_csv(PRICES)))


def test_a_later_format_and_a_damaged_file_get_one_line(stored):
    (stored.path / "agents" / "0.safetensors").write_bytes(b"cut")
    with pytest.raises(InputError, match=r"0\.safetensors: missing or damaged"):
        stored.predict(PRICES)
    (stored.path / "manifest.json").write_text(json.dumps({"format_version": 99}))
    with pytest.raises(InputError, match="Upgrade rllib-pgsl"):
        Result(stored.path)


def test_text_survives_a_table_and_is_never_a_formula(tmp_path):
    names = ["=1+1", "-x", "@a", "'quoted", "NA", "0700", 'a,"b"', "line\nbreak"]
    RunFolder(tmp_path).write_table("assets", pd.DataFrame({"asset": names, "sharpe": -1.5}))
    assert RunFolder(tmp_path).table("assets").to_dict("list") == {
        "asset": names,
        "sharpe": [-1.5] * 8,
    }
    assert not pd.read_csv(tmp_path / "assets.csv")["asset"].str.match("[=+@-]").any()


def test_a_write_that_fails_leaves_the_old_file_whole(tmp_path):
    folder = RunFolder(tmp_path)
    folder.write("file", b"old")
    with pytest.raises(OSError), folder.writing("file") as file:
        file.write(b"half")
        raise OSError
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"old"]
