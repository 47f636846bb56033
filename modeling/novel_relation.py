"""`BertForNovelRelation`: k trained relations, or `<novel>`."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, linear, normalize, one_hot
from transformers.modeling_outputs import SequenceClassifierOutput

from .added_relations import AddedRelations
from .base import RelationModel
from .configuration import NovelRelationConfig
from .conformal import conformal_threshold
from .encoder import reverse
from .m3s import (
    IGNORED,
    Strategy,
    add_pseudo_novel,
    convex_combination,
    irregular_replacement,
    m3s_loss,
    regional_replacement,
)
from .predictor import Judge, Verdicts
from .rows import InputError, Rows, no_relation_among
from .screen import Screen
from .support import Support

# How much of a relation's own mean novelty is taken out, and the rows at which half of that is.
OFFSET_SHARE, OFFSET_ROWS = 0.75, 5
UNRELATED = 9  # pairs in real text for each related one, as in CoNLL04's dev file
WIDE_SHARE = 0.2  # of the false alarm rate, for unrelated pairs


class Evidence(NamedTuple):
    logits: Tensor  # (rows, k)
    signals: Tensor  # (rows, signals) that rise with novelty, the M3S margin first

    @classmethod
    def join(cls, parts: Iterable[Evidence]) -> Evidence:
        return cls(*map(torch.cat, zip(*parts, strict=True)))


class BertForNovelRelation(RelationModel):
    """Names the relation between two entities, or says that it is none that it was trained on."""

    config_class = NovelRelationConfig
    config: NovelRelationConfig
    references: Tensor  # (num_references, size) unit embeddings of training rows
    reference_labels: Tensor  # (num_references,)
    signal_stats: Tensor  # (2, signals) the mean and spread of each signal over known rows
    relation_offsets: Tensor  # (k,) taken from the novelty of the rows closest to each relation
    calibration: Tensor  # (num_calibration,) sorted novelty scores of held-out known rows

    def __init__(self, config: NovelRelationConfig):
        super().__init__(config)
        size, known = self.encoder.size, len(config.relations)
        self.classifier: nn.Linear | None
        self.m3s_head: nn.Module
        if config.head == "linear":
            self.classifier, self.m3s_head = None, nn.Linear(size, known + 1)
        elif config.head == "cosine":
            self.classifier = nn.Linear(size, known, bias=False)
            self.m3s_head = nn.Sequential(
                nn.Linear(size, size), nn.GELU(), nn.Linear(size, known + 1)
            )
        else:
            raise InputError(f"head is cosine or linear, not {config.head!r}")
        # Classes that are never the answer: each relation reversed, and then any other pair.
        decoyed = config.head == "cosine" and (config.reversed_share or config.mismatched_share)
        self.decoys = nn.Linear(size, known + 1, bias=False) if decoyed else None
        self.mismatched_label = 2 * known
        self.screen = Screen(self.encoder.hidden) if config.screened else None
        self.register_buffer("references", torch.zeros(config.num_references, size))
        self.register_buffer("reference_labels", torch.zeros(config.num_references).long())
        self.register_buffer("signal_stats", torch.ones(2, len(self.signal_weights)))
        self.register_buffer("relation_offsets", torch.zeros(known))
        self.register_buffer("calibration", torch.zeros(config.num_calibration))
        self.post_init()  # type: ignore[no-untyped-call]

    def forward(
        self, input_ids: Tensor, attention_mask: Tensor, labels: Tensor | None = None
    ) -> SequenceClassifierOutput:
        """Logits for the k relations and then `<novel>`, and with `labels` the training loss.

        The inputs come from `tokenize`. The logits are not calibrated: `predict` is.
        """
        embeddings = self.encoder(input_ids, attention_mask)
        features = self._features(embeddings)
        known, margin = self._logits(features)
        logits = torch.cat([known, (known.amax(dim=1) + margin)[:, None]], dim=1)
        loss = None
        if labels is not None:
            loss = self._loss(embeddings, self.placed(labels))
        return SequenceClassifierOutput(loss=loss, logits=logits, hidden_states=(embeddings,))

    def _features(self, embeddings: Tensor) -> Tensor:
        embeddings = embeddings if self.classifier is None else normalize(embeddings)
        return embeddings.to(self.signal_stats.dtype)

    def _logits(self, features: Tensor) -> tuple[Tensor, Tensor]:
        """The known relations' logits, and how far M3S puts `<novel>` above its best relation."""
        m3s = self.m3s_head(features).float() / self.config.temperature
        margin = m3s[:, -1] - m3s[:, :-1].amax(dim=1)
        if self.classifier is None:
            return m3s[:, :-1], margin
        return self._cosine_logits(features, self.classifier), margin

    def _cosine_logits(self, features: Tensor, classes: nn.Linear) -> Tensor:
        return linear(features, normalize(classes.weight)).float() / self.config.temperature

    def class_logits(self, embeddings: Tensor) -> Tensor:
        """(rows, size) -> (rows, k), or (rows, 2k + 1) with the decoys after the relations."""
        features = self._features(embeddings)
        if self.classifier is None:
            return self._logits(features)[0]
        layers = filter(None, (self.classifier, self.decoys))
        return torch.cat([self._cosine_logits(features, layer) for layer in layers], dim=1)

    def _loss(self, embeddings: Tensor, labels: Tensor) -> Tensor:
        config = self.config
        features = self._features(embeddings)
        known = len(self.relation_offsets)
        strategies: list[tuple[Strategy, bool, int | None]] = [
            (convex_combination, config.convex_combination, config.num_convex),
            (regional_replacement, config.regional_replacement, config.num_regional),
            (irregular_replacement, config.irregular_replacement, config.num_irregular),
        ]
        counts = [(mix, len(labels) if n is None else n) for mix, on, n in strategies if on]
        # Pseudo-novel rows cost accuracy on known relations when they reach the encoder.
        source = features if self.classifier is None else features.detach()
        mixed, targets = add_pseudo_novel(source, labels.clamp(max=known), known, counts)
        loss = m3s_loss(self.m3s_head(self._features(mixed)), targets, config.temperature)
        if self.classifier is None:
            return loss
        embeddings, labels = self._with_reversed(embeddings, labels)
        return loss + cross_entropy(self.class_logits(embeddings), labels, ignore_index=IGNORED)

    def _with_reversed(self, embeddings: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
        """Add rows with head and tail swapped. They cost no pass of the encoder."""
        relations, count = self.config.relations, round(self.config.reversed_share * len(labels))
        if self.decoys is None or not self.encoder.shared:
            return embeddings, labels
        own = labels[:count]
        swapped = torch.where(own < len(relations), own + len(relations), own)
        if (none := no_relation_among(relations)) in relations:  # its reverse may be anything
            swapped = swapped.masked_fill(own == relations.index(none), IGNORED)
        return torch.cat([embeddings, reverse(embeddings[:count])]), torch.cat([labels, swapped])

    def known_logits(self, embeddings: Tensor) -> Tensor:
        return self.class_logits(embeddings)[:, : len(self.relation_offsets)]

    @property
    def guesses_unrelated(self) -> bool:
        return self.decoys is not None and self.config.mismatched_share > 0

    @property
    def confidence(self) -> float:
        """The `relatedness` that a triple needs: more, the fewer unrelated pairs training saw."""
        return (
            UNRELATED / (UNRELATED + self.config.mismatched_share)
            if self.guesses_unrelated
            else 0.5
        )

    @torch.no_grad()
    def relatedness(self, embeddings: Tensor) -> Tensor:
        """The confidence that each pair is related at all, and 0 where it reads better reversed."""
        shares, relations = self.class_logits(embeddings).softmax(dim=1), self.config.relations
        unrelated = shares[:, self.mismatched_label :].sum(dim=1)
        if (none := no_relation_among(relations)) in relations:
            unrelated += shares[:, relations.index(none)]
        return (1 - unrelated) * (shares[:, : self.mismatched_label].argmax(dim=1) < len(relations))

    @torch.no_grad()
    def evidence(self, embeddings: Tensor) -> Evidence:
        known, margin = self._logits(features := self._features(embeddings))
        signals = [margin] if self.classifier is None else [margin, -known.amax(dim=1)]
        if self.config.neighbours:
            similarity = normalize(embeddings) @ self.references.float().T
            nearest = similarity.topk(min(self.config.neighbours, len(self.references))).values
            signals.append(-nearest.mean(dim=1))
        if self.decoys is not None and self.config.decoy_weight:
            # A new relation is often much like a known one the other way round.
            signals.append(self._cosine_logits(features, self.decoys)[:, :-1].amax(dim=1))
        return Evidence(known, torch.stack(signals, dim=1))

    @property
    def signal_weights(self) -> list[float]:
        """In the order of `evidence`."""
        config = self.config
        weights = [1.0] if self.classifier is None else [config.m3s_weight, 1.0]
        weights += [config.neighbour_weight] * bool(config.neighbours)
        return weights + [config.decoy_weight] * bool(self.decoys and config.decoy_weight)

    def novelty_scores(self, evidence: Evidence) -> Tensor:
        """The weighted mean of the standardised signals, less the closest relation's offset."""
        logits, signals = evidence
        mean, spread = self.signal_stats.unbind()
        weights = signals.new_tensor(self.signal_weights)
        scores = (signals - mean) / spread @ (weights / weights.sum())
        return scores - self.relation_offsets[logits.argmax(dim=1)]

    @torch.no_grad()
    def imprint(self, embeddings: Tensor, labels: Tensor) -> None:
        """Point each class's weights at the mean of its rows, as a start for training."""
        embeddings, labels = self._with_reversed(embeddings, labels.to(self.device))
        layers = [*filter(None, (self.classifier, self.decoys))]
        sizes = [layer.out_features for layer in layers]
        for layer, first in zip(layers, (0, *sizes), strict=False):
            classes = torch.arange(first, first + layer.out_features, device=self.device)
            members = (classes[:, None] == labels).float()
            means = normalize(members @ normalize(embeddings)) * layer.weight.norm(
                dim=1, keepdim=True
            )
            layer.weight.copy_(torch.where(members.any(dim=1, keepdim=True), means, layer.weight))

    def set_references(self, embeddings: Tensor, labels: Tensor) -> None:
        """Keep training rows' embeddings, for the neighbour score and for added relations."""
        self.references, self.reference_labels = normalize(embeddings), labels.to(self.device)
        self.config.num_references = len(self.references)

    def calibrate(
        self, typical: Evidence, held_out: Evidence, labels: Tensor | None = None
    ) -> None:
        """Fit the novelty score, from the `evidence` on two sets of known rows.

        Args:
            typical: Rows that put the signals on one scale.
            held_out: Rows that chose nothing else. They set the thresholds.
            labels: The relations of `typical`. Given these, a relation with few training rows,
                whose rows all look strange, gets a more lenient threshold.
        """
        spread = typical.signals.std(dim=0, correction=0).clamp(min=1e-3)
        self.signal_stats = torch.stack([typical.signals.mean(dim=0), spread])
        self.relation_offsets.zero_()
        if labels is not None:
            members = one_hot(labels.to(self.device), len(self.relation_offsets)).T.float()
            totals = members @ self.novelty_scores(typical)
            self.relation_offsets = OFFSET_SHARE * totals / (members.sum(dim=1) + OFFSET_ROWS)
        self.calibration = self.novelty_scores(held_out).sort().values
        self.config.num_calibration = len(self.calibration)

    def widen(self, label: int, held_out: Evidence) -> None:
        """Ease the threshold of a class whose rows are of all kinds, as unrelated pairs are.

        They are also most pairs, so at the usual rate they would drown the novel ones.
        """
        rate = self.resolve_rate(None) or 0.0
        own = self.novelty_scores(held_out).quantile(1 - rate * WIDE_SHARE)
        self.relation_offsets[label] += (own - self.calibration.quantile(1 - rate)).clamp(min=0)

    def judge(self, support: Rows | None, false_alarm_rate: float | None) -> Judge:
        if not len(self.calibration):
            raise InputError("this model is not calibrated; train it with `relsieve train`")
        rate = self.resolve_rate(false_alarm_rate)
        threshold = None if rate is None else conformal_threshold(self.calibration, rate)
        own = _TrainedJudge(self, self.config.relations, threshold)
        if support is None:
            return own
        trained = Support(own.relations, self.reference_labels, self.references.float())
        added = AddedRelations(trained, self.encode_support(support, own.relations))
        return _ExtendedJudge(own, added, added.relations)


@dataclass
class _TrainedJudge:
    model: BertForNovelRelation
    relations: list[str]
    threshold: Tensor | None  # without one, the paper's (k + 1)-way argmax decides

    def __call__(self, embeddings: Tensor) -> Verdicts:
        evidence = self.model.evidence(embeddings)
        score, closest = evidence.logits.softmax(dim=1).max(dim=1)
        novelty = self.model.novelty_scores(evidence)
        novel = evidence.signals[:, 0] > 0 if self.threshold is None else novelty > self.threshold
        return Verdicts(closest, score, novelty.sigmoid(), novel)


@dataclass
class _ExtendedJudge:
    """Added relations take the rows that they claim. The others keep the model's own verdict."""

    own: Judge
    added: AddedRelations
    relations: list[str]

    def __call__(self, embeddings: Tensor) -> Verdicts:
        own, claims = self.own(embeddings), self.added(embeddings)
        taken = claims.nearer & (claims.doubt < 0.5)
        closer = taken | (claims.nearer & own.novel)
        return Verdicts(
            torch.where(closer, claims.closest, own.closest),
            torch.where(closer, claims.score, own.score),
            torch.where(taken, own.novelty.minimum(claims.doubt), own.novelty),
            own.novel & ~taken,
        )
