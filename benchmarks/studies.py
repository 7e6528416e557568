"""Many experiments through the whole procedure, sharing one Ray and one Tune run."""

import tempfile
from contextlib import contextmanager
from functools import cache

import torch

from rllib_pgsl.evaluation.assess import assess
from rllib_pgsl.experiment.design.study import Study
from rllib_pgsl.experiment.results.backtest import backtest
from rllib_pgsl.experiment.results.choosing import choose
from rllib_pgsl.experiment.sweep.plan import make_searches
from rllib_pgsl.experiment.sweep.training import Launch, train
from rllib_pgsl.settings.config_file import load_settings
from rllib_pgsl.store.agents import AgentStore
from rllib_pgsl.store.folder import RunFolder


@contextmanager
def trained(experiments):
    """For each config and its overrides, its searches and its selection."""
    torch.set_num_threads(1)
    with tempfile.TemporaryDirectory() as scratch:
        runs = []
        for config, overrides in experiments:
            store = AgentStore(RunFolder(tempfile.mkdtemp(dir=scratch)))
            runs.append(make_searches(Study(*load_settings(config, overrides)), store))
        selections = cache(lambda: list(map(choose, runs)))

        def retraining():
            return [search for each in selections() for search in each.retraining()]

        train([search for each in runs for search in each], Launch(), then=retraining)
        yield list(zip(runs, selections(), strict=True))


def judge(selection):
    study = next(iter(selection.choices.values())).search.study
    return assess(backtest(study, selection))
