"""Train a model: `accelerate launch train.py --help`. The same as `relsieve train`."""

import sys

from relsieve.cli import main

if __name__ == "__main__":
    sys.exit(main(["train", *sys.argv[1:]]))
