"""From a job to what Tune needs: a trainable, its config and its resources."""

from collections import Counter
from typing import Any

import ray
from ray._private.state import state as cluster_state

from rllib_pgsl import ENV_NAME
from rllib_pgsl.errors import InputError
from rllib_pgsl.experiment.plan import Job, Plan
from rllib_pgsl.rllib.built_in.environment import side_python
from rllib_pgsl.rllib.built_in.trial import BuiltInTrial
from rllib_pgsl.rllib.shipping import Shipped, portable
from rllib_pgsl.rllib.trial import PGSLTrial
from rllib_pgsl.settings.experiment import Settings
from rllib_pgsl.settings.training import BUILT_IN, LEGACY, Training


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
    have = Counter(ray.cluster_resources())
    nodes = sum(node["Alive"] for node in ray.nodes())
    # An autoscaling cluster says how far it may grow.
    may_grow = Counter(cluster_state.get_max_resources_from_cluster_config() or {})
    for settings in {id(track.point): track.point.settings for track in plan.tracks}.values():
        processes = 1 + settings.num_env_runners
        needs = {"CPU": processes, "GPU": int(settings.device == "cuda")}
        for name, count in needs.items():
            most = max(have[name], may_grow[name])
            if count > most:
                advice = "Lower num_env_runners" if name == "CPU" else "Set device: cpu"
                raise InputError(
                    f"A trial needs {count} {name}, and Ray has {most:g}. {advice}, or add nodes."
                )
        apart = settings.placement_strategy == "STRICT_SPREAD"
        if apart and processes > nodes and may_grow["CPU"] <= have["CPU"]:
            raise InputError(
                f"STRICT_SPREAD needs {processes} nodes, and Ray has {nodes}. "
                "Set placement_strategy: SPREAD, or add nodes."
            )
