from pathlib import Path

import pytest
import torch
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("seeded")
torch.set_num_threads(1)  # As in a trial.


@pytest.fixture(autouse=True)
def private_state(tmp_path, monkeypatch):
    """A run notes its plug-ins in the user's state folder."""
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))


@pytest.fixture(scope="session")
def real_prices():
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("real prices are not redistributable, and ../shared/data is absent")
    return folder


@pytest.fixture(scope="session")
def ray_instance():
    """One private Ray for every test that trains in this process."""
    from rllib_pgsl.rllib.runtime import ray_session

    with ray_session("local", num_cpus=2, log_to_driver=False):
        yield
