"""Which value of a dated series is in force at a moment, judged from the past alone."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

# A value is stale once it is older than all three of these.
STALE_SPACINGS, STALE_BARS, STALE_TIME = 5, 10, np.timedelta64(7, "D")
_RECENT_GAPS = 9


def lifetimes(dates: np.ndarray) -> np.ndarray:
    """How long each value stays fresh: five times the median of the latest gaps, or a week."""
    unknown = np.full(_RECENT_GAPS, np.nan)
    gaps = np.append(unknown, np.diff(dates) / np.timedelta64(1, "s"))
    recent = np.sort(sliding_window_view(gaps, _RECENT_GAPS))[: len(dates)]  # NaN sorts last.
    rows = np.arange(len(dates))
    spacing = np.nan_to_num(recent[rows, (rows.clip(1, _RECENT_GAPS) - 1) // 2])
    return np.maximum((STALE_SPACINGS * spacing).astype("timedelta64[s]"), STALE_TIME)


def is_intraday(dates: np.ndarray) -> bool:
    return bool((dates != dates.astype("datetime64[D]")).any())
