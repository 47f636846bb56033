"""Evaluate a model: `python evaluate.py --help`. The same as `relsieve evaluate`."""

import sys

if __name__ == "__main__":
    from relsieve.cli import main

    sys.exit(main(["evaluate", *sys.argv[1:]]))
else:
    # From this folder, `import evaluate` finds this file. It means the library, so hand over.
    from importlib.machinery import PathFinder
    from importlib.util import module_from_spec
    from pathlib import Path

    here = Path(__file__).resolve().parent
    spec = PathFinder.find_spec("evaluate", [p for p in sys.path if Path(p).resolve() != here])
    if spec is None:
        raise ModuleNotFoundError("No module named 'evaluate'", name="evaluate")
    sys.modules["evaluate"] = module_from_spec(spec)
    spec.loader.exec_module(sys.modules["evaluate"])
