"""Run a transformers encoder's own modules over packed tokens.

Each function takes (tokens, hidden) word embeddings and returns the final states of the pooled
tokens alone: no later layer reads the others, so the last layer skips them. The results equal
those of the encoder's own `forward`.
"""

from collections.abc import Callable, Iterator
from typing import Any, Protocol

import torch
from torch import Tensor


class Attends(Protocol):
    """How a batch is laid out for attention. `packing.Attention` describes the methods."""

    position: Tensor

    def select(self, values: Tensor) -> Tensor: ...

    def __call__(
        self, query: Tensor, key: Tensor, value: Tensor, dropout: float, window: int | None = None
    ) -> Tensor: ...


def _schedule(layers: Any, inner: Attends, last: Attends) -> Iterator[tuple[Any, Attends]]:
    return zip(layers, [inner] * (len(layers) - 1) + [last], strict=True)


def _embed(model: Any, words: Tensor, position: Tensor) -> Tensor:
    hidden: Tensor = model.embeddings(None, inputs_embeds=words[None], position_ids=position[None])
    return hidden[0]


def _attend(
    model: Any, hidden: Tensor, attend: Attends, projections: tuple[Any, Any, Any], dropout: float
) -> Tensor:
    query, key, value = (
        project(source).unflatten(-1, (model.config.num_attention_heads, -1))
        for project, source in zip(
            projections, (attend.select(hidden), hidden, hidden), strict=True
        )
    )
    return attend(query, key, value, dropout if model.training else 0.0)


def first_position(config: Any) -> int:
    """RoBERTa's kin count positions from just past the padding id."""
    return int(config.pad_token_id) + 1 if config.model_type.endswith("roberta") else 0


def _bert(model: Any, words: Tensor, inner: Attends, last: Attends) -> Tensor:
    hidden = _embed(model, words, inner.position + first_position(model.config))
    for layer, attend in _schedule(model.encoder.layer, inner, last):
        own = layer.attention.self
        mixed = _attend(model, hidden, attend, (own.query, own.key, own.value), own.dropout.p)
        hidden = layer.attention.output(mixed, attend.select(hidden))
        hidden = layer.output(layer.intermediate(hidden), hidden)
    return hidden


def _distilbert(model: Any, words: Tensor, inner: Attends, last: Attends) -> Tensor:
    hidden = _embed(model, words, inner.position)
    for layer, attend in _schedule(model.transformer.layer, inner, last):
        own = layer.attention
        mixed = _attend(model, hidden, attend, (own.q_lin, own.k_lin, own.v_lin), own.dropout.p)
        hidden = layer.sa_layer_norm(own.out_lin(mixed) + attend.select(hidden))
        hidden = layer.output_layer_norm(layer.ffn(hidden) + hidden)
    return hidden


def _modernbert(model: Any, words: Tensor, inner: Attends, last: Attends) -> Tensor:
    hidden: Tensor = model.embeddings(inputs_embeds=words)
    angles = {
        kind: model.rotary_emb(hidden, inner.position[None], kind)
        for kind in set(model.config.layer_types)
    }
    for layer, attend in _schedule(model.layers, inner, last):
        own, kind = layer.attn, layer.attention_type
        projected = own.Wqkv(layer.attn_norm(hidden)).unflatten(-1, (3, -1, own.head_dim))
        query, key, value = projected.unbind(1)
        mixed = attend(
            attend.select(_rotate(query, *angles[kind])),
            _rotate(key, *angles[kind]),
            value,
            own.attention_dropout if model.training else 0.0,
            window=model.config.sliding_window if kind == "sliding_attention" else None,
        )
        hidden = attend.select(hidden) + own.out_drop(own.Wo(mixed))
        hidden = hidden + layer.mlp(layer.mlp_norm(hidden))
    final: Tensor = model.final_norm(hidden)
    return final


def _rotate(heads: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    """Rotary positions: (tokens, heads, size) by angles of shape (1, tokens, size)."""
    low, high = heads.chunk(2, dim=-1)
    turned = heads * cos[0, :, None] + torch.cat([-high, low], dim=-1) * sin[0, :, None]
    return turned.to(heads.dtype)


FAMILIES: dict[str, Callable[[Any, Tensor, Attends, Attends], Tensor]] = {
    "bert": _bert,
    "roberta": _bert,
    "xlm-roberta": _bert,
    "distilbert": _distilbert,
    "modernbert": _modernbert,
}
