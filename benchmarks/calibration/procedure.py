"""The whole procedure: folds, training, early stopping, the choice of setting and the verdict."""

from collections.abc import Iterator

from benchmarks.calibration.rates import PROCEDURE_LUCK, Rate, rate
from benchmarks.studies import judge, trained
from rllib_pgsl.experiment.results.choosing import choose

SINGLE = {
    "split": {"folds": 3, "refit": False},
    "seeds": 2,
    "updates": 40,
    "grid": {"method": ["reinforce", "supervised"], "lr": [0.003, 0.03]},
}
PANEL = {
    "market": {"act": "mean", "volatility_target": 0.15, "portfolio_volatility_target": 0.1},
    "prior": "trend:60",
    "prior_confidence": 0.5,  # The least, so that trained settings are often the ones judged.
    "benchmark": "cash",
    "split": {"folds": 2, "refit": False, "retrain": "all"},
    "method": "exact",
    "hidden": [],
    "lr": 0.1,
    "seeds": 1,
    "updates": 20,
    "grid": {"kl_coeff": [0.01, 0.1]},
}


def markets(settings, count, no_edge, planted):
    """So many with no edge and no fees, and a quarter as many with a planted signal."""
    kinds = [(no_edge, 0, count), (planted, 5, max(1, count // 4))]
    return [
        (settings, {"data.source": f"synthetic:{source}&seed={seed}", "market.fee_bps": fee})
        for source, fee, many in kinds
        for seed in range(many)
    ]


def false_alarms(case, judged) -> Iterator[Rate]:
    summaries = [each.summary for each in judged]
    for verdict in ("beats", "loses"):
        given = [summary["verdict"] == verdict for summary in summaries]
        yield rate(f"`{verdict}`", case, given, 0, 0.025, PROCEDURE_LUCK)
    small = [summary["spa_p_value"] < 0.05 for summary in summaries]
    yield rate("SPA below 0.05", case, small, 0, 0.05, PROCEDURE_LUCK)
    for kind in ("setting", "method"):
        rankings = (each.tables["ranking"] for each in judged)
        dropped = [not each["tied_with_best"][each["kind"] == kind].all() for each in rankings]
        yield rate(f"Some equal {kind} not tied", case, dropped, 0, 0.05, PROCEDURE_LUCK)


def found(case, selections) -> Rate:
    count = sum(judge(each).summary["verdict"] == "beats" for each in selections)
    return Rate(
        "`beats`", case, count, len(selections), round(0.9 * len(selections)), len(selections)
    )


def single_assets(count: int) -> Iterator[Rate]:
    with trained(markets(SINGLE, count, "noise?bars=2500", "planted?bars=5000")) as runs:
        yield from false_alarms("No edge", [judge(selection) for _, selection in runs[:count]])
        # A chooser that sees the test must break the bound that the honest one keeps.
        leaky = [judge(choose(each, lambda scored: scored.tested()[1])) for each, _ in runs[:count]]
        beats = [each.summary["verdict"] == "beats" for each in leaky]
        leak = rate("`beats`", "No edge, chosen on test", beats, 0, 0.025, PROCEDURE_LUCK)
        yield leak._replace(least=leak.most + 1, most=count)
        yield found("Planted", [selection for _, selection in runs[count:]])


def panels(count: int) -> Iterator[Rate]:
    panel = "bars=2000&assets=4&correlation=0.3"
    with trained(markets(PANEL, count, f"noise?{panel}", f"planted?{panel}")) as runs:
        case, judged = "Panel, no edge", [judge(selection) for _, selection in runs[:count]]
        yield from false_alarms(case, judged)
        added = [each.tables["steps"]["verdict"].iloc[-1] == "beats" for each in judged]
        yield rate("Learning is said to add", case, added, 0, 0.025, PROCEDURE_LUCK)
        # A fold keeps its prior with the stated confidence, or more.
        left = [bool(c.best[0].outcomes) for _, each in runs[:count] for c in each.choices.values()]
        yield rate("A fold leaves its prior", case, left, 0, 0.5, PROCEDURE_LUCK)
        yield found("Panel, planted", [selection for _, selection in runs[count:]])
