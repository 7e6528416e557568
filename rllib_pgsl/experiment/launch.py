"""From a job to what Tune needs: a trainable, its config and its resources."""

import math
import os
from pathlib import Path
from typing import Any

import ray
import yaml

from rllib_pgsl import ENV_NAME
from rllib_pgsl.errors import InputError
from rllib_pgsl.experiment.plan import Job, Plan
from rllib_pgsl.rllib.built_in.environment import side_python
from rllib_pgsl.rllib.built_in.trial import BuiltInTrial
from rllib_pgsl.rllib.shipping import Shipped, portable
from rllib_pgsl.rllib.trial import PGSLTrial
from rllib_pgsl.settings.experiment import Settings
from rllib_pgsl.settings.training import BUILT_IN, LEGACY, Training

_MOST_WAITING = 200  # Tune's own figure for making an autoscaler grow.
_UNKNOWN = dict.fromkeys(("CPU", "GPU", "nodes"), math.inf)


def trainable_for(settings: Settings) -> type:
    return BuiltInTrial if settings.method in BUILT_IN else PGSLTrial


def trial_config(job: Job, periods: Shipped) -> dict[str, Any]:
    settings, track = job.candidate.settings, job.track
    options = {name: getattr(settings, name) for name in Training.model_fields}
    options |= {name: portable(options[name]) for name in ("labels", "network") if options[name]}
    resume = track.store.checkpoint(job.slot, job.seeds)
    config = options | {
        "seeds": len(job.seeds),
        "updates_per_iteration": settings.updates_per_iteration or 10,
        "agent_seeds": tuple(job.seeds),
        "fold": job.slot.fold,
        "env": ENV_NAME,
        "env_config": {"periods": periods},
        "num_env_runners": settings.num_env_runners,
        "placement_strategy": settings.placement_strategy,
        "_name": str(job),
        "_checkpoint_s": settings.checkpoint_s,
        "_prunable": settings.search.asha,
        "_snapshots": settings.test_curves and not job.slot.shuffle,
        "_resume": resume and Shipped(resume),
    }
    if settings.method in LEGACY:
        config["_side_python"] = str(side_python())
    if settings.stack == "policy":
        width = int(track.study.tables(job.scene)[0].train.episodes[1].max())
        config |= {
            "enable_rl_module_and_learner": False,
            "enable_env_runner_and_connector_v2": False,
            "train_batch_size": width * settings.episodes_per_update,
        }
    return config


def check_resources(plan: Plan) -> None:
    """Tune would wait for ever for what the cluster can never give."""
    most = ceiling()
    for settings in {id(track.point): track.point.settings for track in plan.tracks}.values():
        processes = 1 + settings.num_env_runners
        needs = {"CPU": processes, "GPU": int(settings.device == "cuda")}
        for name, count in needs.items():
            if count > most[name]:
                advice = "Lower num_env_runners" if name == "CPU" else "Set device: cpu"
                raise InputError(
                    f"A trial needs {count} {name}, and Ray has {most[name]:g}. "
                    f"{advice}, or add nodes."
                )
        if settings.placement_strategy == "STRICT_SPREAD" and processes > most["nodes"]:
            raise InputError(
                f"STRICT_SPREAD needs {processes} nodes, and Ray has {most['nodes']:g}. "
                "Set placement_strategy: SPREAD, or add nodes."
            )


def waiting_trials(plan: Plan) -> int:
    """Enough to keep actors busy, and to make an autoscaler ask for all its nodes at once."""
    # A trial that is waiting when a time budget ends still runs.
    budgeted = any(track.study.settings.search.time_budget_s for track in plan.tracks)
    growth = 0 if budgeted else min(ceiling()["CPU"], _MOST_WAITING)
    return int(max(2, ray.cluster_resources().get("CPU", 0), growth))


def ceiling() -> dict[str, float]:
    """The most CPUs, GPUs and nodes that the cluster can have. Infinite where it cannot be told."""
    if "RAY_USAGE_STATS_KUBERAY_IN_USE" in os.environ:  # The limits are in Kubernetes' keeping.
        return _UNKNOWN
    nodes = [node for node in ray.nodes() if node["Alive"]]
    have = {name: float(ray.cluster_resources().get(name, 0)) for name in ("CPU", "GPU")}
    have["nodes"] = len(nodes)
    # Ray's autoscalers do not publish their limits, but `ray up` leaves its file on the head.
    launched = Path.home() / "ray_bootstrap_config.yaml"
    if nodes[0]["NodeManagerAddress"] == "127.0.0.1" or not launched.is_file():
        return have
    return _grown(have, yaml.safe_load(launched.read_text()) or {})


def _grown(have: dict[str, float], launched: dict[str, Any]) -> dict[str, float]:
    workers = launched.get("max_workers", 0)
    most, kinds = dict(have), launched.get("available_node_types", {})
    most["nodes"] = max(have["nodes"], 1 + workers)
    if not all(kind["resources"] for kind in kinds.values()):  # A host's size shows when it joins.
        return have if most == have else _UNKNOWN | {"nodes": most["nodes"]}
    for name in ("CPU", "GPU") if kinds else ():
        sizes = [
            kind["resources"].get(name, 0)
            for kind in kinds.values()
            for _ in range(min(kind["max_workers"], workers))
        ]
        head = kinds[launched["head_node_type"]]["resources"].get(name, 0)
        most[name] = max(have[name], head + sum(sorted(sizes, reverse=True)[:workers]))
    return most
