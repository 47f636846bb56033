"""`BertForNovelRelation`: k trained relations, or `<novel>`."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, linear, normalize
from transformers.modeling_outputs import SequenceClassifierOutput

from .base import Judge, RelationModel, Verdicts
from .configuration import NovelRelationConfig
from .conformal import conformal_threshold
from .m3s import (
    Strategy,
    add_pseudo_novel,
    convex_combination,
    irregular_replacement,
    m3s_loss,
    regional_replacement,
)
from .rows import InputError, Rows


class BertForNovelRelation(RelationModel):
    """Names the relation between two entities, or says that it is none that it was trained on."""

    config_class = NovelRelationConfig
    config: NovelRelationConfig
    references: Tensor  # (num_references, size) unit embeddings of training rows
    reference_labels: Tensor  # (num_references,)
    signal_stats: Tensor  # (2, signals) the mean and spread of each signal over known rows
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
        signals = 1 + (config.head == "cosine") + (config.neighbours > 0)
        self.register_buffer("references", torch.zeros(config.num_references, size))
        self.register_buffer("reference_labels", torch.zeros(config.num_references).long())
        self.register_buffer("signal_stats", torch.ones(2, signals))
        self.register_buffer("calibration", torch.zeros(config.num_calibration))
        self.post_init()  # type: ignore[no-untyped-call]

    def forward(
        self, input_ids: Tensor, attention_mask: Tensor, labels: Tensor | None = None
    ) -> SequenceClassifierOutput:
        """Logits for the k relations and then `<novel>`, and with `labels` the training loss.

        The inputs come from `tokenize`. The logits are not calibrated: `predict` is.
        """
        features = self._features(self.encoder(input_ids, attention_mask))
        known, margin = self._logits(features)
        logits = torch.cat([known, (known.amax(dim=1) + margin)[:, None]], dim=1)
        loss = None if labels is None else self._loss(features, known, labels.to(known.device))
        return SequenceClassifierOutput(loss=loss, logits=logits)

    def _features(self, embeddings: Tensor) -> Tensor:
        embeddings = embeddings if self.classifier is None else normalize(embeddings)
        return embeddings.to(self.dtype)

    def _logits(self, features: Tensor) -> tuple[Tensor, Tensor]:
        """The known relations' logits, and how far M3S puts `<novel>` above its best relation."""
        m3s = self.m3s_head(features).float() / self.config.temperature
        margin = m3s[:, -1] - m3s[:, :-1].amax(dim=1)
        if self.classifier is None:
            return m3s[:, :-1], margin
        cosines = linear(features, normalize(self.classifier.weight))
        return cosines.float() / self.config.temperature, margin

    def _loss(self, features: Tensor, known: Tensor, labels: Tensor) -> Tensor:
        config = self.config
        strategies: list[tuple[Strategy, bool, int | None]] = [
            (convex_combination, config.convex_combination, config.num_convex),
            (regional_replacement, config.regional_replacement, config.num_regional),
            (irregular_replacement, config.irregular_replacement, config.num_irregular),
        ]
        counts = [(mix, len(labels) if n is None else n) for mix, on, n in strategies if on]
        # Pseudo-novel rows cost accuracy on known relations when they reach the encoder.
        source = features if self.classifier is None else features.detach()
        mixed, targets = add_pseudo_novel(source, labels, known.shape[1], counts)
        loss = m3s_loss(self.m3s_head(self._features(mixed)), targets, config.temperature)
        return loss if self.classifier is None else loss + cross_entropy(known, labels)

    @torch.no_grad()
    def known_logits(self, embeddings: Tensor) -> Tensor:
        """(rows, size) -> (rows, k)"""
        return self._logits(self._features(embeddings))[0]

    @torch.no_grad()
    def signals(self, embeddings: Tensor) -> tuple[Tensor, Tensor]:
        """The known logits, and (rows, signals) that rise with novelty, the M3S margin first."""
        known, margin = self._logits(self._features(embeddings))
        signals = [margin] if self.classifier is None else [margin, -known.amax(dim=1)]
        if self.config.neighbours:
            similarity = normalize(embeddings) @ self.references.float().T
            nearest = similarity.topk(min(self.config.neighbours, len(self.references))).values
            signals.append(-nearest.mean(dim=1))
        return known, torch.stack(signals, dim=1)

    def novelty_scores(self, signals: Tensor) -> Tensor:
        """The mean of the standardised signals. (rows, signals) -> (rows,)"""
        mean, spread = self.signal_stats.unbind()
        return ((signals - mean) / spread).mean(dim=1)

    def calibrate(
        self, references: Tensor, labels: Tensor, typical: Tensor, held_out: Tensor
    ) -> None:
        """Fit the novelty score, from three sets of embeddings of known rows.

        Args:
            references: Training rows, kept for the neighbour score.
            labels: Their relations.
            typical: Rows that put the signals on one scale.
            held_out: Rows that chose nothing else. They set the thresholds.
        """
        self.references, self.reference_labels = normalize(references), labels.to(self.device)
        signals = torch.cat([self.signals(part)[1] for part in typical.split(512)])
        spread = signals.std(dim=0, correction=0).clamp(min=1e-3)
        self.signal_stats = torch.stack([signals.mean(dim=0), spread])
        scores = [self.novelty_scores(self.signals(part)[1]) for part in held_out.split(512)]
        self.calibration = torch.cat(scores).sort().values
        self.config.num_references = len(self.references)
        self.config.num_calibration = len(self.calibration)

    def judge(self, support: Rows | None, false_alarm_rate: float | None) -> Judge:
        if not len(self.calibration):
            raise InputError("this model is not calibrated; train it with `relsieve train`")
        if support is not None:
            raise InputError("BertForNovelRelation takes no examples; BertForDProto does")
        rate = self.resolve_rate(false_alarm_rate)
        threshold = None if rate is None else conformal_threshold(self.calibration, rate)
        return _TrainedJudge(self, self.config.relations, threshold)


@dataclass
class _TrainedJudge:
    model: BertForNovelRelation
    relations: list[str]
    threshold: Tensor | None  # without one, the paper's (k + 1)-way argmax decides

    def __call__(self, embeddings: Tensor) -> Verdicts:
        known, signals = self.model.signals(embeddings)
        score, closest = known.softmax(dim=1).max(dim=1)
        novelty = self.model.novelty_scores(signals)
        novel = signals[:, 0] > 0 if self.threshold is None else novelty > self.threshold
        return Verdicts(closest, score, novelty.sigmoid(), novel)
