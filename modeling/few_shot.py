"""`BertForDProto`: the relations of a few examples, or `<novel>`."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import normalize
from transformers.modeling_outputs import SequenceClassifierOutput

from .base import RelationModel
from .configuration import DProtoConfig
from .dproto import dproto_loss, squared_distances
from .names import agreement, name_pairs
from .predictor import Judge, JudgeOf, Verdicts
from .rows import InputError, Rows
from .support import Support, SupportScorer, log_score
from .thresholds import LEVELS, ScoreTable
from .whitening import whiten

UNDEFINED_RULE_RATE = DProtoConfig.false_alarm_rate
BASE_SCORES = ("ratio", "nearest", "none")


class BertForDProto(RelationModel):
    """Names relations that it was never trained on, from a few examples of each."""

    config_class = DProtoConfig
    config: DProtoConfig
    whitening: Tensor  # (size + 1, size), or empty
    quantiles: Tensor  # (ways, shots, LEVELS) of known queries' log NOTA scores
    named_quantiles: Tensor  # the same where names join the examples, if they may
    within_variance: Tensor  # () the mean squared distance of a row from its relation's centre
    support_embeddings: Tensor  # (num_support, size) the saved examples
    support_labels: Tensor  # (num_support,)

    def __init__(self, config: DProtoConfig):
        super().__init__(config)
        if config.base_score not in BASE_SCORES or (config.base_score == "none") > config.use_plof:
            raise InputError("base_score is ratio, nearest or, with use_plof, none")
        size = self.encoder.size
        shape = len(config.calibrated_ways or []), len(config.calibrated_shots or []), LEVELS
        rows = 0 if config.whitening is None else size + 1
        self.register_buffer("whitening", torch.eye(rows, size))
        self.register_buffer("quantiles", torch.zeros(shape))
        if config.name_agreement is not None:
            self.register_buffer("named_quantiles", torch.zeros(shape))
        self.register_buffer("within_variance", torch.zeros(()))
        self.register_buffer("support_embeddings", torch.zeros(config.num_support, size))
        self.register_buffer("support_labels", torch.zeros(config.num_support, dtype=torch.long))
        self.post_init()  # type: ignore[no-untyped-call]

    def forward(
        self, input_ids: Tensor, attention_mask: Tensor, labels: Tensor | None = None
    ) -> SequenceClassifierOutput:
        """How close each row is to each other row of its episode, and the loss of equation 1.

        `labels` is (episodes, rows of each), or (rows,) for one episode, with -1 for NOTA.
        The logits are (episodes, rows, rows) negative squared distances.
        """
        embeddings = encoded = self.encoder(input_ids, attention_mask)
        if self.config.nca_scale is not None:
            embeddings = normalize(embeddings) * math.sqrt(self.config.nca_scale)
        loss = None
        if labels is None:
            episodes = embeddings[None]
        else:
            labels = self.placed(labels).view(-1, labels.shape[-1])
            episodes = embeddings.view(*labels.shape, -1)
            loss = dproto_loss(episodes, labels, self.config.nota_loss_weight)
        logits = -squared_distances(episodes, episodes)
        return SequenceClassifierOutput(loss=loss, logits=logits, hidden_states=(encoded,))

    def project(self, embeddings: Tensor) -> Tensor:
        """From pair embeddings to the space in which examples and queries are compared."""
        if self.config.whitening is not None:
            return whiten(embeddings, self.whitening)
        return embeddings if self.config.nca_scale is None else normalize(embeddings, dim=-1)

    def encode_names(self, relations: Sequence[str]) -> Tensor | None:
        """The relations' names, projected, unless the model ignores names. -> (N, d)"""
        if self.config.name_agreement is None:
            return None
        return self.project(self.represent(name_pairs(relations)))

    def set_support(self, examples: Rows | None) -> None:
        """Encode examples once, for every call that gives none. They are saved with the model.

        Only their embeddings and relations are kept, not their text. None removes them.
        """
        empty = Support([], self.support_labels[:0].clone(), self.support_embeddings[:0].clone())
        support = empty if examples is None else self.encode_support(examples)
        self.support_labels, self.support_embeddings = support.labels, support.embeddings
        self.config.support_relations = support.relations or None
        self.config.num_support = len(support.labels)

    def judge(self, support: Rows | None, false_alarm_rate: float | None) -> Judge:
        if support is not None:
            relations, labels, embeddings = self.encode_support(support)
        elif self.config.support_relations:
            relations = self.config.support_relations
            labels, embeddings = self.support_labels, self.support_embeddings.float()
        else:
            raise InputError(
                "a few-shot model needs examples: give support (rows with their relation), "
                "or save some with the model by set_support"
            )
        names = self.encode_names(relations)
        rule = EpisodeRule(
            self,
            self.project(embeddings)[None],
            labels,
            false_alarm_rate,
            None if names is None else names[None],
        )
        return JudgeOf(relations, lambda rows: rule(self.project(rows)[None]).first())


