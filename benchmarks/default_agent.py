"""What a run with no config earns. Run `python -m benchmarks.default_agent [FILE ...]`.

It should do no harm where there is nothing to learn, and still find an edge where there is one.
Files are real prices, which are taken to be adjusted.
"""

import argparse
from dataclasses import replace

import numpy as np

from benchmarks.fee_market import best_sharpe
from benchmarks.peers.results import table
from benchmarks.studies import judge, trained


def demo(source, **changes):
    return "demo", {"data.source": source, "split.refit": False} | changes


def results(experiments):
    """Each one's summary, selection, and count of folds that left the prior."""
    with trained(experiments) as runs:
        for _, selection in runs:
            left = sum(bool(choice.best[0].outcomes) for choice in selection.choices.values())
            yield judge(selection).summary, selection, left


def tested(selection):
    study = next(iter(selection.choices.values())).search.study
    return study.market(study.points[0].settings.spec).between(
        study.folds[0].test_start, study.last_tested.test_end
    )


def fee_free_optimum(market):
    """The planted market's: follow the sign of the newest return."""
    return replace(market.ledger, fee=np.zeros(1)).sharpe(np.sign(market.features[:, -1]))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*")
    parser.add_argument("--markets", type=int, default=50, help="with drift and no timing edge")
    parser.add_argument("--first-seed", type=int, default=0)
    given = parser.parse_args()
    seeds, few = (range(given.first_seed, given.first_seed + n) for n in (given.markets, 3))
    signal = {"features.columns": "signal", "market.fee_bps": 10}
    cases = {
        f"{given.markets} with drift and no edge": [
            demo(f"synthetic:noise?bars=5000&drift=0.08&seed={seed}") for seed in seeds
        ],
        **{f"The demo, {n} seeds": [demo("sample:nasdaq", seeds=n)] for n in (3, 5, 10)},
        "sample:sp500": [demo("sample:sp500")],
        **{file: [demo(file, **{"data.adjusted": True})] for file in given.files},
        "3 planted": [demo(f"synthetic:planted?seed={seed}") for seed in few],
        "3 with fees": [demo(f"synthetic:persistent?bars=25000&seed={n}", **signal) for n in few],
    }
    optimum = {
        "3 planted": fee_free_optimum,
        "3 with fees": lambda market: max(best_sharpe(market)),
    }
    found, rows = iter(list(results([e for each in cases.values() for e in each]))), []
    for name, experiments in cases.items():
        summaries, selections, left = zip(*(next(found) for _ in experiments), strict=True)
        agent, hold = ([each[key] for each in summaries] for key in ("test_sharpe", "hold_sharpe"))
        best = (
            np.mean([optimum[name](tested(each)) for each in selections]) if name in optimum else 0
        )
        figures = (np.mean(agent), np.mean(hold), min(np.subtract(agent, hold)))
        shown = [f"{each:z.3f}" for each in figures] + [f"{best:.3f}" if best else ""]
        rows.append((name, *shown, f"{sum(left)} of {4 * len(left)}"))
    print(
        table(("Markets", "Agent", "Holding", "Worst lead", "Optimum", "Folds that learned"), rows)
    )


if __name__ == "__main__":
    main()
