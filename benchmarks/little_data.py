"""Train on 300 uneven rows of half of a split's relations, and test with the other half novel."""

import argparse
import json
import random
import subprocess
import sys
import time
from functools import partial
from pathlib import Path
from statistics import mean
from tempfile import TemporaryDirectory

import numpy as np
import torch
from datasets import load_dataset
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from transformers import AutoModel, AutoTokenizer

from relsieve import NOVEL, BertForNovelRelation, NovelRelationConfig
from relsieve.evaluation.metrics import compute_metrics

SIZES = (90, 60, 45, 35, 25, 20, 15, 10)
TEST_ROWS = 100  # of each relation
KEPT = ("accuracy", "macro_f1", "novel_f1", "auroc", "false_alarms")


def draw(rows, seed):
    rng, groups = random.Random(seed), {}
    for row in rng.sample(rows, len(rows)):
        groups.setdefault(row["relation"], []).append(row)
    names = rng.sample(sorted(groups), len(groups))
    known = dict(zip(names[: len(names) // 2], SIZES, strict=False))
    train = [row for name, size in known.items() for row in groups[name][:size]]
    seen = {row["text"] for row in train}
    unseen = ([row for row in groups[name] if row["text"] not in seen] for name in names)
    test = [row for group in unseen for row in group[-TEST_ROWS:]]
    return train, test, [row["relation"] if row["relation"] in known else NOVEL for row in test]


def relsieve(start, train, test, overrides):
    with TemporaryDirectory() as folder:
        (path := Path(folder, "train.json")).write_text(json.dumps(train))
        flags = ["--train_file", path, "--model_name_or_path", start, "--output_dir", f"{folder}/m"]
        flags += ["--config_overrides", overrides] if overrides else []
        began = time.perf_counter()
        subprocess.run(
            [sys.executable, "-m", "relsieve", "train", "--task", "novel", *flags], check=True
        )
        seconds = time.perf_counter() - began
        predictions = BertForNovelRelation.from_pretrained(f"{folder}/m").predict(test)
    return [p["label"] for p in predictions], [p["novelty"] for p in predictions], seconds


def logistic_regression(encoder, train, test):
    """On the frozen encoder's entity means, rejecting at the same rate by cross-validation."""
    began = time.perf_counter()
    features, labels = entity_means(encoder, train), [row["relation"] for row in train]
    model = make_pipeline(
        StandardScaler(), LogisticRegression(class_weight="balanced", max_iter=1000)
    )
    folds = KFold(10, shuffle=True, random_state=0)
    held_out = cross_val_predict(model, features, labels, cv=folds, method="predict_proba")
    threshold = np.quantile(held_out.max(axis=1), NovelRelationConfig.false_alarm_rate)
    model.fit(features, labels)
    seconds = time.perf_counter() - began
    shares = model.predict_proba(entity_means(encoder, test))
    sure = shares.max(axis=1)
    return np.where(sure < threshold, NOVEL, model.classes_[shares.argmax(axis=1)]), -sure, seconds


@torch.inference_mode()
def entity_means(encoder, rows):
    tokenizer, model = AutoTokenizer.from_pretrained(encoder), AutoModel.from_pretrained(encoder)
    features = []
    for row in rows:
        tokens = tokenizer(row["text"], return_offsets_mapping=True, return_tensors="pt")
        starts, ends = tokens.pop("offset_mapping")[0].T
        states = model(**tokens).last_hidden_state[0]
        inside = [(starts < row[e]["end"]) & (ends > row[e]["start"]) for e in ("head", "tail")]
        features.append(torch.cat([states[mask].mean(dim=0) for mask in inside]))
    return torch.stack(features).numpy()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dataset", default="data/fewrel-nota")
    parser.add_argument("--split", default="test", help="validation is for tuning")
    parser.add_argument("--base_model", default="runs/base-model")
    parser.add_argument("--encoder", default="sentence-transformers/all-MiniLM-L6-v2")
    parser.add_argument("--draws", type=int, default=5)
    parser.add_argument("--config_overrides")
    options = parser.parse_args()
    rows = load_dataset(options.dataset, "sentences", split=options.split).to_list()
    ours = partial(relsieve, overrides=options.config_overrides)
    methods = {
        "from the base model": (ours, options.base_model),
        "from the plain encoder": (ours, options.encoder),
        "logistic regression": (logistic_regression, options.encoder),
    }
    for name, (method, start) in methods.items():
        runs = []
        for seed in range(options.draws):
            train, test, truth = draw(rows, seed)
            labels, novelty, seconds = method(start, train, test)
            metrics = compute_metrics(truth, labels, novelty)
            runs.append({key: metrics[key] for key in KEPT} | {"seconds": seconds})
        means = {key: mean(run[key] for run in runs) for key in runs[0]}
        print(json.dumps({"method": name, **means, "draws": runs}), flush=True)


if __name__ == "__main__":
    main()