class EpisodeRule:
    """Decides about queries, given (E, S, d) examples, their (S,) labels and (E, N, d) names.

    All of them are projected.
    """

    def __init__(
        self,
        model: BertForDProto,
        support: Tensor,
        labels: Tensor,
        rate: float | None,
        names: Tensor | None,
    ):
        config, rate = model.config, model.resolve_rate(rate)
        if not config.calibrated_ways or not config.calibrated_shots:
            raise InputError("this model is not calibrated; train it with `relsieve train`")
        self.scorer = SupportScorer(config, support, labels)
        shots, ways = self.scorer.shots, len(self.scorer.shots)
        self.scale = config.nca_scale or 1.0
        if rate is None and (ways == 1 or shots.median() == 1):
            rate = UNDEFINED_RULE_RATE  # equations 5 and 8, and so tau, need two of each
        level = 1 - (rate or 0)

        tables, named = [model.quantiles], labels.new_zeros(len(support))
        if names is not None and config.name_agreement is not None:
            named = (agreement(names, self.scorer.prototypes) >= config.name_agreement).long()
            self.scorer.add_names(names, named)
            tables.append(model.named_quantiles)
        # The mean of few examples lies further from every query than their relation's centre.
        self.prototype_error = model.within_variance / self.scorer.counted

        grid = config.calibrated_ways, config.calibrated_shots
        corrected = config.leave_one_out is not None and not config.use_plof and shots.max() > 1
        left_out = self.scorer.left_out_log_scores() if corrected else None
        read = torch.stack([self._read(ScoreTable(t, *grid), level, left_out) for t in tables])
        low, self.middle, high, self.limit = read[named, torch.arange(len(named))].unbind(dim=2)
        self.spread = (high - low).clamp(min=1e-2)
        if not rate:
            fixed = math.inf if rate == 0 else log_score(torch.tensor(config.threshold)).item()
            self.limit = torch.full_like(self.limit, fixed)

    def _read(self, table: ScoreTable, level: float, left_out: Tensor | None) -> Tensor:
        """Known queries' three quartiles, and the limit at `level`. -> (E, N, 4)"""
        scorer, config, shots = self.scorer, self.scorer.config, self.scorer.shots
        usual = table.at(len(shots), shots, torch.tensor([0.25, 0.5, 0.75, level]))
        values = usual.repeat(len(scorer.support), 1, 1)
        if left_out is not None:
            fellows = shots[scorer.labels][shots[scorer.labels] > 1]
            seen = table.shift(left_out, fellows, len(shots), level)[:, None]
            # A small difference is mostly chance, and a large one mostly another domain.
            chance = (config.leave_one_out or 0) / len(fellows) + 1e-12
            # The quartiles stay, so that `novelty` does not depend on the rate.
            values[:, :, 3] += seen * seen.square() / (seen.square() + chance)
        return values

    def __call__(self, queries: Tensor, *, joint: bool = False) -> Verdicts:
        """(E, Q, d) -> (E, Q) each. `joint` is the paper's PLOF, over all queries at once."""
        distances = self.scorer.distances(queries)
        logits = -self.scale * (distances - self.prototype_error)
        score, closest = logits.softmax(dim=2).max(dim=2)
        scores = self.scorer.log_scores(queries, distances, joint=joint)
        novelty = (scores - self.middle.gather(1, closest)) / self.spread.gather(1, closest)
        return Verdicts(closest, score, novelty.sigmoid(), scores > self.limit.gather(1, closest))
