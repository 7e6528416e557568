"""Two versions of a user's code are never mixed."""

import shutil
import subprocess
import sys

import pandas as pd
import pytest
from torch import nn

from rllib_pgsl import InputError, Result, plugins, predict, run
from rllib_pgsl.settings.candidates import points
from rllib_pgsl.settings.experiment import Settings

SOURCE = """
import numpy as np
SPAN, WEIGHTS = 5, np.array([1.0, 2.0])
class Smooth:
    power = 1
    def __call__(self, prices): return prices.rolling(SPAN).mean() ** self.power
def scaled(values, by=1): return values * by * WEIGHTS[0]
def feature(bars): return scaled(bars["price"] / Smooth()(bars["price"]))
def unused(): return 1
"""


def version_of(path, source):
    path.write_text(source)
    return str(plugins.version(f"{path}:feature"))


@pytest.mark.parametrize(
    ("old", "new", "matters"),
    [
        ("= 5,", "= 6,", True),
        ("1.0, 2.0", "3.0, 2.0", True),
        ("power = 1", "power = 2", True),
        (".mean()", ".max()", True),
        ("by=1", "by=2", True),
        ("values * by", "values / by", True),
        ("import numpy", "# A comment.\n\nimport numpy", False),
        ("return 1", "return 2", False),
    ],
)
def test_a_fingerprint_follows_what_the_function_uses_and_nothing_else(tmp_path, old, new, matters):
    versions = [
        version_of(tmp_path / "mine.py", text) for text in (SOURCE, SOURCE.replace(old, new))
    ]
    assert old in SOURCE and (versions[0] != versions[1]) == matters


def test_a_fingerprint_is_the_same_in_another_process(tmp_path):
    ours = version_of(tmp_path / "mine.py", SOURCE)
    script = "from rllib_pgsl import plugins; print(plugins.version('mine.py:feature'))"
    assert (
        subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True).strip()
        == ours
    )


def test_saving_the_file_during_a_run_changes_nothing(tmp_path):
    with plugins.pinned():
        first = version_of(tmp_path / "mine.py", SOURCE)
        assert version_of(tmp_path / "mine.py", "def feature(bars): ...") == first


def test_a_rerun_and_predict_refuse_changed_code(tmp_path, ray_instance):
    path, scale = tmp_path / "mine.py", tmp_path / "scale.txt"
    source = SOURCE.replace("by * WEIGHTS[0]", f"int(open({str(scale)!r}).read())")
    path.write_text(source)
    scale.write_text("1")
    settings = {"seeds": 1, "updates": 1, "features": {"function": f"{path}:feature"}}
    position = run(settings, out=tmp_path / "run").predict()["position"]

    path.write_text(source + "# Only a comment.")
    assert predict(tmp_path / "run")["position"].equals(position)
    scale.write_text("2")
    with pytest.raises(InputError, match="gives other values"):
        run(settings, out=tmp_path / "run")
    path.write_text(source.replace("= 5,", "= 9,"))
    with pytest.raises(InputError, match="the code that it names changed"):
        run(settings, out=tmp_path / "run")
    with pytest.raises(InputError, match="has changed since the agents were trained"):
        predict(tmp_path / "run")


@pytest.mark.parametrize(
    "source",
    [
        "from helper import ACT\ndef feature(bars): return ACT(bars)",
        "import helper\ndef feature(bars): return getattr(helper, 'ACT')(bars)",
        "def feature(bars):\n    from helper import ACT\n    return ACT(bars)",
    ],
)
def test_an_object_in_another_of_the_users_files_counts(tmp_path, monkeypatch, source):
    monkeypatch.syspath_prepend(tmp_path)
    versions = []
    for number, made in enumerate(["Tanh()", "Tanh()  # A comment.", "Sigmoid()"]):
        (tmp_path / "helper.py").write_text(f"from torch import nn\nACT = nn.{made}")
        versions.append(version_of(tmp_path / f"mine{number}.py", source))
        sys.modules.pop("helper", None)
    assert versions[0] == versions[1] != versions[2]


def closure(captured):
    return lambda inputs, outputs: captured


def in_a_notebook(captured):
    cell = {"__name__": "__main__", "ACT": captured}
    exec("def network(inputs, outputs): return ACT", cell)
    return cell["network"]


@pytest.mark.parametrize("make", [closure, in_a_notebook])
def test_functions_of_one_source_differ_by_what_they_capture(make):
    captured = [nn.Tanh(), nn.Tanh(), nn.ReLU(), nn.LeakyReLU(0.1), nn.LeakyReLU(0.2), 1, 2]
    versions = [plugins.version(plugins.reference(make(each))) for each in captured]
    assert versions[0] == versions[1] and len(set(versions)) == len(captured) - 1


def test_a_sweep_keeps_every_closure():
    captured = [nn.Tanh(), nn.ReLU(), pd.DataFrame([1]), pd.DataFrame([2])]
    with plugins.pinned():
        settings = Settings.read({"grid": {"network": [*map(closure, captured)]}}, "test")
        assert len(points(settings, "test")) == 4


def test_someone_elses_folder_runs_no_code_unless_trusted(tmp_path, ray_instance, monkeypatch):
    path, mark = tmp_path / "theirs.py", tmp_path / "ran"
    path.write_text(f"open({str(mark)!r}, 'w').close()\n{SOURCE}")
    settings = {"seeds": 1, "updates": 1, "features": {"function": f"{path}:feature"}}
    position = run(settings, out=tmp_path / "run").predict()["position"]

    shutil.rmtree(tmp_path / "state")  # As on another user's machine.
    plugins._run_file.cache_clear()
    mark.unlink()
    Result(tmp_path / "run").report()
    with pytest.raises(InputError, match=r"theirs\.py:feature.*--trust-code"):
        predict(tmp_path / "run")
    assert not mark.exists()
    assert predict(tmp_path / "run", trust_code=True)["position"].equals(position)
    assert mark.exists()
