"""From marked token ids to one embedding for each pair."""

import numpy as np
import torch
from torch import Tensor, nn
from transformers import AutoConfig, AutoModel, PreTrainedModel

from .configuration import RelationConfig
from .layers import FAMILIES, first_position
from .linear import speed_up
from .marking import HEAD_CLOSE, HEAD_OPEN, MARKERS, TAIL_CLOSE, TAIL_OPEN
from .packing import Indices, plan_attention
from .rows import InputError

MIN_LENGTH = 16
POOLINGS = ("spans", "cls", "pooler")


class PairEncoder(nn.Module):
    """A pretrained encoder, four marker embeddings and the pooling (equation 1 of M3S)."""

    def __init__(self, config: RelationConfig):
        super().__init__()
        if config.encoder_config is None:
            raise InputError("the config names no encoder; build the model with `from_encoder`")
        if config.pooling not in POOLINGS:
            raise InputError(f"pooling is one of {', '.join(POOLINGS)}, not {config.pooling!r}")
        settings = dict(config.encoder_config)
        if settings["model_type"] not in FAMILIES:
            raise InputError(
                f"{settings['model_type']} encoders are not supported; "
                f"use one of the kinds {', '.join(FAMILIES)}"
            )
        if config.dropout is not None:
            rates = [key for key in settings if "dropout" in key and settings[key]]
            settings |= dict.fromkeys(rates, config.dropout)
        inner = AutoConfig.for_model(**settings)
        longest = inner.max_position_embeddings - first_position(inner)
        if not MIN_LENGTH <= config.max_length <= longest:
            raise InputError(f"max_length must lie between {MIN_LENGTH} and {longest}")

        self.backbone = AutoModel.from_config(inner)
        self.backbone.pooler = None  # weights that get no gradient stop distributed training
        speed_up(self.backbone)
        hidden = inner.hidden_size
        self.pooling, self.first_marker = config.pooling, int(inner.vocab_size)
        self.markers = nn.Embedding(len(MARKERS), hidden)
        self.pooler = nn.Linear(hidden, hidden) if config.pooling == "pooler" else None
        self.size: int = 2 * hidden if config.pooling == "spans" else hidden

    @torch.no_grad()
    def adopt(self, pretrained: PreTrainedModel) -> None:
        """Take a pretrained encoder's weights, and draw the markers from among its words."""
        weights = pretrained.state_dict()
        self.backbone.load_state_dict({key: weights[key] for key in self.backbone.state_dict()})
        if self.pooler is not None and "pooler.dense.weight" in weights:
            self.pooler.weight.copy_(weights["pooler.dense.weight"])
            self.pooler.bias.copy_(weights["pooler.dense.bias"])
        spread, centre = torch.std_mean(self.backbone.get_input_embeddings().weight, dim=0)
        self.markers.weight.normal_().mul_(spread).add_(centre)

    def inherit(self, trained: "PairEncoder") -> None:
        """Take a trained model's weights and markers. Its pooling may differ."""
        self.load_state_dict(trained.state_dict(), strict=False)

    def forward(self, input_ids: Tensor, attention_mask: Tensor) -> Tensor:
        """(rows, length) twice -> (rows, size). Inputs on the CPU spare a GPU a wait."""
        real = attention_mask.cpu().numpy().astype(bool)
        ids, lengths = input_ids.cpu().numpy()[real], real.sum(1)
        starts, ends = self._pooled_ranges(ids, lengths)
        edges = np.zeros(len(ids) + 1, dtype=np.int64)
        np.add.at(edges, starts, 1)
        np.add.at(edges, ends, -1)
        pooled = np.flatnonzero(edges.cumsum())

        device = self.markers.weight.device
        inner, last = plan_attention(lengths, pooled, device)
        run = FAMILIES[self.backbone.config.model_type]
        states = run(self.backbone, self._words(torch.from_numpy(ids).to(device)), inner, last)

        start, end = (torch.from_numpy(edge).to(device)[:, None] for edge in (starts, ends))
        inside = (start <= last.queries.tokens) & (last.queries.tokens < end)
        means = ((inside / (end - start)).to(states.dtype) @ states).view(len(lengths), -1)
        return (means if self.pooler is None else self.pooler(means).tanh()).float()

    def _words(self, ids: Tensor) -> Tensor:
        words = self.backbone.get_input_embeddings()(ids.clamp(max=self.first_marker - 1))
        markers = self.markers((ids - self.first_marker).clamp(min=0))
        return torch.where((ids >= self.first_marker)[:, None], markers, words)

    def _pooled_ranges(self, ids: Indices, lengths: Indices) -> tuple[Indices, Indices]:
        """The starts and ends, in the flat batch, of the stretches to average, row by row."""
        places = [np.flatnonzero(ids == self.first_marker + marker) for marker in MARKERS]
        if any(len(found) != len(lengths) for found in places):
            raise InputError("each row needs its four markers; make input_ids with model.tokenize")
        if self.pooling != "spans":
            firsts = lengths.cumsum() - lengths
            return firsts, firsts + 1
        starts = np.stack([places[HEAD_OPEN], places[TAIL_OPEN]], axis=1)
        ends = np.stack([places[HEAD_CLOSE], places[TAIL_CLOSE]], axis=1) + 1
        return starts.ravel(), ends.ravel()
