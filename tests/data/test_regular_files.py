"""The quick reader of regular text files against the general one."""

import pandas as pd
import pytest

from rllib_pgsl.data import files
from rllib_pgsl.settings.data import DataSettings


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("top", [[], ["Date,A,B"], ["A title", "", "Date,A,B"]])
def test_both_give_the_same_cells_on_the_same_lines(tmp_path, monkeypatch, top, newline):
    rows = ["2020-01-01,1,NA", "", "2020-01-02,,2.5", ",,", "2020-01-03,3,4"]
    path = tmp_path / "prices.csv"
    path.write_bytes(newline.join(top + rows).encode("utf-8-sig"))
    general = files.open_table(path, DataSettings(encoding="utf-8-sig")).read([0, 2])
    monkeypatch.delattr(files, "_read_columns")
    pd.testing.assert_frame_equal(files.open_table(path, DataSettings()).read([0, 2]), general)
