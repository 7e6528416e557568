"""Many tensors, each with an axis of agents, as one tensor of shape [agents, size]."""

from collections.abc import Mapping, Sequence
from itertools import accumulate
from math import prod

import torch
from torch import Tensor


class Layout:
    """Each tensor is padded to whole cache lines. The optimizer's vector code then has no scalar
    remainder, which would round differently for the last agent of a batch."""

    def __init__(self, shapes: Mapping[str, Sequence[int]]) -> None:
        self.shapes = dict(shapes)
        padded = [-(-prod(shape) // 16) * 16 for shape in shapes.values()]
        *self.starts, self.size = accumulate(padded, initial=0)

    def views(self, flat: Tensor) -> list[Tensor]:
        places = zip(self.starts, self.shapes.values(), strict=True)
        return [flat.narrow(1, at, prod(shape)).view(-1, *shape) for at, shape in places]

    @torch.no_grad()
    def pack(self, tensors: Sequence[Tensor]) -> Tensor:
        flat = tensors[0].new_zeros(len(tensors[0]), self.size)
        for view, tensor in zip(self.views(flat), tensors, strict=True):
            view.copy_(tensor)
        return flat
