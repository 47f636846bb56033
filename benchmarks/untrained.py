"""Models of a real size that need no training, since weights make no odds to speed."""

import json
from itertools import cycle, islice

import torch
from transformers import AutoModel, BertConfig, BertTokenizer

from relsieve import BertForDProto
from relsieve.modeling.thresholds import LEVELS
from relsieve.training import TrainingSettings
from relsieve.training.loop import Loop
from relsieve.training.novel import NovelTask
from relsieve.training.run import make_accelerator

RELATIONS, REFERENCES = 64, 1984  # as on FewRel-NRE
TRAINING_ROWS = 32_000  # and so its share of decoys
SHAPES = {
    "MiniLM-L6": {"hidden_size": 384, "num_hidden_layers": 6, "intermediate_size": 1536},
    "BERT-base": {},
}


def random_encoder(shape, rows, folder):
    """An encoder that needs no download, with a vocabulary made from the rows."""
    texts = [row["text"] for row in rows]
    BertTokenizer().train_new_from_iterator(
        [texts], BertConfig().vocab_size, show_progress=False
    ).save_pretrained(folder)
    AutoModel.from_config(BertConfig(**SHAPES[shape])).save_pretrained(folder)
    return str(folder)


def novel_loop(encoder, rows, folder):
    """The real training loop. Its model rejects about as many rows as a trained one."""
    labelled = [
        row | {"text": f"{row['text']} {n}", "relation": str(n % RELATIONS)}
        for n, row in enumerate(islice(cycle(rows), TRAINING_ROWS))
    ]
    (path := folder / "train.json").write_text(json.dumps(labelled))
    settings = TrainingSettings(
        task="novel", train_file=path, output_dir=folder, model_name_or_path=encoder
    )
    loop = Loop(NovelTask(settings), make_accelerator(settings), log=False)
    model = loop.task.model
    points = torch.randn(REFERENCES, model.encoder.size, device=model.device)
    model.set_references(points, torch.arange(REFERENCES) % RELATIONS)
    evidence = model.evidence(model.encode(rows[:100]))
    model.calibrate(evidence, evidence)
    return loop


def few_shot_model(encoder):
    """With 100 relations of 10 saved examples."""
    model = BertForDProto.from_encoder(encoder, calibrated_ways=[1], calibrated_shots=[1])
    model.quantiles = model.named_quantiles = torch.linspace(-1, 0, LEVELS).view(1, 1, -1)
    model.config.support_relations, model.config.num_support = [str(n) for n in range(100)], 1000
    model.support_labels = torch.arange(1000) // 10
    model.support_embeddings = torch.randn(1000, model.encoder.size)
    return model
