"""Whether each printed probability is true. Run `python -m benchmarks.calibration [PART]`.

`quick` simulates returns and positions, with no training. `procedure` puts markets through folds,
training, early stopping and the choice of setting. Exits with 1 if a rate is out of its bounds.
"""

import argparse
import sys

from benchmarks.calibration.procedure import panels, single_assets
from benchmarks.calibration.quick import quick
from benchmarks.calibration.rates import Rate
from benchmarks.peers.results import table


def main() -> bool:
    """Whether any rate is out of its bounds."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", nargs="?", choices=("quick", "procedure"), help="default: both")
    parser.add_argument("--draws", type=int, default=2_000, help="for each case of `quick`")
    parser.add_argument("--markets", type=int, default=200, help="with no edge, for `procedure`")
    given, rates = parser.parse_args(), list[Rate]()
    if given.part != "procedure":
        rates += quick(given.draws)
    if given.part != "quick":
        rates += [*single_assets(given.markets), *panels(given.markets)]
    print(table(("Event", "Case", "Seen", "Allowed", ""), [each.cells() for each in rates]))
    return not all(each.met for each in rates)


if __name__ == "__main__":
    sys.exit(main())
