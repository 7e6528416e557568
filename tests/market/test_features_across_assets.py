from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from rllib_pgsl import InputError
from rllib_pgsl.data.load import load_assets
from rllib_pgsl.market.cross_section import CrossSection
from rllib_pgsl.market.features import feature_tables
from rllib_pgsl.settings.data import DataSettings
from rllib_pgsl.settings.features import FeatureSettings
from tests.markets import asset, walk


def tables(assets, **settings):
    return list(feature_tables(assets, FeatureSettings(**settings), check=True))


def showing(value, name, group=None, shut=(), bars=30):
    """An asset whose column `x` is constant."""
    plain = asset(walk(bars), name)
    open_bars = plain.bars.drop(plain.bars.index[list(shut)])
    return replace(plain, bars=open_bars.assign(x=float(value)), group=group)


def test_ranks_and_group_means_have_their_known_values():
    assets = [*map(showing, (1, 5, 5, 9), "ABCD", ("bond", "bond", "fx", "fx"))]
    made = tables(assets, returns=0, columns="x", ranks=True, group_means=True)
    assert pd.DataFrame([each.iloc[-1] for each in made]).to_dict("list") == {
        "column:x": [1, 5, 5, 9],
        "column:x.rank": [-3 / 8, 0, 0, 3 / 8],  # The middles of four equal parts; ties averaged.
        "column:x.group_mean": [3, 3, 7, 7],
        "group_bond": [1, 1, 0, 0],
        "group_fx": [0, 0, 1, 1],
    }


@pytest.mark.parametrize("shut", [range(10, 30), range(10, 25)])
def test_a_shut_market_counts_for_a_week_whether_or_not_it_opens_again(shut):
    assets = [showing(1, "A"), showing(3, "B", shut=shut)]
    mean = tables(assets, columns="x", group_means=True)[0]["column:x.group_mean"]
    assert mean.tolist()[:25] == [2] * 15 + [1] * 10


def test_groups_come_from_the_whole_table_and_can_be_turned_off():
    alone = [replace(showing(1, "A", "fx"), groups=("bond", "fx"))]
    assert list(tables(alone, returns=1)[0]) == ["return_0", "group_bond", "group_fx"]
    assert list(tables(alone, returns=1, group=False)[0]) == ["return_0"]
    with pytest.raises(InputError, match="no asset has a group"):
        tables([showing(1, "A")], group=True)


def test_daily_and_intraday_bars_are_not_compared():
    with pytest.raises(InputError, match="B has intraday bars and A has not"):
        tables([asset(walk(50)), asset(walk(50), "B", freq="h")], ranks=True)


def test_only_what_is_made_from_a_joined_column_may_be_missing():
    assets = [replace(showing(x, name), joined=("x",)) for x, name in ((np.nan, "A"), (2, "B"))]
    without, has = tables(
        assets,
        returns=1,
        columns="x",
        scaled_columns={"x": 3},
        ranks=True,
        function=lambda bars: pd.DataFrame({"twice": 2 * bars["x"], "level": bars["price"]}),
        panel_function=lambda panel: {"half": panel["x"] / 2, "top": panel["price"].max(axis=1)},
    )
    missing = ["joined:x", "joined:x_scaled_3", "joined:function:twice", "joined:panel:half"]
    missing += [f"{name}.rank" for name in missing]
    assert [name for name in without if name.startswith("joined:")] == missing
    assert list(without.columns[without.iloc[-1].isna()]) == missing
    assert has.iloc[-1].notna().all()


def test_a_panel_function_sees_dates_by_assets():
    def share(panel):
        return panel["x"].div(panel["x"].sum(axis=1), axis=0).iloc[:, ::-1]

    made = tables([showing(1, "A"), showing(3, "B", shut=[12])], returns=0, panel_function=share)
    assert [set(each.iloc[:, 0]) for each in made] == [{0.25}, {0.75}]


def staggered():
    return [asset(walk(n, n), str(n), start) for n, start in ((700, "2020"), (300, "2021"))]


LEAKS = {
    "tomorrow": lambda price: price.pct_change().shift(-1).mean(axis=1),
    "z_score": lambda price: price / price.std(),
    "survivors": lambda price: price.loc[:, price.iloc[-1].notna()].mean(axis=1),
    "back_filled": lambda price: price.bfill().mean(axis=1),
}


@pytest.mark.parametrize("name", LEAKS)
def test_a_panel_function_that_looks_ahead_is_refused_by_name(name):
    with pytest.raises(InputError, match=f"feature 'panel:{name}' looks ahead"):
        tables(staggered(), panel_function=lambda panel: {name: LEAKS[name](panel["price"])})


def test_our_own_features_across_assets_are_checked_too(monkeypatch):
    monkeypatch.setattr(CrossSection, "ranks", lambda _, values: values - np.nanmean(values))
    with pytest.raises(InputError, match=r"'return_0\.rank' looks ahead"):
        tables(staggered(), returns=1, ranks=True)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda panel: panel["volume"], "It is given price"),
        (lambda panel: panel["price"].mean(), "on the dates that it is given"),
        (lambda panel: panel["price"].iloc[:, :1], "one column for each asset"),
        (lambda panel: panel["price"] * np.nan, "has no value on any date"),
    ],
)
def test_a_broken_panel_function_gets_one_line(function, message):
    with pytest.raises(InputError, match=message):
        tables(staggered(), panel_function=function)


@pytest.mark.parametrize("seed", range(6))
def test_changing_prices_or_joined_data_after_a_date_changes_no_feature_up_to_it(seed, tmp_path):
    rng, dates = np.random.default_rng(seed), pd.bdate_range("2020", periods=400)
    day = rng.integers(250, 380)
    settings = FeatureSettings(
        returns=1,
        scaled_returns=(1, 21),
        scaled_macd=[(8, 24)],
        columns="carry",
        scaled_columns={"carry": 20},
        ranks=True,
        group_means=True,
        panel_function=lambda panel: panel["carry"].mean(axis=1),
    )

    def draw(known):
        values = pd.DataFrame(rng.normal(0, 0.01, (400, 4)), dates, list("ABCD"))
        return values.where(rng.random(values.shape) < known)

    def features(moves, carry):
        carry.to_csv(tmp_path / "carry.csv")
        data = DataSettings(join={"carry": {"source": tmp_path / "carry.csv", "lag": "1d"}})
        return list(feature_tables(load_assets(np.exp(moves.cumsum()), data), settings, False))

    moves, carry = draw(0.9), draw(0.15)
    ours = features(moves, carry)
    # Later prices differ, one asset delists, and the joined series changes its spacing.
    moves.iloc[day + 1 :] = draw(0.9).assign(D=np.nan).iloc[day + 1 :]
    carry.iloc[day:] = draw(1).iloc[day:]
    for one, other in zip(ours, features(moves, carry), strict=True):
        assert one[: dates[day]].equals(other[: dates[day]]) and not one.equals(other)
        assert one[: dates[day]].notna().any().all()
