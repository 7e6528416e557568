import empyrical
import numpy as np
import pandas as pd
import pytest

from rllib_pgsl.evaluation.metrics import cagr, calendar_years, drawdown, performance


@pytest.mark.parametrize("year", [252, 12])
def test_the_figures_agree_with_empyrical(year):
    hold, other = np.random.default_rng(0).normal(0.0005, 0.01, (2, 600))
    agent = 0.4 * hold + other
    ours = performance([agent, hold, other, np.full(600, 0.5)], year, 600 / year)
    alpha, beta = empyrical.alpha_beta_aligned(agent, hold, annualization=year)
    assert ours == pytest.approx(
        {
            "bars": 600,
            "sharpe": empyrical.sharpe_ratio(agent, annualization=year),
            "hold_sharpe": empyrical.sharpe_ratio(hold, annualization=year),
            "benchmark_sharpe": empyrical.sharpe_ratio(other, annualization=year),
            "sortino": empyrical.sortino_ratio(agent, annualization=year),
            "cagr": empyrical.cagr(agent, annualization=year),
            "max_drawdown": empyrical.max_drawdown(agent),
            "turnover": 0.5 * year,
            "alpha": ((1 + alpha) ** (1 / year) - 1) * year,  # empyrical compounds it.
            "beta": beta,
        }
    )


def hours(*days):
    """Seven bars on each day."""
    return pd.to_datetime([f"{day} {hour}:00" for day in days for hour in range(10, 17)])


@pytest.mark.parametrize(
    ("closes", "bars_per_year", "years"),
    [
        (pd.bdate_range("2016-01-08", "2020-01-08"), 252, 4),  # No holidays: 261 bars a year.
        (pd.date_range("2016-01-08", "2020-01-08"), 365, 4),
        (pd.date_range("2016-01-08", periods=101, freq="7D"), 52, 700 / 365.25),
        (pd.date_range("2016-01-01", "2020-01-01", freq="MS"), 12, 4),
        # Two sessions are two of the year's 252, whether or not a weekend comes between.
        (hours("2024-01-08", "2024-01-09", "2024-01-10")[6:], 7 * 252, 2 / 252),
        (hours("2024-01-11", "2024-01-12", "2024-01-15")[6:], 7 * 252, 2 / 252),
        (hours("2020-01-08", "2020-01-09", "2024-01-08")[6:], 7 * 252, 4),
    ],
)
def test_years_go_by_the_calendar(closes, bars_per_year, years):
    closes = closes.to_numpy()
    assert calendar_years(closes[0], closes[1:], bars_per_year) == pytest.approx(years)


def test_drawdown_counts_from_the_starting_equity():
    # Equity: 0.9, 1.8, 0.9.
    assert drawdown(np.array([-0.1, 1.0, -0.5])) == pytest.approx([-0.1, 0, -0.5])


@pytest.mark.filterwarnings("error")
def test_ruin_is_a_loss_of_everything():
    returns = np.array([0.5, -1, 0])
    assert drawdown(returns).tolist() == [0, -1, -1]
    assert cagr(returns, 1) == -1


@pytest.mark.filterwarnings("error")
def test_equity_past_the_range_of_a_float_still_has_a_drawdown():
    assert drawdown(np.append(np.ones(2_000), -0.25))[-1] == pytest.approx(-0.25)


def test_cash_has_no_sortino_ratio():
    cash = np.zeros(3)
    figures = performance([cash, [0.01, -0.02, 0.03], cash, cash], 252, 1)
    assert np.isnan(figures["sortino"])
    assert [figures[name] for name in ("sharpe", "cagr", "max_drawdown", "beta")] == [0, 0, 0, 0]
