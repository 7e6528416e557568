import json
import subprocess
import sys

import pytest

from rllib_pgsl.cli import main
from rllib_pgsl.settings.config_file import load_settings
from tests.markets import asset, walk


@pytest.fixture
def command(monkeypatch, capsys, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))

    def command(*arguments):
        monkeypatch.setattr(sys, "argv", ["rllib-pgsl", *map(str, arguments)])
        with pytest.raises(SystemExit) as stopped:
            main()
        return stopped.value.code, *capsys.readouterr()

    return command


def write_prices(path, prices):
    asset(prices).bars.rename(columns={"price": "Close"}).to_csv(path, index_label="Date")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "--set", "market.fees_bps=1"], "Did you mean 'fee_bps'?"),
        (["run", "--set", "seeds"], "key=value"),
        (["run", "papre"], "Did you mean 'paper'?"),
        (["run", "--data", "missing.csv"], "missing.csv"),
        (["run", "--data", "short.csv"], "too short, at 40 bars"),
        (["run", "--data", "tiny.csv"], "too short, at 3 bars"),
        (["run", "--data", "negative.csv"], "line 302"),
        (["run", "--data", "yahoo:META"], "Yahoo"),
        (["run", "--set", "asset=MSFT"], "no 'MSFT'"),
        (["run", "--out", "short.csv"], "cannot write there"),
        (["run", "compare"], "rllib-pgsl setup-builtins"),
        (["predict", "."], "not a run folder"),
        (["report", "nowhere"], "not a run folder"),
        (["init", "nothing"], "no shipped config"),
    ],
)
def test_bad_input_is_one_line_and_status_2_before_ray_starts(
    command, monkeypatch, arguments, message
):
    def offline(*_, **__):
        raise ConnectionError("no network")

    monkeypatch.setattr("rllib_pgsl.experiment.run.train", None)
    for name in ("get", "cache_get"):
        monkeypatch.setattr(f"yfinance.data.YfData.{name}", offline)
    write_prices("short.csv", walk(40))
    write_prices("tiny.csv", walk(3))
    write_prices("negative.csv", [*walk(300), -37.63, 10])
    status, _, error = command(*arguments)
    assert status == 2 and message in error and error.count("\n") == 1


def test_init_copies_a_config_and_never_overwrites(command):
    assert command("init", "paper")[0] == 0 and command("init", "paper")[0] == 2
    assert load_settings("paper.yaml", {}) == load_settings("paper", {})


def test_data_shows_what_was_read(command):
    write_prices("[red]x.csv", [10, 11, 12])
    facts = json.loads(command("data", "[red]x.csv", "--json")[1])["assets"]["[red]x"]
    assert (facts["rows"], facts["first_date"], facts["last_price"]) == (3, "2020-01-01", 12)
    assert "[red]x" in command("data", "[red]x.csv")[1]


def test_run_predict_and_report(command, ray_instance, tmp_path):
    write_prices("prices.csv", walk(800))
    changes = ["--set", "seeds=2", "--set", "updates=10", "--set", "data.end=2022-06-30"]
    status, shown, _ = command("run", "--data", "prices.csv", *changes)
    assert status == 0 and "Verdict: unclear" in shown
    (folder,) = (tmp_path / "runs").iterdir()
    (folder / "report.html").unlink()
    assert command("report", folder)[0] == 0 and "unclear" in (folder / "report.html").read_text()
    script = [sys.executable, "-X", "importtime", "-m", "rllib_pgsl", "predict", folder, "--json"]
    done = subprocess.run(script, capture_output=True, text=True, check=True, cwd="/")
    assert list(json.loads(done.stdout)) == ["warnings", "assets"]
    assert command("predict", folder)[1].startswith("The data is stale: it ends on 2023-01-24")
    assert json.loads(done.stdout)["assets"]["prices"]["as_of"] == "2023-01-24"  # Past data.end.
    assert " ray\n" not in done.stderr and " torch\n" in done.stderr
