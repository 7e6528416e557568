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


def _blocks(tensor: Tensor) -> Sequence[Tensor]:
    return tensor.unbind() if tensor.is_cpu else [tensor]


def _joined(blocks: Sequence[Tensor]) -> Tensor:
    return torch.stack(tuple(blocks)) if blocks[0].dim() == 2 else blocks[0]


def _forward(observations: Tensor, matrices: Sequence[Tensor], kept: list[Any] | None) -> Tensor:
    agents = list(zip(*map(_blocks, matrices), strict=True))
    # BLAS rounds differently by where a matrix starts in memory. Copies all start alike.
    views = [torch.constant_pad_nd(each, (0, 0, 0, 1), 1) for each in _blocks(observations)]
    outputs = []
    for (*hidden, last), seen in zip(agents, views * (len(agents) // len(views)), strict=True):
        inputs = [seen]
        for matrix in hidden:
            inputs.append(_product(matrix, inputs[-1], relu=True))
            inputs[-1].select(-2, -1).fill_(1)
        outputs.append(_product(last, inputs[-1]))
        if kept is not None:
            kept.append(inputs)
    return _joined(outputs)


class _Layers(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, observations: Tensor, flat: Tensor, layout: Layout) -> Tensor:
        ctx.kept, ctx.layout, ctx.matrices = [], layout, layout.views(flat)
        return _forward(observations, ctx.matrices, ctx.kept)

    @staticmethod
    def backward(ctx: Any, *upstream: Tensor) -> tuple[None, Tensor, None]:
        flat = upstream[0].new_zeros(len(upstream[0]), ctx.layout.size)
        gradients = _without_spare_rows(ctx.layout.views(flat))
        backward = [
            each[..., :-1].mT.contiguous() for each in _without_spare_rows(ctx.matrices)[1:]
        ]
        by_agent = zip(*map(_blocks, (upstream[0], *backward)), strict=True)
        found: list[list[Tensor]] = [[] for _ in gradients]
        for (error, *weights), inputs in zip(
            reversed(list(by_agent)), reversed(ctx.kept), strict=True
        ):
            error = error.clone(memory_format=torch.contiguous_format)
            found[-1].append(_product(error, inputs[-1].mT))
            for layer in reversed(range(len(weights))):
                error = _product(weights[layer], error)
                _RELU_BACKWARD(error, inputs.pop()[..., :-1, :], 0, grad_input=error)
                found[layer].append(_product(inputs[-1], error.mT))
        for layer, (gradient, blocks) in enumerate(zip(gradients, found, strict=True)):
            joined = _joined(blocks[::-1])
            gradient.copy_(joined if layer == len(backward) else joined.mT)
        ctx.kept = None
        return None, flat, None


def _without_spare_rows(matrices: Sequence[Tensor]) -> list[Tensor]:
    return [*(each[:, :-1] for each in matrices[:-1]), matrices[-1]]


def weights_and_biases(matrices: Sequence[Tensor]) -> dict[str, Tensor]:
    """Views of each layer's weight [agents, out, in] and bias [agents, out, 1]."""
    named = {}
    for layer, matrix in enumerate(_without_spare_rows(matrices)):
        named |= {f"weight{layer}": matrix[..., :-1], f"bias{layer}": matrix[..., -1:]}
    return named


def relu_layers(observations: Tensor, flat: Tensor, layout: Layout) -> Tensor:
    """[agents or 1, features, steps] to [agents, outputs, steps]. The layout lists the matrices."""
    if torch.is_grad_enabled():
        return _Layers.apply(observations, flat, layout)
    return _forward(observations, layout.views(flat), None)
