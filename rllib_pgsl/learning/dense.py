"""A ReLU network's forward and backward passes, for many agents with weights of their own.

The backward pass is written out, because the time goes into memory traffic as much as into
arithmetic. A CPU takes one agent at a time, so that a layer is still in cache for the next
operation, and an agent's rounding never depends on its neighbours. A GPU takes all at once.
"""

from collections.abc import Sequence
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


class _Layers(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, keep: bool, observations: Tensor, *parameters: Tensor) -> Tensor:
        agents = len(parameters[0])
        outputs, ctx.kept = [], []
        for signal, *own in zip(
            *(_blocks(tensor, agents) for tensor in (observations, *parameters)), strict=True
        ):
            weights, inputs = own[0::2], []
            for weight, bias in zip(weights, own[1::2], strict=True):
                inputs.append(signal.relu_() if inputs else signal)
                signal = _product(weight, signal).add_(bias)
            outputs.append(signal)
            if keep:
                ctx.kept.append((weights, inputs))
        return _joined(outputs)

    @staticmethod
    def backward(ctx: Any, *upstream: Tensor) -> tuple[Tensor | None, ...]:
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
        return None, None, *map(_joined, zip(*gradients, strict=True))


def relu_layers(observations: Tensor, parameters: Sequence[Tensor]) -> Tensor:
    """[agents or 1, features, steps] to [agents, outputs, steps].

    Args:
        parameters: Each layer's weight [agents, out, in], then its bias [agents, out, 1].
    """
    return _Layers.apply(torch.is_grad_enabled(), observations, *parameters)
