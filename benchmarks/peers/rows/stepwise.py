"""Environments that are stepped: CartPole under our Algorithm, and our market under Gymnasium."""

from benchmarks.peers.entrants import Entrant
from benchmarks.peers.results import Check, ratios, spread, table
from benchmarks.peers.work import HIDDEN, MARKET

_CARTPOLE = {"hidden": HIDDEN, "envs": 32, "batch": 2048, "epochs": 4}


def cartpole(bench):
    updates, returns = 3 if bench.quick else 25, {}

    def learn(name, trainer):
        for _ in range(updates):
            trainer("train")
        returns[name] = trainer("episode_return")

    entrants = {
        f"CartPole, {method}": Entrant("ours", "cartpole:CartPole", _CARTPOLE | {"method": method})
        for method in ("ppo", "rllib-ppo")
    }
    rates = bench.race(entrants, learn)
    bench.figures["episode_return"] = returns
    rows = [(name, spread(rates[name]), f"{returns[name]:.0f}") for name in rates]
    bench.details.append(table(("Trainer", "Steps a second", f"Return at update {updates}"), rows))
    yield Check("CartPole: our ppo / rllib-ppo", ratios(*rates.values()), 2)


def vector_env(bench):
    given = {"env_config": {"data": bench.paper_sized.source, "market": MARKET}, "envs": 64}
    entrants = {
        f"make_vec, {mode}": Entrant("ours", "stepping:Stepping", given | {"mode": mode}, 100)
        for mode in ("vector_entry_point", "sync")
    }
    rates = bench.race(entrants)
    rows = [(name, spread(each)) for name, each in rates.items()]
    bench.details.append(table(("64 environments", "Steps a second"), rows))
    yield Check("Our vector environment / SyncVectorEnv", ratios(*rates.values()), 5)
