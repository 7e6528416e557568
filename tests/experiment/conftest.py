import pytest

from rllib_pgsl import run
from tests.experiment.small import SMALL, planted


@pytest.fixture(scope="session")
def finished(ray_instance, tmp_path_factory):
    """A walk-forward run on two assets that list on different dates."""
    return run(SMALL, data=planted(), out=tmp_path_factory.mktemp("run"))
