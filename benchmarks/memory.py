"""Peak memory and speed of `relsieve predict`, on a file's rows repeated to two sizes."""

import argparse
import json
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory

from stopwatch import time_command

from relsieve import read_rows


def measure(model, rows, count):
    with TemporaryDirectory() as folder:
        source, output = Path(folder, "in.jsonl"), Path(folder, "out.jsonl")
        with source.open("w") as file:
            file.writelines(json.dumps(row) + "\n" for row in islice(cycle(rows), count))
        return time_command("predict", model, source, "--output", output)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("file")
    parser.add_argument("--rows", type=int, nargs=2, default=[20_000, 200_000])
    options = parser.parse_args()
    rows = read_rows(options.file).to_list()
    results = [measure(options.model, rows, count) for count in options.rows]
    for count, (seconds, _, peak, _) in zip(options.rows, results, strict=True):
        ratio, speed = peak / results[0].peak, count / seconds
        print(f"{count:,} rows: peak {peak:,.0f} MiB ({ratio:.2f}x), {speed:.0f} a second")


if __name__ == "__main__":
    main()
