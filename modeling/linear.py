"""Single-precision matrix products through oneDNN, on CPUs with AVX-512.

Torch's default there is MKL, which leaves those instructions unused on AMD's processors and so
runs at half the speed. The results are the same, to rounding.
"""

import os

import torch
from torch import Tensor, nn
from torch.nn.functional import linear

_AVAILABLE = torch.backends.mkldnn.is_available() and (
    torch.backends.cpu.get_cpu_capability() == "AVX512"
)


class Linear(nn.Linear):
    def forward(self, input: Tensor) -> Tensor:
        single = input.dtype == torch.float32 and not torch.is_autocast_enabled("cpu")
        if _AVAILABLE and input.is_cpu and single:
            return linear(input.to_mkldnn(), self.weight, self.bias).to_dense()
        return super().forward(input)


def speed_up(model: nn.Module) -> None:
    """Turn a model's linear layers into these. Their weights and names stay as they are."""
    # Packed batches seldom repeat a shape, so oneDNN's large caches only cost memory: gigabytes.
    os.environ.setdefault("LRU_CACHE_CAPACITY", "16")
    os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "64")
    for module in model.modules():
        if type(module) is nn.Linear:
            module.__class__ = Linear
