"""A ReLU network's forward and backward passes, for many agents with weights of their own.

The backward pass is written out, because the time goes into memory traffic as much as into
arithmetic. A CPU takes one agent at a time, so that a layer is still in cache for the next
operation, and an agent's rounding never depends on its neighbours. A GPU takes all at once.
"""

from collections.abc import Mapping, Sequence
from itertools import accumulate
from math import prod
from typing import Any

import torch
from torch import Tensor

_ONEDNN = torch.backends.mkldnn.is_available()
_ONEDNN_LEAST_WORK = 2**21  # Multiplications. Below it, the call costs more than it saves.

# glibc returns freed memory to the system, at a page fault for each 4 KB when it is next needed,
# unless it has seen a larger block freed. This is that block.
torch.empty(31 * 2**20, dtype=torch.uint8)


def _product(left: Tensor, right: Tensor) -> Tensor:
    """`left @ right`. oneDNN uses AVX-512 where torch's default BLAS does not: twice as fast."""
    if _ONEDNN and left.dim() == 2 and left.dtype == torch.float32:
        rows, inner, columns = *left.shape, right.shape[1]
        if min(rows, inner, columns) >= 32 and rows * inner * columns >= _ONEDNN_LEAST_WORK:
            return torch.ops.mkldnn._linear_pointwise(left, right.mT, None, "none", [], "")
    return left @ right


def _blocks(tensor: Tensor, agents: int) -> Sequence[Tensor]:
    if not tensor.is_cpu:
        return [tensor]
    # BLAS rounds differently by where a matrix starts in memory, so each starts as a new one does.
    blocks = [
        block if block.is_contiguous() and not block.data_ptr() % 64 else _fresh(block)
        for block in tensor.unbind()
    ]
    return blocks * (agents // len(tensor))


def _fresh(block: Tensor) -> Tensor:
    return block.clone(memory_format=torch.contiguous_format)


def _joined(blocks: Sequence[Tensor]) -> Tensor:
    return torch.stack(tuple(blocks)) if blocks[0].dim() == 2 else blocks[0]


class Layout:
    """Where each named tensor lies in an agent's row of one flat parameter.

    Each is padded to whole cache lines. Then the optimizer's vector code has no scalar remainder,
    which would round differently for the last agent of a batch.
    """

    def __init__(self, shapes: Mapping[str, Sequence[int]]) -> None:
        self.shapes = dict(shapes)
        padded = [-(-prod(shape) // 16) * 16 for shape in shapes.values()]
        *self.starts, self.size = accumulate(padded, initial=0)

    def views(self, flat: Tensor) -> list[Tensor]:
        places = zip(self.starts, self.shapes.values(), strict=True)
        return [flat[:, at : at + prod(shape)].view(-1, *shape) for at, shape in places]

    @torch.no_grad()
    def pack(self, tensors: Sequence[Tensor]) -> Tensor:
        flat = tensors[0].new_zeros(len(tensors[0]), self.size)
        for view, tensor in zip(self.views(flat), tensors, strict=True):
            view.copy_(tensor)
        return flat


def _forward(observations: Tensor, flat: Tensor, layout: Layout, kept: list[Any] | None) -> Tensor:
    outputs = []
    tensors = (observations, *layout.views(flat))
    for signal, *own in zip(*(_blocks(each, len(flat)) for each in tensors), strict=True):
        weights, inputs = own[0::2], list[Tensor]()
        for weight, bias in zip(weights, own[1::2], strict=True):
            inputs.append(signal.relu_() if inputs else signal)
            signal = _product(weight, signal).add_(bias)
        outputs.append(signal)
        if kept is not None:
            kept.append((weights, inputs))
    return _joined(outputs)


class _Layers(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, observations: Tensor, flat: Tensor, layout: Layout) -> Tensor:
        ctx.kept, ctx.layout = [], layout
        return _forward(observations, flat, layout, ctx.kept)

    @staticmethod
    def backward(ctx: Any, *upstream: Tensor) -> tuple[None, Tensor, None]:
        gradients = []
        errors = _blocks(upstream[0], len(upstream[0]))
        for error, (weights, inputs) in zip(errors, ctx.kept, strict=True):
            own: list[Tensor] = []
            for layer in reversed(range(len(weights))):
                signal = inputs[layer]
                if error.shape[-2] <= signal.shape[-2]:  # BLAS prefers the thin factor first.
                    own[:0] = _product(error, signal.mT), error.sum(-1, keepdim=True)
                else:
                    own[:0] = _product(signal, error.mT).mT, error.sum(-1, keepdim=True)
                if layer:
                    error = _product(weights[layer].mT, error)
                    torch.ops.aten.threshold_backward.grad_input(error, signal, 0, grad_input=error)
            gradients.append(own)
        ctx.kept = None
        return None, ctx.layout.pack([_joined(each) for each in zip(*gradients, strict=True)]), None


def relu_layers(observations: Tensor, flat: Tensor, layout: Layout) -> Tensor:
    """[agents or 1, features, steps] to [agents, outputs, steps].

    The layout lists each layer's weight [out, in], then its bias [out, 1].
    """
    if torch.is_grad_enabled():
        return _Layers.apply(observations, flat, layout)
    return _forward(observations, flat, layout, None)
