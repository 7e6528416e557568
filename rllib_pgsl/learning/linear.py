"""A linear layer's arithmetic, by oneDNN's matrix product where that is faster than torch's."""

from typing import Any

import torch
from torch import Tensor

# torch's BLAS does not use AVX-512 on every CPU that has it, and oneDNN does. Nothing else needs
# this private operator: without it, or without AVX-512, a layer is torch's own.
_AVX512 = torch.backends.cpu.get_cpu_capability() == "AVX512"
_ONEDNN: Any = getattr(torch.ops.mkldnn, "_linear_pointwise", None) if _AVX512 else None
_LEAST_WORK = 2**20  # Multiplications. Below it, the call costs more than it saves.


def linear(weight: Tensor, bias: Tensor, inputs: Tensor) -> Tensor:
    """`weight @ inputs + bias`, with steps last, for one agent or with an axis of agents."""
    return (torch.addmm if weight.dim() == 2 else torch.baddbmm)(bias, weight, inputs)


def relu_layer(weight: Tensor, bias: Tensor, inputs: Tensor) -> Tensor:
    """`relu(linear(...))`. Its output must go to one further layer, and nowhere else."""
    if _ONEDNN and weight.dim() == 2 and weight.numel() * inputs.shape[1] >= _LEAST_WORK:
        return _TunedLayer.apply(weight, bias, inputs)
    return linear(weight, bias, inputs).relu_()


def _product(left: Tensor, right: Tensor) -> Tensor:
    """`left @ right.T`"""
    return _ONEDNN.default(left, right, None, "none", [], "")


class _TunedLayer(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, weight: Tensor, bias: Tensor, inputs: Tensor) -> Tensor:
        outputs = _product(weight, inputs.T).add_(bias).relu_()
        ctx.save_for_backward(weight, inputs, outputs)
        return outputs

    @staticmethod
    def backward(ctx: Any, *upstream: Tensor) -> tuple[Tensor, Tensor, Tensor | None]:
        (weight, inputs, outputs), (error,) = ctx.saved_tensors, upstream
        torch.ops.aten.threshold_backward.grad_input(error, outputs, 0, grad_input=error)
        to_inputs = _product(weight.T, error.T) if ctx.needs_input_grad[2] else None
        return _product(inputs, error).T, error.sum(1, keepdim=True), to_inputs
