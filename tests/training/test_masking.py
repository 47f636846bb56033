import pytest
import torch

from relsieve import BertForDProto
from relsieve.training.masking import mask_words

ROW = {"text": "today alra bone hired cyli", "head": "alra bone", "tail": "cyli"}


@pytest.mark.parametrize(
    ("word", "entity", "masked"),
    [(0.0, 0.0, []), (0.0, 1.0, [3, 4, 8]), (1.0, 0.0, [1, 3, 4, 6, 8])],
)
def test_words_are_hidden_and_markers_never(encoder, word, entity, masked):
    model = BertForDProto.from_encoder(encoder, word_masking=word, entity_masking=entity)
    expected = model.tokenize([ROW])["input_ids"]
    ids = mask_words(model, expected.clone())
    expected[0, masked] = model.tokenizer.mask_token_id
    assert torch.equal(ids, expected)
