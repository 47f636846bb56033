"""The one training loop.

Each batch, its random draws and the learning rate are functions of the step alone. So a resumed
run needs no loader, scheduler or generator state to reach the same weights, and two processes
train exactly as one that accumulates two batches.
"""

import logging
import time
from contextlib import nullcontext

import numpy as np
import torch
from accelerate import Accelerator
from torch import Tensor, nn
from tqdm.auto import tqdm

from relsieve.modeling.rows import InputError

from .checkpoint import Checkpoint, Progress, Weights
from .optimizer import is_pretrained, make_optimizer, schedule
from .task import Task

logger = logging.getLogger(__name__)
CHECKPOINT_SECONDS = 120


class Loop:
    def __init__(self, task: Task, accelerator: Accelerator, *, log: bool = True):
        self.task, self.accelerator, self.settings = task, accelerator, task.settings
        self.log = accelerator.log if log else lambda values, step: None
        self.batches = self.settings.gradient_accumulation_steps * accelerator.num_processes
        self.total, self.validation_interval = task.steps(self.batches)
        task.model.to(accelerator.device).train()
        optimizer = make_optimizer(task.model, task.recipe, self.settings.weight_decay)
        self.model: nn.Module
        self.model, self.optimizer = accelerator.prepare(task.model, optimizer)
        self.weights = {n: p.detach() for n, p in task.model.named_parameters() if p.requires_grad}
        self.progress = Progress()
        self.best: Weights = {}

    def run(self, checkpoint: Checkpoint | None) -> Progress:
        """Train from the checkpoint on, and leave the best weights in the model."""
        back = self.task.recipe.keep_pretrained
        first = {
            n: t.to("cpu", copy=True) for n, t in self.weights.items() if back and is_pretrained(n)
        }
        if checkpoint:
            self.progress, self.best = checkpoint.restore(self.weights, self.optimizer)
        progress = self.progress
        scaler = self.accelerator.scaler
        main = self.accelerator.is_main_process
        if progress.step:
            logger.info("Resuming at step %d of %d.", progress.step, self.total)
        if scaler and progress.scaler:
            scaler.load_state_dict(progress.scaler)

        losses, saved_at = [], time.monotonic()
        patience = self.task.recipe.early_stopping_patience
        with tqdm(total=self.total, initial=progress.step, unit="step", disable=not main) as bar:
            while progress.step < self.total and progress.validations_since_best < patience:
                losses.append(self.step(progress.step))
                progress.step += 1
                bar.update()
                if self._due(self.settings.logging_steps):
                    bar.set_postfix(loss=self._report(losses), best=progress.best_score)
                    losses.clear()
                if self._due(self.validation_interval):
                    self._validate()
                late = time.monotonic() - saved_at > CHECKPOINT_SECONDS
                if (
                    main
                    and checkpoint
                    and (self._due(self.settings.save_steps) if self.settings.save_steps else late)
                ):
                    progress.scaler = scaler.state_dict() if scaler else None
                    checkpoint.save(progress, self.weights, self.best, self.optimizer)
                    saved_at = time.monotonic()

        for name, tensor in self.best.items():
            self.weights[name].copy_(tensor)
        # Training forgets what its own relations do not need, and new relations need that.
        for name, tensor in first.items():
            self.weights[name].lerp_(tensor.to(self.accelerator.device), back)
        self.accelerator.unwrap_model(self.model, keep_fp32_wrapper=False).eval()
        self.accelerator.free_memory()
        return progress

    def step(self, step: int) -> Tensor:
        """Take one optimiser step, and return this process's loss."""
        accelerator, recipe = self.accelerator, self.task.recipe
        own = range(accelerator.process_index, self.batches, accelerator.num_processes)
        losses = []
        for place in own:
            index = step * self.batches + place
            torch.manual_seed(
                np.random.SeedSequence([self.settings.seed, index]).generate_state(1)[0]
            )
            with nullcontext() if place == own[-1] else accelerator.no_sync(self.model):
                loss = self.task.loss(self.model, index) / len(own)
                accelerator.backward(loss)
            losses.append(loss.detach())
        accelerator.clip_grad_norm_(self.model.parameters(), recipe.max_grad_norm)
        for group in self.optimizer.param_groups:
            group["lr"] = group["peak_lr"] * schedule(step, self.total, recipe.warmup_steps)
        self.optimizer.step()
        self.optimizer.zero_grad()
        return torch.stack(losses).sum()

    def _due(self, interval: int) -> bool:
        return self.progress.step % interval == 0 or self.progress.step == self.total

    def _report(self, losses: list[Tensor]) -> float:
        loss = float(self.accelerator.reduce(torch.stack(losses).mean(), "mean"))
        if not np.isfinite(loss):
            raise InputError(
                f"the loss is {loss} at step {self.progress.step}; "
                "lower --learning_rate, or try --mixed_precision no"
            )
        rate = max(group["lr"] for group in self.optimizer.param_groups)
        self.log({"loss": loss, "learning_rate": rate}, step=self.progress.step)
        return loss

    def _validate(self) -> None:
        progress, score = self.progress, self.task.validate()
        if score is None:
            return
        self.log({"validation_accuracy": score}, step=progress.step)
        gained = progress.best_score is None or score > progress.best_score
        progress.validations_since_best = 0 if gained else progress.validations_since_best + 1
        if gained or score == progress.best_score:  # of equals, the longer trained is the surer
            progress.best_score, progress.best_step = score, progress.step
            self.best = {name: t.to("cpu", copy=True) for name, t in self.weights.items()}
