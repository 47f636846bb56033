"""Time `predict` with the encoder's layers under `torch.compile`, beside the usual way."""

import argparse
import json
from functools import partial

import torch
from stopwatch import time_calls

from relsieve import read_rows
from relsieve.runtime import load_model


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("file")
    parser.add_argument("--rows", type=int, default=1000)
    options = parser.parse_args()
    rows = read_rows(options.file).shuffle(0).take(options.rows).to_list()
    usual, compiled = load_model(options.model), load_model(options.model)
    compiled.encoder.run = torch.compile(compiled.encoder.run, dynamic=True)
    calls = {"usual": partial(usual.predict, rows), "compiled": partial(compiled.predict, rows)}
    first, later = time_calls(calls, 1), time_calls(calls, 3)
    results = {
        "seconds to compile": first["compiled"].seconds - later["compiled"].seconds,
        "speed-up": later["usual"].seconds / later["compiled"].seconds,
    }
    print(json.dumps(results, indent=2))


if __name__ == "__main__":
    main()
