"""The state of an unfinished run, in safetensors and JSON."""

import json
import shutil
from collections import defaultdict
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from safetensors.torch import load_file, save_file
from torch import Tensor
from torch.optim import Optimizer

from relsieve.modeling.rows import InputError
from relsieve.modeling.saving import all_or_nothing, finish_save

Weights = dict[str, Tensor]


@dataclass
class Progress:
    step: int = 0
    best_step: int = 0
    best_score: float | None = None
    validations_since_best: int = 0
    scaler: dict[str, Any] | None = None


class Checkpoint:
    """The `checkpoint` folder inside a run's output folder. It goes when the run ends."""

    def __init__(self, output_dir: Path):
        self.output_dir, self.folder = output_dir, output_dir / "checkpoint"
        self.identity_file = self.folder / "run.json"

    def check(self, identity: dict[str, Any] | None, *, overwrite: bool) -> None:
        """Refuse a used output folder, unless it holds an unfinished run of this `identity`."""
        if self.output_dir.is_file():
            raise InputError(f"--output_dir {self.output_dir} is a file")
        if not self.identity_file.exists() and self._holds_files(self.folder):
            raise InputError(f"{self.folder} is not relsieve's; choose another --output_dir")
        if overwrite:
            return
        cure = "choose another --output_dir, or add --overwrite_output_dir"
        if not self.identity_file.exists():
            if self._holds_files(self.output_dir):
                raise InputError(f"{self.output_dir} is not empty; {cure}")
        elif identity is not None:
            earlier = json.loads(self.identity_file.read_bytes())
            if changed := [key for key in identity if identity[key] != earlier.get(key)]:
                raise InputError(
                    f"{self.output_dir} holds an unfinished run that differs in "
                    f"{', '.join(changed)}; repeat its command to resume it, {cure}"
                )

    @staticmethod
    def _holds_files(folder: Path) -> bool:
        files = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
        return any(".save-writing" not in path.parts for path in files)

    def begin(self, identity: dict[str, Any], *, overwrite: bool) -> None:
        if overwrite:
            self.remove()
        with all_or_nothing(self.folder) as scratch:
            (scratch / self.identity_file.name).write_text(json.dumps(identity, indent=2))

    def save(
        self, progress: Progress, weights: Weights, best: Weights, optimizer: Optimizer
    ) -> None:
        moments = {
            f"{index}.{name}": tensor
            for index, state in optimizer.state_dict()["state"].items()
            for name, tensor in state.items()
        }
        with all_or_nothing(self.folder) as scratch:
            for name, tensors in (("weights", weights), ("best", best), ("optimizer", moments)):
                save_file(tensors, scratch / f"{name}.safetensors")
            (scratch / "progress.json").write_text(json.dumps(asdict(progress)))

    def restore(self, weights: Weights, optimizer: Optimizer) -> tuple[Progress, Weights]:
        """Load the last save, if any, in place. Returns the progress and the best weights."""
        if not (self.folder / "progress.json").exists():
            return Progress(), {}
        for name, tensor in load_file(self.folder / "weights.safetensors").items():
            weights[name].copy_(tensor)
        state: dict[int, Weights] = defaultdict(dict)
        for key, tensor in load_file(self.folder / "optimizer.safetensors").items():
            index, name = key.split(".")
            state[int(index)][name] = tensor.clone()
        optimizer.load_state_dict(optimizer.state_dict() | {"state": dict(state)})
        progress = Progress(**json.loads((self.folder / "progress.json").read_bytes()))
        return progress, load_file(self.folder / "best.safetensors")

    def remove(self) -> None:
        # Without progress.json the rest counts for nothing, so a kill in here does no harm.
        finish_save(self.folder)
        (self.folder / "progress.json").unlink(missing_ok=True)
        for path in self.folder.glob("*.safetensors"):
            path.unlink()
        shutil.rmtree(self.folder, ignore_errors=True)
