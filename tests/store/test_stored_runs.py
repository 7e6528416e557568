"""`format-1*/` are run folders of 0.1.0, less their reports. Never remake them."""

import errno
import json
import shutil
import sys
from pathlib import Path

import pandas as pd
import pytest
import yaml

from rllib_pgsl import InputError, Result, run
from rllib_pgsl.settings import candidates
from rllib_pgsl.settings.experiment import Settings
from rllib_pgsl.settings.market import MarketSettings
from rllib_pgsl.store.folder import OPTIONAL_TABLES, TABLES, RunFolder

PRICES = Path(__file__).with_name("format-1-prices.csv")


@pytest.fixture
def code(tmp_path, monkeypatch):
    if sys.implementation.cache_tag != "cpython-311":
        pytest.skip("the folder's ids hold a hash of Python 3.11's bytecode")
    monkeypatch.syspath_prepend(tmp_path)
    yield Path(shutil.copy(Path(__file__).with_name("format_1_code.py"), tmp_path))
    sys.modules.pop("format_1_code", None)


def copied(name, tmp_path):
    return Result(shutil.copytree(Path(__file__).with_name(name), tmp_path / "run"))


def rerun(stored, **changes):
    settings = yaml.safe_load((stored.path / "resolved.yaml").read_text())
    return run(settings, out=stored.path, **changes)


def files(folder, pattern="**/*.*"):
    return {path: path.read_bytes() for path in folder.glob(pattern) if path.name != ".lock"}


def test_its_report_and_tables_open(stored):
    assert stored.summary["test_sharpe"] == pytest.approx(2.61786, abs=1e-5)
    assert "2.62" in stored.report().read_text()
    empty = [name for name in TABLES if getattr(stored, name).empty]
    assert empty == ["shuffles", *OPTIONAL_TABLES]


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


def test_ids_are_the_released_ones_and_a_new_setting_counts_only_when_changed(stored, monkeypatch):
    class LaterMarket(MarketSettings):
        spread: float = 0.0

    class Later(Settings):
        dropout: float = 0.0
        market: LaterMarket = LaterMarket()

    def ids(schema, **changes):
        monkeypatch.setattr(candidates, "Settings", schema)
        settings = schema.read(stored.manifest["settings"] | changes, "test")
        return {point.id for point in candidates.points(settings, "test")}

    released = {"fc42145dd565067a", "fbd00356a2ec4c90"}
    assert ids(Settings) == released
    monkeypatch.setattr(candidates, "_LEARNED_FROM", candidates._LEARNED_FROM | {"dropout"})
    assert ids(Later) == ids(Later, dropout=0.0) == released
    assert len(released | ids(Later, dropout=0.1) | ids(Later, market={"spread": 1})) == 6


@pytest.mark.parametrize("name", ["format-1", "format-1-random", "format-1-optuna"])
def test_it_resumes_with_nothing_to_train(name, tmp_path, monkeypatch):
    monkeypatch.setattr("rllib_pgsl.rllib.runtime.ray_session", None)
    stored = copied(name, tmp_path)
    trials, position = stored.trials, stored.predict()["position"]
    assert stored.report().exists()
    for _ in range(2):  # The second finds the manifest that the first wrote.
        again = rerun(stored)
        pd.testing.assert_frame_equal(again.trials[trials.columns], trials, atol=1e-5)
        assert again.predict()["position"].equals(position)


def test_asha_goes_on_from_the_stored_trials(tmp_path, ray_instance):
    stored = copied("format-1-optuna", tmp_path)
    assert set(stored.trials["status"]) == {"ok", "pruned"}
    before = files(stored.path, "trials/*.safetensors")
    assert len(rerun(stored, search={"trials": 10}).trials) == 10
    assert before.items() < files(stored.path, "trials/*").items()


def test_a_folder_from_before_a_split_setting_resumes_at_its_default(stored):
    del stored.manifest["fixed"]["split.window"], stored.manifest["settings"]["split"]["window"]
    RunFolder(stored.path).write_json("manifest.json", stored.manifest)
    with pytest.raises(InputError, match="window was expanding, not rolling"):
        rerun(stored, split={"window": "rolling"})
    assert rerun(stored).summary["test_sharpe"] == pytest.approx(2.61786, abs=1e-5)


