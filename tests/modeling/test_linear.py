import pytest
import torch
from torch import nn

from relsieve.modeling import linear


@pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="needs oneDNN")
@pytest.mark.parametrize("bias", [True, False])
def test_values_and_gradients_equal_torchs_own(monkeypatch, bias):
    monkeypatch.setattr(linear, "_AVAILABLE", True)
    layer, inputs, results = nn.Linear(24, 40, bias), torch.randn(33, 24, requires_grad=True), []
    for _ in range(2):
        output = layer(inputs)
        results.append(
            [output, *torch.autograd.grad(output.sin().sum(), [inputs, *layer.parameters()])]
        )
        linear.speed_up(layer)
    assert results[0][0].grad_fn.name() != results[1][0].grad_fn.name()
    torch.testing.assert_close(*results)
