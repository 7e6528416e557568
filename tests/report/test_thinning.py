import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from rllib_pgsl.report.plots import outline


def test_each_stretch_keeps_its_low_and_its_high():
    values = np.array([5, 9, 4, 1, 3, 6, 7, 0, 8, 2])
    assert values[outline(values, most=6)].tolist() == [5, 9, 1, 0, 8, 2]


@settings(derandomize=True, max_examples=50, deadline=None, database=None)
@given(st.lists(st.integers(-9, 9), min_size=1, max_size=80), st.integers(4, 20))
def test_thinning_keeps_the_ends_and_the_extremes_in_order(numbers, most):
    values = np.array(numbers)
    kept = outline(values, most)
    assert len(kept) <= most
    assert (kept[0], kept[-1]) == (0, len(values) - 1)
    assert (np.diff(kept) > 0).all()
    assert (values[kept].min(), values[kept].max()) == (values.min(), values.max())
