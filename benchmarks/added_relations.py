"""Give a trained model 5 examples each of 4 of its novel relations, and score the test split."""

import argparse
import json
import random
from statistics import mean

from datasets import load_dataset

from relsieve import NOVEL, BertForNovelRelation
from relsieve.evaluation.metrics import compute_metrics
from relsieve.modeling.predictor import answer

RELATIONS, SHOTS, DRAWS = 4, 5, 20


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("dataset")
    parser.add_argument("config")
    options = parser.parse_args()
    model = BertForNovelRelation.from_pretrained(options.model)
    dataset = load_dataset(options.dataset, options.config)
    pool, test = dataset["validation_novel"].to_list(), dataset["test"].to_list()
    embeddings = model.encode(test)

    def f1(support, *groups):
        judge = model.judge(support, None)
        truth = [row["relation"] if row["relation"] in judge.relations else NOVEL for row in test]
        table = compute_metrics(truth, [p["label"] for p in answer(judge, embeddings)])[
            "per_relation"
        ]
        return [mean(table[name]["f1"] for name in group) for group in groups]

    known, draws = model.config.relations, []
    for rng in map(random.Random, range(DRAWS)):
        added = rng.sample(sorted({row["relation"] for row in pool}), RELATIONS)
        groups = ([row for row in pool if row["relation"] == name] for name in added)
        draws.append(
            f1([row for group in groups for row in rng.sample(group, SHOTS)], added, known)
        )
    added_f1, known_f1 = zip(*draws, strict=True)
    result = {
        "added_f1": mean(added_f1),
        "known_f1": mean(known_f1),
        "known_f1_before": f1(None, known)[0],
    }
    print(json.dumps(result | {"added_f1_range": [min(added_f1), max(added_f1)]}, indent=2))


if __name__ == "__main__":
    main()
