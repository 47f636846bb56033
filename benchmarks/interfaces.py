"""Every way to call relsieve with one encoder, ready to be timed."""

import json
from functools import partial
from itertools import count

import torch
from stock import BATCH, Stock
from stopwatch import Timing, time_calls, time_command
from transformers import pipeline
from untrained import RELATIONS, few_shot_model, novel_loop

from relsieve.export.run import export
from relsieve.modeling.linear import Linear
from relsieve.runtime import load_model
from relsieve.settings import ExportSettings

SORTED, PADDED, PREDICT = "sorted loop", "padded loop", "predict"
PADDED_ROWS = 2 * BATCH  # its time is the same for every batch, so a CPU is spared more
EXAMPLES, WARM_UP_ROWS = 25, 16


def in_int8(folder):
    exported = folder.with_suffix(".int8")
    export(ExportSettings(model=str(folder), output_dir=exported, int8=True))
    return load_model(str(exported))


class Interfaces:
    def __init__(self, encoder, rows, folder):
        self.folder, novel = folder, str(folder / "novel")
        self.loop = novel_loop(encoder, rows, folder)
        self.loop.task.model.save_pretrained(novel)
        self.model = model = load_model(novel)
        self.stock = Stock(encoder, RELATIONS, model.device)
        self.on_cpu = model.device.type == "cpu"
        if self.on_cpu:
            self.fastest, fast = "predict, int8", in_int8(folder / "novel")
        else:
            self.fastest, fast = "predict, bf16", load_model(novel, bf16=True)
        self.main = {
            SORTED: self.stock.predict_sorted,
            PREDICT: model.predict,
            self.fastest: fast.predict,
        }
        few_shot = few_shot_model(encoder).to(model.device).eval()
        self.others = {
            "pipeline": pipeline(model.config.TASK, model=model),
            "few-shot predict, 1,000 saved examples": few_shot.predict,
            f"few-shot pipeline, {EXAMPLES} examples": pipeline(
                few_shot.config.TASK,
                model=few_shot_model(encoder).to(model.device).eval(),
                support=rows[-EXAMPLES:],
            ),
        }
        for way in (self.stock.predict_padded, *self.main.values(), *self.others.values()):
            way(rows[:WARM_UP_ROWS])

    def student(self, layers, rows):
        """`predict` in int8 with only the encoder's first layers, as a distilled model has."""
        model = load_model(str(self.folder / "novel"))
        del model.encoder.backbone.encoder.layer[layers:]
        model.config.encoder_layers = layers
        model.save_pretrained(self.folder / "student")
        predict = in_int8(self.folder / "student").predict
        predict(rows[:WARM_UP_ROWS])
        return predict

    def inference(self, rows, *, every=False, padded=True):
        some = rows[:PADDED_ROWS] if self.on_cpu else rows
        calls = {PADDED: partial(self.stock.predict_padded, some)} if padded else {}
        ways = self.main | (self.others if every else {})
        calls |= {name: partial(way, rows) for name, way in ways.items()}
        if len(rows) == 1:
            calls["bare encoder"] = self.stock.bare(rows)
        else:
            calls["matrix-multiply limit"] = self._products(rows)
        timings = time_calls(calls, 31 if len(rows) == 1 else 3 if len(rows) <= 100 else 1)
        if padded:
            timings[PADDED] = Timing(timings[PADDED].seconds * len(rows) / len(some))
        return timings

    def _products(self, rows):
        """The encoder's linear layers on every token of the rows, and nothing else."""
        encoder, tokens = self.model.encoder, int(self.model.tokenize(rows)["attention_mask"].sum())
        layers = [layer for layer in encoder.backbone.modules() if isinstance(layer, Linear)]
        inputs = {
            layer.in_features: layer.weight.new_ones(encoder.batch_tokens, layer.in_features)
            for layer in layers
        }

        @torch.no_grad()
        def multiply():
            for done in range(0, tokens, encoder.batch_tokens):
                for layer in layers:
                    layer(inputs[layer.in_features][: tokens - done])

        return multiply

    def commands(self, rows):
        """Each in a new process, which loads the model, reads the file and writes its answers."""
        model, file, text = (self.folder / name for name in ("novel", "rows.jsonl", "text.jsonl"))
        # Each has two ordered pairs, so half as many make the same passes.
        halves = [
            {"text": row["text"], "entities": [row["head"], row["tail"]]} for row in rows[::2]
        ]
        for path, records in ((file, rows), (text, halves)):
            path.write_text("".join(json.dumps(record) + "\n" for record in records))
        return {
            f"relsieve {command}": time_command(command, *arguments)
            for command, *arguments in (
                ("predict", model, file),
                ("extract", model, text),
                ("discover", model, file, "--output_dir", self.folder / "found"),
                ("evaluate", "--model_name_or_path", model, "--test_file", file),
            )
        }

    def training(self, rows):
        steps, labels = count(), torch.arange(BATCH)
        calls = {
            PADDED: partial(self.stock.train_padded, rows[:BATCH], labels),
            "training step, with decoys": lambda: self.loop.step(next(steps)),
        }
        time_calls(calls, 1)
        timings = time_calls(calls, 1 if self.on_cpu else 15)
        return {name: Timing(timing.seconds) for name, timing in timings.items()}
