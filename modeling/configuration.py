"""The models' settings. The defaults are the default recipe; `PAPER` holds the published one."""

from dataclasses import fields
from typing import Any, ClassVar, Self

from transformers import PreTrainedConfig

from .rows import NOVEL, InputError

FORMAT_VERSION = 3
# For each format, the values under which a model of the one before behaves as it did.
_MIGRATIONS: dict[int, dict[str, dict[str, Any]]] = {
    2: {"relsieve-novel-relation": {"reversed_share": 0.0, "mismatched_share": 0.0}},
    3: {
        "relsieve-novel-relation": {"shared_markers": False, "decoy_weight": 0.0},
        "relsieve-dproto": {"name_agreement": None},
    },
}
_RECORDED = {
    "format_version", "recipe", "encoder_config", "base_model", "training", "results",
    "exported", "chat_model",
    "num_references", "num_calibration", "entity_types", "type_pairs", "screened",
    "calibrated_ways", "calibrated_shots", "support_relations", "num_support",
}  # fmt: skip


class RelationConfig(PreTrainedConfig):
    """What all relsieve models share.

    Attributes:
        encoder_config: The encoder's own config, as a dict.
        base_model: The name of the encoder that training started from.
        encoder_layers: Keeps only this many of the encoder's first layers; None keeps them all.
        exported: "fp32" or "int8" where the encoder is an ONNX graph.
        pooling: "spans" joins the means of the two marked entities, "cls" takes the first token,
            and "pooler" passes that through BERT's tanh layer.
        shared_markers: Marks both entities alike, and leaves it to the order of their "spans" to
            tell head from tail. Swapping an embedding's halves then reverses its pair.
        max_length: The most tokens a row keeps, markers included.
        dropout: Replaces the encoder's own dropout rates; None keeps them.
        word_masking, entity_masking: The chance that training hides a token, and a whole entity.
        train_word_embeddings: Whether training may change the vocabulary's embeddings.
        false_alarm_rate: The share of known rows to reject when a call names none; None decides
            by the paper's own rule.
        training: The settings and sizes of the run that made the model, for its card.
        results: Measured metrics, for its card.
    """

    TASK: ClassVar[str]  # the pipeline's name
    PAPER: ClassVar[dict[str, Any]] = {
        "shared_markers": False,
        "max_length": 128,
        "dropout": None,
        "word_masking": 0.0,
        "entity_masking": 0.0,
        "train_word_embeddings": True,
        "false_alarm_rate": None,
    }

    format_version: int = FORMAT_VERSION
    recipe: str = "default"
    encoder_config: dict[str, Any] | None = None
    base_model: str | None = None
    encoder_layers: int | None = None
    exported: str | None = None
    pooling: str = "spans"
    shared_markers: bool = False
    max_length: int = 256
    dropout: float | None = 0.0
    word_masking: float = 0.05
    entity_masking: float = 0.15
    train_word_embeddings: bool = False
    false_alarm_rate: float | None = 0.15
    training: dict[str, Any] | None = None
    results: list[dict[str, Any]] | None = None

    @property
    def relations(self) -> list[str]:
        """The trained relations, in the order of the logits. A few-shot model has none."""
        names = [name for _, name in sorted((self.id2label or {}).items())]
        return names[:-1] if names[-1:] == [NOVEL] else []

    @classmethod
    def adjustable(cls) -> dict[str, Any]:
        """The settings that a user may choose, with their types."""
        fixed = {f.name for f in fields(PreTrainedConfig)} | _RECORDED
        return {f.name: f.type for f in fields(cls) if f.name not in fixed}

    @classmethod
    def from_dict(cls, config_dict: dict[str, Any], **kwargs: Any) -> Self:
        """Refuse what would otherwise load as a model with random weights."""
        kind = str(config_dict.get("model_type"))
        if not kind.startswith("relsieve"):
            raise InputError(
                f"this is a plain {kind} model, not a trained relsieve model; "
                "give it to `relsieve train` as --model_name_or_path"
            )
        if config_dict.get("format_version", 0) > FORMAT_VERSION:
            raise InputError(
                f"this model is saved in format {config_dict['format_version']}, and this "
                f"relsieve reads up to {FORMAT_VERSION}; upgrade relsieve"
            )
        if kind != cls.model_type:
            raise InputError(
                f"this is a {kind} model, not a {cls.model_type} one; load it with "
                f"{(config_dict.get('architectures') or ['AutoModel'])[0]}"
            )
        for version in range(config_dict.get("format_version", 1) + 1, FORMAT_VERSION + 1):
            config_dict = (
                _MIGRATIONS[version].get(kind, {}) | config_dict | {"format_version": version}
            )
        if cls._auto_class is None:  # not remote code: `pipeline` has no need to trust any
            config_dict = {k: v for k, v in config_dict.items() if k != "custom_pipelines"}
        return super().from_dict(config_dict, **kwargs)


