import shutil
from pathlib import Path

import pytest

from rllib_pgsl import Result


@pytest.fixture
def stored(tmp_path):
    return Result(shutil.copytree(Path(__file__).with_name("format-1"), tmp_path / "run"))
