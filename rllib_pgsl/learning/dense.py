"""A ReLU network's forward and backward passes, for many agents with weights of their own.

The backward pass is written out, because the time goes into memory traffic as much as into
arithmetic. A CPU takes one agent at a time, so that a layer is still in cache for the next
operation, and an agent's rounding never depends on its neighbours. A GPU takes all at once.

A bias is the last column of its layer's matrix, and meets a row of ones under the layer's input.
Each hidden matrix ends in a row of zeros, which makes room for that row in its output.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from rllib_pgsl.learning.layout import Layout

_ONEDNN = torch.backends.mkldnn.is_available() and torch.ops.mkldnn._linear_pointwise.default
_ONEDNN_LEAST_WORK = 2**20  # Multiplications. Below it, the call costs more than it saves.
_RELU_BACKWARD = torch.ops.aten.threshold_backward.grad_input

# glibc returns freed memory to the system, at a page fault for each 4 KB when it is next needed,
# unless it has seen a larger block freed. This is that block.
torch.empty(31 * 2**20, dtype=torch.uint8)


def _product(left: Tensor, right: Tensor, relu: bool = False) -> Tensor:
    """`left @ right`. oneDNN uses AVX-512 where torch's default BLAS may not: twice as fast."""
    if _ONEDNN and left.dim() == 2 and left.numel() * right.shape[1] >= _ONEDNN_LEAST_WORK:
        return _ONEDNN(left, right.mT, None, "relu" if relu else "none", [], "")
    return (left @ right).relu_() if relu else left @ right


class Layers:
    """Views of one parameter, made once: at this size a view costs as much as an addition."""

    def __init__(self, flat: Tensor, layout: Layout) -> None:
        self.flat, self._gradient = flat.detach(), torch.zeros_like(flat)
        matrices = layout.views(self.flat)
        self._matrices = _by_block(matrices)
        self._back = _by_block([each[..., :-1].mT for each in _without_spare_rows(matrices)])
        *hidden, last = _without_spare_rows(layout.views(self._gradient))
        self._slots = _by_block([*(each.mT for each in hidden), last])

    def views(self, flat: Tensor) -> bool:
        """False once the parameter has been moved or copied, or for another share of agents."""
        return (flat.data_ptr(), flat.shape) == (self.flat.data_ptr(), self.flat.shape)

    def __call__(self, observations: Tensor, flat: Tensor) -> Tensor:
        """[agents or 1, features, steps] to [agents, outputs, steps]."""
        if torch.is_grad_enabled():
            return _Differentiable.apply(observations, flat, self)
        return self.forward(observations, kept=None)

    def forward(self, observations: Tensor, kept: list[list[Tensor]] | None) -> Tensor:
        # BLAS rounds differently by where a matrix starts in memory. Copies all start alike.
        views = [torch.constant_pad_nd(each, (0, 0, 0, 1), 1) for each in _blocks(observations)]
        views *= len(self._matrices) // len(views)
        outputs = []
        for (*hidden, last), seen in zip(self._matrices, views, strict=True):
            inputs = [seen]
            for matrix in hidden:
                inputs.append(_product(matrix, inputs[-1], relu=True))
                inputs[-1].select(-2, -1).fill_(1)
            outputs.append(_product(last, inputs[-1]))
            if kept is not None:
                kept.append(inputs)
        return torch.stack(outputs) if observations.is_cpu else outputs[0]

    def backward(self, upstream: Tensor, kept: list[list[Tensor]]) -> Tensor:
        """The last agent goes first, since its layers are the likeliest to be in cache."""
        blocks = list(zip(_blocks(upstream), kept, self._back, self._slots, strict=True))
        for error, inputs, back, slots in reversed(blocks):
            error = error.clone(memory_format=torch.contiguous_format)
            slots[-1].copy_(_product(error, inputs[-1].mT))
            for layer in reversed(range(1, len(slots))):
                error = _product(back[layer], error)
                _RELU_BACKWARD(
                    error, inputs.pop().narrow(-2, 0, error.shape[-2]), 0, grad_input=error
                )
                slots[layer - 1].copy_(_product(inputs[-1], error.mT))
        return self._gradient.clone()


class _Differentiable(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, observations: Tensor, flat: Tensor, layers: Layers) -> Tensor:
        ctx.layers, ctx.kept = layers, []
        return layers.forward(observations, ctx.kept)

    @staticmethod
    def backward(ctx: Any, *upstream: Tensor) -> tuple[None, Tensor, None]:
        return None, ctx.layers.backward(upstream[0], ctx.kept), None


def _blocks(tensor: Tensor) -> Sequence[Tensor]:
    return tensor.unbind() if tensor.is_cpu else [tensor]


def _by_block(tensors: Sequence[Tensor]) -> list[tuple[Tensor, ...]]:
    return list(zip(*map(_blocks, tensors), strict=True))


def _without_spare_rows(matrices: Sequence[Tensor]) -> list[Tensor]:
    return [*(each[:, :-1] for each in matrices[:-1]), matrices[-1]]


def weights_and_biases(matrices: Sequence[Tensor]) -> dict[str, Tensor]:
    """Views of each layer's weight [agents, out, in] and bias [agents, out, 1]."""
    named: dict[str, Tensor] = {}
    for layer, matrix in enumerate(_without_spare_rows(matrices)):
        named |= {f"weight{layer}": matrix[..., :-1], f"bias{layer}": matrix[..., -1:]}
    return named
