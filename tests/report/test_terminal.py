import re
from types import SimpleNamespace

from rllib_pgsl.store.folder import RunFolder
from rllib_pgsl.terminal.run import show_run


def shown(path, summary, capsys):
    tables = {name: RunFolder(path).table(name) for name in summary["table_rows"]}
    show_run(SimpleNamespace(path=path, summary=summary, **tables))
    return capsys.readouterr().out


def test_a_plain_run_shows_no_steps_and_no_luck(tmp_path, write_run, capsys):
    text = shown(tmp_path, write_run(tmp_path), capsys)
    assert "Verdict: unclear" in text
    assert not re.search("Step|Learning|Luck|benchmark|prior", text)


def test_a_kept_prior_is_shown_with_its_steps_and_its_benchmark(tmp_path, write_run, capsys):
    summary = write_run(tmp_path, name="[bold]x.csv", prior=True, bars=600)
    text = shown(tmp_path, summary, capsys)
    assert text.count("it kept the prior") == 4
    assert re.search(rf"benchmark: \[bold\]x.csv +{summary['benchmark_sharpe']:.2f}", text)
    assert re.search(rf"plus learning +{summary['test_sharpe']:.2f} .* \+0.00 to \+0.00", text)
    assert summary["learning"] in text and "20% of draws have another verdict" in text
    assert "nan" not in text.split()