def test_its_code_runs_only_once_trusted_and_is_then_held_to_its_source(code, tmp_path):
    stored = copied("format-1-code", tmp_path)
    stored.report()
    with pytest.raises(InputError, match=r"format_1_code:trend.*--trust-code"):
        stored.predict()
    assert "format_1_code" not in sys.modules
    chances = stored.predict(trust_code=True).iloc[0]["probabilities"]
    assert chances == pytest.approx({"0": 0.26474, "1": 0.45619, "-1": 0.27906}, abs=1e-4)

    with pytest.raises(InputError, match="did not record the objects or imports used by small"):
        rerun(stored)
    before = files(stored.path, "trials/*.safetensors")
    rerun(stored, trust_code=True)
    assert rerun(stored).predict().iloc[0]["probabilities"] == pytest.approx(chances)
    assert files(stored.path, "trials/*.safetensors") == before

    code.write_text(code.read_text().replace("Tanh", "Sigmoid"))
    del sys.modules["format_1_code"]
    with pytest.raises(InputError, match="the code that it names changed"):
        rerun(stored, trust_code=True)
    with pytest.raises(InputError, match="has changed since"):
        stored.predict()


def test_a_change_that_its_old_fingerprint_can_see_is_refused(code, tmp_path):
    stored = copied("format-1-code", tmp_path)
    code.write_text(code.read_text().replace("SPAN = 5", "SPAN = 6"))
    with pytest.raises(InputError, match="the code that it names changed"):
        rerun(stored, trust_code=True)
    with pytest.raises(InputError, match="has changed since"):
        stored.predict(trust_code=True)


@pytest.mark.parametrize("counted", [False, True], ids=["released", "rerun"])
def test_a_table_cut_short_is_refused_and_the_page_is_kept(stored, counted):
    stored = rerun(stored) if counted else stored
    page = stored.report().read_bytes()
    for name in sorted(set(TABLES) - {"shuffles", *OPTIONAL_TABLES}):
        path = stored.path / f"{name}.csv"
        whole = path.read_bytes()
        lines = whole.splitlines(keepends=True)
        for cut in (b"", lines[0], whole[:-3], b"".join(lines[:-1])):
            path.write_bytes(cut)
            with pytest.raises(InputError, match=rf"{name}\.csv: missing or damaged"):
                getattr(stored, name)
            with pytest.raises(InputError, match="missing or damaged"):
                stored.report()
        path.write_bytes(whole)
    assert (stored.path / "report.html").read_bytes() == page


def test_a_read_only_folder_gets_one_line(stored, monkeypatch):
    def refuse(*_):  # Permissions do not hold back root.
        raise PermissionError(errno.EACCES, "Permission denied")

    monkeypatch.setattr(RunFolder, "write", refuse)
    with pytest.raises(InputError, match="cannot write there: Permission denied"):
        stored.report()


@pytest.mark.parametrize("text", ["[]", '{"name": "app"}', '{"format_version": 1}', "{"])
def test_another_programs_manifest_is_no_run_folder(tmp_path, text):
    (tmp_path / "manifest.json").write_text(text)
    for attempt in (lambda: Result(tmp_path), lambda: run({}, out=tmp_path)):
        with pytest.raises(InputError, match="not a run folder"):
            attempt()
    assert (tmp_path / "manifest.json").read_text() == text


def test_a_damaged_manifest_loses_no_trial(stored, monkeypatch):
    monkeypatch.setattr("rllib_pgsl.rllib.runtime.ray_session", None)
    stored.report()
    (stored.path / "manifest.json").write_text('{"format_v')
    with pytest.raises(InputError, match="Keep the folder"):
        rerun(stored, data="synthetic:planted?bars=401")
    rerun(stored)  # From its settings and its report, since 0.1.0 kept no spare.
    for name in ("manifest.json", "report.html"):
        (stored.path / name).unlink()
    assert rerun(stored).summary["test_sharpe"] == pytest.approx(2.61786, abs=1e-5)
    assert (stored.path / "manifest.json").exists()


def test_a_rerun_finds_a_damaged_trial_before_it_changes_anything(stored):
    trial = next(stored.path.glob("trials/*"))
    trial.write_bytes(trial.read_bytes()[:-8])
    before = files(stored.path)
    with pytest.raises(InputError, match=f"{trial.name}: missing or damaged"):
        rerun(stored)
    assert files(stored.path) == before
