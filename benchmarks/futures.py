"""The futures study. Run `python -m benchmarks.futures FOLDER`; docs/futures.md names its files."""

import argparse
import tempfile
from pathlib import Path

from benchmarks.peers.results import table
from rllib_pgsl import run, start_ray
from rllib_pgsl.market.ledger import sharpe

YEARS = {
    "1995-2010": slice("1995", "2010"),
    "2011-19": slice("2011", "2019"),
    "2020 on": slice("2020", None),
    "All": slice(None),
}
STEPS = {"hold": "Holding", "sized_hold": "Plus sizing", "prior": "The rule", "agent": "The agent"}


def rows(case, result):
    returns = result.portfolio.set_index("date")
    per_year = result.summary["bars_per_year"]
    for column, name in STEPS.items():
        each = (sharpe(returns.loc[span, column].to_numpy(), per_year) for span in YEARS.values())
        yield (case, name, *(f"{figure:z.2f}" for figure in each))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder, found = parser.parse_args().folder, []
    carry, groups = {"carry": str(folder / "carry.csv")}, str(folder / "groups.csv")
    cases = {
        "With carry": {"join": carry, "asset_table": groups},
        "Prices alone": {"asset_table": groups},
        "Own costs": {"join": carry, "asset_table": str(folder / "groups_and_fees.csv")},
    }
    start_ray(log_to_driver=False)
    for case, data in cases.items():
        with tempfile.TemporaryDirectory() as out:
            data["source"] = str(folder / "prices.csv")
            result = run("futures", data=data, out=out, split={"test_start": "1995-01-01"})
            found += rows(case, result)
            print(f"{case}: {result.verdict}. {result.summary['reason']}")
            print(
                result.summary["learning"], [each["chosen"] for each in result.summary["periods"]]
            )
    print(table(("Data", "Strategy", *YEARS), found))


if __name__ == "__main__":
    main()
