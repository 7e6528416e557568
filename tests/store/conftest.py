import shutil
from pathlib import Path

import pytest

from rllib_pgsl import Result


@pytest.fixture(autouse=True)
def private_state(tmp_path, monkeypatch):
    """A run notes its plug-ins in the user's state folder."""
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))


@pytest.fixture
def stored(tmp_path):
    return Result(shutil.copytree(Path(__file__).with_name("format-1"), tmp_path / "run"))
