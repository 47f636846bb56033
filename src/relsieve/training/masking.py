"""Hide some words during training, so that a model learns from the context and not the names."""

import torch
from torch import Tensor

from relsieve.modeling.base import RelationModel
from relsieve.modeling.marking import HEAD_CLOSE, HEAD_OPEN, TAIL_CLOSE, TAIL_OPEN


def mask_words(model: RelationModel, ids: Tensor) -> Tensor:
    """(rows, length) ids, with single words and whole entities replaced by the mask token."""
    config, mark, mask_id = model.config, model.mark, model.tokenizer.mask_token_id
    if mask_id is None or not (config.word_masking or config.entity_masking):
        return ids
    hidden = torch.rand(ids.shape) < config.word_masking
    for markers in ((HEAD_OPEN, HEAD_CLOSE), (TAIL_OPEN, TAIL_CLOSE)):
        opened, closed = ((ids == mark.first_marker + marker).cumsum(dim=1) for marker in markers)
        hidden |= (opened > closed) & (torch.rand(len(ids), 1) < config.entity_masking)
    words = (ids < mark.first_marker) & (ids != mark.cls_id) & (ids != mark.sep_id)
    return ids.masked_fill(hidden & words, mask_id)
