"""A linear layer in 8-bit integers, for which no row can change another's answer.

onnxruntime's dynamic quantisation takes one scale from the whole batch. Here each token is divided
by its own largest value, which is also more exact, and each output has its own weight scale.
"""

import torch
from torch import Tensor, nn
from torch.onnx.ops import symbolic

# Without VNNI instructions a CPU adds pairs of products in 16 bits, and full weights overflow that.
WEIGHT_LEVELS, INPUT_LEVELS, INPUT_ZERO = 64, 127, 128


class Int8Linear(nn.Module):
    weight: Tensor  # (inputs, outputs)
    scale: Tensor  # (outputs,)
    step: Tensor
    zero: Tensor

    def __init__(self, layer: nn.Linear):
        super().__init__()
        weight = layer.weight.detach().T
        self.register_buffer("scale", weight.abs().amax(dim=0).clamp(min=1e-12) / WEIGHT_LEVELS)
        self.register_buffer("weight", (weight / self.scale).round().to(torch.int8).contiguous())
        self.register_buffer("step", torch.tensor(1 / INPUT_LEVELS))
        self.register_buffer("zero", torch.tensor(INPUT_ZERO, dtype=torch.uint8))
        self.bias = layer.bias

    def forward(self, tokens: Tensor) -> Tensor:
        """Only an ONNX export can run this."""
        reach = (
            torch.maximum(tokens.amax(dim=-1, keepdim=True), -tokens.amin(dim=-1, keepdim=True))
            + 1e-12
        )
        levels = symbolic(
            "QuantizeLinear",
            (tokens / reach, self.step, self.zero),
            dtype=torch.uint8,
            shape=tokens.shape,
            version=20,
        )
        products = symbolic(
            "com.microsoft::MatMulIntegerToFloat",
            (levels, self.weight, self.step, self.scale, self.zero),
            dtype=torch.float32,
            shape=(*tokens.shape[:-1], len(self.scale)),
            version=1,
        )
        return products * reach if self.bias is None else products * reach + self.bias
