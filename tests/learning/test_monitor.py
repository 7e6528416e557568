import numpy as np

from rllib_pgsl.learning.monitor import Monitor
from rllib_pgsl.learning.network import Network
from rllib_pgsl.market.market import Periods
from tests.markets import agents_of, market_of, walk

FLAT, LONG, SHORT = range(3)


def watch(*iterations, patience=None):
    """Each agent always takes one action, on a market that rises."""
    market = market_of(walk(50) * 1.02 ** np.arange(50), fee_bps=0)
    network = Network(agents_of(range(len(iterations[0])), hidden=()), 2, 3)
    monitor = Monitor(Periods.of(market, market), patience)
    for update, actions in enumerate(iterations):
        bias = [np.eye(3)[a] if isinstance(a, int) else np.full(3, a) for a in actions]
        network.load({"weight0": np.zeros((len(bias), 3, 2)), "bias0": np.array(bias)[..., None]})
        result = monitor.measure(network, update, 0, 0)
    return monitor, result


def test_each_seed_keeps_its_own_best_trained_weights():
    outcome = watch((LONG, LONG), (SHORT, FLAT), (FLAT, LONG), (SHORT, LONG))[0].outcome()
    assert outcome["kept"].tolist() == [2, 2]
    assert outcome["weights/bias0"].argmax(1).ravel().tolist() == [FLAT, LONG]


def test_a_seed_out_of_patience_stays_stopped_while_its_batch_goes_on():
    iterations = [(FLAT, FLAT), (FLAT, SHORT), (SHORT, FLAT), (LONG, LONG)]
    monitor, _ = watch(*iterations, patience=1)
    assert (
        monitor.kept.tolist() == [1, 3] and monitor.last.tolist() == [2, 3] and not monitor.finished
    )
    assert watch(*iterations, (LONG, LONG), patience=1)[0].finished


def test_a_diverged_agent_has_no_sharpe_rather_than_zero():
    for blown_up in (np.nan, 1e9):
        monitor, result = watch((FLAT, FLAT), (blown_up, LONG))
        assert monitor.diverged.tolist() == [True, False]
        assert np.isnan(result["train_sharpe"]).tolist() == [True, False]
