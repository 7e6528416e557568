"""Draws stay in their range, and networks within memory."""

import pytest

from rllib_pgsl import InputError, PGSLConfig
from rllib_pgsl.experiment.sweep.draws import Draws
from rllib_pgsl.settings.candidates import Candidate
from rllib_pgsl.settings.experiment import Settings


def drawn(low, high):
    search = {"trials": 40, "space": {"gamma": {"uniform": [low, high]}}}
    settings = Settings.read({"search": search}, "test")
    draws = Draws(settings.search, Candidate(settings))
    return [draws.next(lambda _: 0.0)[0].settings.gamma for _ in range(40)]


@pytest.mark.parametrize(("low", "high"), [(0.999, 0.9999), (0.50001, 0.50002), (0.9804, 0.9996)])
def test_draws_stay_in_their_range_and_spread_over_it(low, high):
    values = drawn(low, high)
    assert low <= min(values) and max(values) <= high and len(set(values)) > 15


def test_draws_in_a_wide_range_have_three_digits():
    assert drawn(0, 1)[:3] == [0.549, 0.715, 0.603]  # numpy's RandomState(0).


@pytest.mark.parametrize(
    "settings",
    [
        {"hidden": [8192] * 20},
        {"hidden": [8192] * 2, "seeds": 10, "seeds_per_trial": 10},
        {"hidden": [8192], "episodes_per_update": 400},
    ],
    ids=["weights", "seeds", "activations"],
)
def test_a_batch_too_large_for_memory_is_refused(settings):
    with pytest.raises(InputError, match="the limit is 8 GB"):
        Settings.read(settings, "test")


def test_batches_of_seeds_shrink_to_fit():
    # A seed takes 4 bytes x (6 x 8192^2 weights + 2 x 2048 x 16384 activations) = 1.9 GB.
    assert Settings.read({"hidden": [8192] * 2, "seeds": 10}, "test").agents_per_trial == 4


@pytest.mark.parametrize("options", [{"hidden": [8192] * 20}, {"hidden": [8192], "seeds": 100}])
def test_the_limit_holds_in_rllibs_own_config(options):
    with pytest.raises(InputError, match="the limit is 8 GB"):
        PGSLConfig().environment("pgsl/Trading-v0").training(**options).validate()
