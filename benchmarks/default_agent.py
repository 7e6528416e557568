"""What a run with no config earns. Run `python -m benchmarks.default_agent [FILE ...]`.

It should do no harm where there is nothing to learn, and still find an edge where there is one.
Files are real prices, which are taken to be adjusted.
"""

import argparse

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


def planted_optima(market):
    """Follow the newest return's sign; or the best of the rules that sit out the small ones."""
    newest = market.features[:, -1]
    bands = np.linspace(0, 0.015, 16)[:, None]
    sharpes = market.sharpe(np.sign(newest) * (abs(newest) > bands))
    return sharpes[0], sharpes.max()


def fee_optima(market):
    sharpes = best_sharpe(market)
    return sharpes[0], max(sharpes)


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
        "3 planted, no fees": [
            demo(f"synthetic:planted?seed={seed}", **{"market.fee_bps": 0}) for seed in few
        ],
        "3 planted": [demo(f"synthetic:planted?seed={seed}") for seed in few],
        "3 with fees": [demo(f"synthetic:persistent?bars=25000&seed={n}", **signal) for n in few],
    }
    optima = dict(zip(list(cases)[-3:], (planted_optima, planted_optima, fee_optima), strict=True))
    found, rows = iter(list(results([e for each in cases.values() for e in each]))), []
    for name, experiments in cases.items():
        summaries, selections, left = zip(*(next(found) for _ in experiments), strict=True)
        agent, hold = ([each[key] for each in summaries] for key in ("test_sharpe", "hold_sharpe"))
        best = [optima[name](tested(each)) for each in selections] if name in optima else None
        figures = (np.mean(agent), np.mean(hold), min(np.subtract(agent, hold)))
        shown = [f"{each:z.2f}" for each in figures]
        shown += [f"{each:.2f}" for each in np.mean(best, 0)] if best else ["", ""]
        rows.append((name, *shown, f"{sum(left)} of {4 * len(left)}"))
    headings = ("Markets", "Agent", "Holding", "Worst lead", "Most profit", "Best Sharpe")
    print(table((*headings, "Folds that learned"), rows))


if __name__ == "__main__":
    main()
