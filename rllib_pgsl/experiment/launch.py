"""From a job to what Tune needs: a trainable and its config."""

from typing import Any

from rllib_pgsl import ENV_NAME
from rllib_pgsl.experiment.plan import Job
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
        width = track.study.tables(job.scene)[0].train.longest_episode
        config |= {
            "enable_rl_module_and_learner": False,
            "enable_env_runner_and_connector_v2": False,
            "train_batch_size": width * settings.episodes_per_update,
        }
    return config
