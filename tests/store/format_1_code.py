"""The plug-ins that `format-1-code/` was trained with."""

from torch import nn

from rllib_pgsl.learning.labels import on_action_taken

SPAN = 5
ACTIVATION = nn.Tanh()


def trend(bars):
    return bars["price"].pct_change(SPAN)


def halved(batch, policy, options):
    return on_action_taken(batch, policy, batch.advantages / 2)


def small(inputs, outputs):
    return nn.Sequential(nn.Linear(inputs, 2), ACTIVATION, nn.Linear(2, outputs))
