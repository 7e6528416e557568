"""The machine's limit: a large float32 product, counted in the steps that its work would train."""

from itertools import pairwise

import torch

_SIZE = 1024
_PRODUCTS = {
    "torch.mm": torch.mm,
    "numpy": lambda left, right: left.numpy() @ right.numpy(),
    "oneDNN": lambda x, weight: torch.ops.mkldnn._linear_pointwise(x, weight, None, "none", [], ""),
}
LIBRARIES = [name for name in _PRODUCTS if name != "oneDNN" or torch.backends.mkldnn.is_available()]


def flop_per_step(widths):
    """Each layer's output and weight gradient, and its input gradient unless it is the first."""
    layers = [2 * inputs * outputs for inputs, outputs in pairwise(widths)]
    return 3 * sum(layers) - layers[0]


class Product:
    def __init__(self, library, widths):
        self.multiply, self.steps = _PRODUCTS[library], 2 * _SIZE**3 / flop_per_step(widths)

    def start(self, seed, updates):
        self.factors = torch.randn(2, _SIZE, _SIZE).unbind()

    def train(self):
        self.multiply(*self.factors)
        return self.steps
