"""What the peers with environments of their own kind share."""

import numpy as np

from rllib_pgsl.market.payoffs import PayoffTables


def read(path, envs):
    """Features [rows, features], rewards [rows, actions], and each environment's first row.

    Those rows are spread evenly, so that a batch covers the whole market, as one of ours does.
    """
    tables = PayoffTables.load(path)
    first_rows = np.arange(envs) * len(tables.features) // envs
    return tables.features, tables.net[..., 0] / tables.deviations[0], first_rows


def as_ours(layers):
    """From each layer's weight [agents, out, in] and bias [agents, out]."""
    named = {}
    for index, (weight, bias) in enumerate(layers):
        named |= {f"weight{index}": weight, f"bias{index}": bias[..., None]}
    return named
