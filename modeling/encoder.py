"""From marked token ids to one embedding for each pair."""

import numpy as np
import torch
from torch import Tensor, nn
from transformers import AutoConfig, AutoModel, PreTrainedModel

from .configuration import RelationConfig
from .layers import FAMILIES, Attends, first_position
from .linear import speed_up
from .marking import HEAD_CLOSE, HEAD_OPEN, MARKERS, TAIL_CLOSE, TAIL_OPEN
from .packing import Indices, plan_attention, to_device, unpad
from .rows import InputError

MIN_LENGTH = 16
CPU_BATCH_TOKENS, GPU_BATCH_TOKENS = 1536, 32768
POOLINGS = ("spans", "cls", "pooler")


def reverse(embeddings: Tensor) -> Tensor:
    """Those of the same pairs with head and tail swapped, where markers are shared."""
    return embeddings.roll(embeddings.shape[-1] // 2, dims=-1)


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
        self.inner = inner = AutoConfig.for_model(**settings)
        self.longest: int = inner.max_position_embeddings - first_position(inner)
        if not MIN_LENGTH <= config.max_length <= self.longest:
            raise InputError(f"max_length must lie between {MIN_LENGTH} and {self.longest}")
        if (layers := config.encoder_layers) is not None:
            if not 1 <= layers <= inner.num_hidden_layers:
                raise InputError(f"encoder_layers must lie between 1 and {inner.num_hidden_layers}")
            inner.num_hidden_layers = layers

        self.hidden = hidden = int(inner.hidden_size)
        self._build()
        self.pooling, self.first_marker = config.pooling, int(inner.vocab_size)
        self.shared = config.shared_markers and config.pooling == "spans"
        self.markers = nn.Embedding(len(MARKERS), hidden)
        self.pooler = nn.Linear(hidden, hidden) if config.pooling == "pooler" else None
        self.size: int = 2 * hidden if config.pooling == "spans" else hidden

    def _build(self) -> None:
        self.backbone = AutoModel.from_config(self.inner)
        self.backbone.pooler = None  # weights that get no gradient stop distributed training
        speed_up(self.backbone)

    @property
    def batch_tokens(self) -> int:
        return CPU_BATCH_TOKENS if self.markers.weight.is_cpu else GPU_BATCH_TOKENS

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

    def inherit(self, trained: PairEncoder) -> None:
        """Take a trained model's weights and markers. Its pooling may differ."""
        if self.inner.num_hidden_layers > trained.inner.num_hidden_layers:
            raise InputError(f"it has only {trained.inner.num_hidden_layers} layers")
        self.load_state_dict(trained.state_dict(), strict=False)
        if trained.shared:  # it never trained the tail's own markers
            self.markers.weight.data[TAIL_OPEN:] = self.markers.weight.data[:TAIL_OPEN]

    def forward(self, input_ids: Tensor, attention_mask: Tensor) -> Tensor:
        """(rows, length) twice -> (rows, size). Inputs on the CPU spare a GPU a wait."""
        ids, lengths = unpad(input_ids, attention_mask)
        means = self.pool(ids, lengths, *self.pooled_ranges(ids, lengths)).view(len(lengths), -1)
        if self.pooler is not None:
            means = self.pooler(means.to(self.pooler.weight.dtype)).tanh()
        return means.float()

    def pool(self, ids: Indices, lengths: Indices, starts: Indices, ends: Indices) -> Tensor:
        """The mean final state of each stretch of a flat batch. -> (stretches, hidden)"""
        edges = np.zeros(len(ids) + 1, dtype=np.int64)
        np.add.at(edges, starts, 1)
        np.add.at(edges, ends, -1)
        pooled = np.flatnonzero(edges.cumsum())
        states = self.states(ids, lengths, pooled).float()
        start, end, place = (to_device(part, states.device) for part in (starts, ends, pooled))
        inside = (start[:, None] <= place) & (place < end[:, None])
        return (inside / (end - start)[:, None]) @ states

    def states(self, ids: Indices, lengths: Indices, pooled: Indices) -> Tensor:
        """The final states of the `pooled` tokens of a flat batch. -> (pooled, hidden)"""
        device = self.markers.weight.device
        return self.run(to_device(ids, device), *plan_attention(lengths, pooled, device))

    def run(self, ids: Tensor, inner: Attends, last: Attends) -> Tensor:
        return FAMILIES[self.inner.model_type](self.backbone, self._words(ids), inner, last)

    def _words(self, ids: Tensor) -> Tensor:
        words = self.backbone.get_input_embeddings()(ids.clamp(max=self.first_marker - 1))
        which = (ids - self.first_marker).clamp(min=0)
        markers = self.markers(which % TAIL_OPEN if self.shared else which)
        return torch.where((ids >= self.first_marker)[:, None], markers, words)

    def pooled_ranges(self, ids: Indices, lengths: Indices) -> tuple[Indices, Indices]:
        """The starts and ends, in the flat batch, of the stretches to average, row by row."""
        if any(np.count_nonzero(ids == self.first_marker + n) != len(lengths) for n in MARKERS):
            raise InputError("each row needs its four markers; make input_ids with model.tokenize")
        if self.pooling == "spans":
            return self.entity_ranges(ids)
        firsts = lengths.cumsum() - lengths
        return firsts, firsts + 1

    def entity_ranges(self, ids: Indices) -> tuple[Indices, Indices]:
        """The starts and ends of each marked head and then its tail, markers included."""
        places = [np.flatnonzero(ids == self.first_marker + marker) for marker in MARKERS]
        starts = np.stack([places[HEAD_OPEN], places[TAIL_OPEN]], axis=1)
        ends = np.stack([places[HEAD_CLOSE], places[TAIL_CLOSE]], axis=1) + 1
        return starts.ravel(), ends.ravel()
