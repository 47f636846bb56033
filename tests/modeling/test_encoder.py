import numpy as np
import pytest
import torch

from relsieve import BertForNovelRelation, InputError
from relsieve.modeling.encoder import reverse
from relsieve.modeling.packing import batches_by_length, plan_attention
from tests.helpers import KNOWN, make_rows, save_tiny_encoder

LABELS = {"id2label": {0: "a", 1: "b", 2: "<novel>"}}
ROWS = [
    *make_rows(KNOWN, 3),
    {"text": "alra and bone " + "later " * 90 + "cyli", "head": "cyli", "tail": "alra and bone"},
    {"text": "alra and bone", "head": "alra and bone", "tail": "and"},
]


def stock_embedding(model, row):
    """One row through the encoder's own forward, with no packing and every layer in full."""
    encoder = model.encoder
    ids = model.tokenize([row]).input_ids[0]
    markers = encoder.markers.weight[[0, 1, 0, 1] if encoder.shared else [0, 1, 2, 3]]
    table = torch.cat([encoder.backbone.get_input_embeddings().weight, markers])
    states = encoder.backbone(inputs_embeds=table[ids][None]).last_hidden_state[0]
    if model.config.pooling == "cls":
        return states[0]
    a, b, c, d = (ids.tolist().index(encoder.first_marker + n) for n in range(4))
    return torch.cat([states[a : b + 1].mean(0), states[c : d + 1].mean(0)])


def assert_equals_stock(model, tolerance):
    model.eval()
    with torch.no_grad():
        expected = torch.stack([stock_embedding(model, row) for row in ROWS])
    torch.testing.assert_close(model.encode(ROWS), expected, atol=tolerance, rtol=tolerance)


@pytest.mark.parametrize("pooling", ["spans", "cls"])
@pytest.mark.parametrize("kind", ["bert", "roberta", "xlm-roberta", "distilbert", "modernbert"])
def test_packed_rows_equal_the_stock_forward_and_survive_saving(tmp_path, kind, pooling):
    name = save_tiny_encoder(tmp_path / "encoder", kind)
    model = BertForNovelRelation.from_encoder(name, pooling=pooling, **LABELS)
    assert_equals_stock(model, 1e-5)

    model.save_pretrained(tmp_path / "model")
    loaded = BertForNovelRelation.from_pretrained(tmp_path / "model")
    torch.testing.assert_close(loaded.encode(ROWS), model.encode(ROWS))

    # A weight without a gradient would stop distributed training.
    loaded.train()(**loaded.tokenize(ROWS[:4]), labels=torch.tensor([0, 1, 0, 1])).loss.backward()
    assert [name for name, p in loaded.named_parameters() if p.grad is None] == []


@pytest.mark.pretrained
@pytest.mark.parametrize(
    "name",
    [
        "sentence-transformers/all-MiniLM-L6-v2",
        "google-bert/bert-base-uncased",
        "google-bert/bert-base-cased",
        "FacebookAI/roberta-base",
        "FacebookAI/xlm-roberta-base",
        "distilbert/distilbert-base-uncased",
        "answerdotai/ModernBERT-base",
    ],
)
def test_real_encoders_equal_their_stock_forward(name):
    assert_equals_stock(BertForNovelRelation.from_encoder(name, **LABELS), 5e-4)


def test_only_real_tokens_are_computed_and_only_pooled_ones_in_the_last_layer(novel_model):
    seen = []
    for layer in novel_model.encoder.backbone.encoder.layer:
        layer.intermediate.register_forward_hook(lambda _, inputs, __: seen.append(len(inputs[0])))
    inputs = novel_model.tokenize(ROWS[:12])
    novel_model(**inputs)
    assert seen == [int(inputs.attention_mask.sum()), 12 * 6]


def test_with_shared_markers_swapped_halves_are_the_reversed_pair(novel_model):
    swapped = [row | {"head": row["tail"], "tail": row["head"]} for row in ROWS]
    torch.testing.assert_close(reverse(novel_model.encode(ROWS)), novel_model.encode(swapped))


def test_a_model_with_four_markers_starts_as_its_source_with_two(novel_model, novel_dir):
    started = BertForNovelRelation.from_encoder(str(novel_dir), shared_markers=False, **LABELS)
    torch.testing.assert_close(started.encode(ROWS), novel_model.encode(ROWS))


def test_one_long_row_does_not_pad_the_attention_of_the_rest():
    lengths = np.array([200] + [20] * 30)
    inner, _ = plan_attention(lengths, lengths.cumsum() - 1, torch.device("cpu"))
    assert inner.keys.gather.shape == (4, 200)


def test_batches_hold_every_row_within_the_budget():
    assert list(batches_by_length([5, 50, 7, 9, 6], 16)) == [[1], [3, 2], [4, 0]]


def test_unmarked_ids_and_impossible_settings_are_refused(novel_model, encoder):
    inputs = novel_model.tokenizer(["alra wrote bone"], return_tensors="pt")
    with pytest.raises(InputError, match="four markers"):
        novel_model(inputs.input_ids, inputs.attention_mask)
    with pytest.raises(InputError, match="between 16 and 512"):
        BertForNovelRelation.from_encoder(encoder, max_length=513)


def test_an_unsupported_encoder_is_named(tmp_path):
    with pytest.raises(InputError, match="mpnet encoders are not supported"):
        BertForNovelRelation.from_encoder(save_tiny_encoder(tmp_path, "mpnet"))