class NovelRelationConfig(RelationConfig):
    """Settings of `BertForNovelRelation`.

    Attributes:
        head: "linear" is the paper's one (k+1)-way layer. "cosine" names the relation by cosine
            similarity, and trains a separate M3S network that cannot change the encoder.
        temperature: T of equation 5.
        convex_combination, regional_replacement, irregular_replacement: The three strategies.
        num_convex, num_regional, num_irregular: Pseudo-novel rows that each adds to a batch;
            None is the batch size.
        reversed_share, mismatched_share: Decoys that each batch gains, as shares of its size: its
            own rows with head and tail swapped, which takes `shared_markers`, and other pairs of
            its sentences.
        neighbours: How many reference embeddings the neighbour score averages; 0 turns it off.
        m3s_weight, neighbour_weight, decoy_weight: The say in novelty of the M3S margin, the
            neighbour score and the best decoy's logit, beside 1 for the best relation's.
        references_per_relation: The most reference embeddings kept for a relation.
        num_references, num_calibration: The sizes of the stored tensors.
        entity_types, type_pairs: The types in the training rows, and the [head, tail] pairs of
            them that each relation joins. None in a pair stands for any type.
        screened: Whether the model has a screen, which rules out pairs for `extract`.
    """

    model_type = "relsieve-novel-relation"
    TASK: ClassVar[str] = "novel-relation-detection"
    PAPER: ClassVar[dict[str, Any]] = RelationConfig.PAPER | {
        "pooling": "cls",
        "head": "linear",
        "temperature": 0.1,
        "reversed_share": 0.0,
        "mismatched_share": 0.0,
        "neighbours": 0,
    }

    shared_markers: bool = True
    head: str = "cosine"
    temperature: float = 0.0625
    convex_combination: bool = True
    regional_replacement: bool = True
    irregular_replacement: bool = True
    num_convex: int | None = None
    num_regional: int | None = None
    num_irregular: int | None = None
    reversed_share: float = 1.0
    mismatched_share: float = 0.125
    neighbours: int = 10
    m3s_weight: float = 0.15
    neighbour_weight: float = 0.15
    decoy_weight: float = 0.3
    references_per_relation: int = 100
    num_references: int = 0
    num_calibration: int = 0
    entity_types: list[str] | None = None
    type_pairs: dict[str, list[list[str | None]]] | None = None
    screened: bool = False


class EpisodeConfig(RelationConfig):
    """What the models that train on episodes share.

    Attributes:
        train_ways, train_shots, train_queries, train_nota_rate: The shape of a training episode.
    """

    TASK: ClassVar[str] = "few-shot-relation-classification"
    PAPER: ClassVar[dict[str, Any]] = RelationConfig.PAPER | {
        "pooling": "pooler",
        "train_ways": 5,
        "train_shots": 5,
        "train_queries": 3,
    }

    word_masking: float = 0.15
    entity_masking: float = 0.3
    train_ways: int = 14
    train_shots: int = 4
    train_queries: int = 0
    train_nota_rate: float = 0.3


class DProtoConfig(EpisodeConfig):
    """Settings of `BertForDProto`.

    Attributes:
        nca_scale: Embeddings are made unit length and their squared distances multiplied by this;
            None leaves them as they are.
        nota_loss_weight: Alpha of equation 1.
        whitening: Evens out the directions in which training rows vary most, which are those
            that tell the training relations apart. The value is the ridge, in mean variances;
            None turns it off.
        name_agreement: A relation's name counts as one more example, where the names' cosines with
            their own examples exceed those with the others by this much. None ignores names.
        base_score: "ratio" is equation 8, "nearest" its numerator alone, and "none" leaves it out.
        use_plof: Whether the NOTA score includes equation 7.
        use_prototypes, use_degenerative_prototypes: Whether they join the set of equation 7.
        second_degenerative_share: The share of the K - 2 degenerative prototypes that join it.
        threshold: The paper's tau, for calls without a false alarm rate.
        leave_one_out: The variance by which one example's own score may differ from the
            calibration by chance. Examples that differ by more move the threshold; None ignores
            them. It has no effect with PLOF.
        calibrated_ways, calibrated_shots: The episode shapes that the thresholds were set on.
        support_relations, num_support: The saved examples' relations, and their number.
    """

    model_type = "relsieve-dproto"
    PAPER: ClassVar[dict[str, Any]] = EpisodeConfig.PAPER | {
        "nca_scale": None,
        "nota_loss_weight": 1e-5,
        "whitening": None,
        "name_agreement": None,
        "base_score": "ratio",
        "use_plof": True,
        "leave_one_out": None,
    }

    nca_scale: float | None = 8.0
    nota_loss_weight: float = 0.0
    whitening: float | None = 15.0
    name_agreement: float | None = 0.05
    base_score: str = "nearest"
    use_plof: bool = False
    use_prototypes: bool = True
    use_degenerative_prototypes: bool = True
    second_degenerative_share: float = 0.0
    threshold: float = 0.9
    leave_one_out: float | None = 0.2
    calibrated_ways: list[int] | None = None
    calibrated_shots: list[int] | None = None
    support_relations: list[str] | None = None
    num_support: int = 0
