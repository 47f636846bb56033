"""The loops that relsieve is compared with, in stock transformers."""

import torch
from transformers import AutoModelForSequenceClassification, AutoTokenizer

MARKERS = ["[E1]", "[/E1]", "[E2]", "[/E2]"]
BATCH = 32


class Stock:
    """An encoder with marker tokens and a linear head."""

    def __init__(self, encoder, relations, device):
        self.tokenizer = AutoTokenizer.from_pretrained(encoder)
        self.tokenizer.add_tokens(MARKERS, special_tokens=True)
        self.model = AutoModelForSequenceClassification.from_pretrained(
            encoder, num_labels=relations
        )
        self.model.resize_token_embeddings(len(self.tokenizer), mean_resizing=False)
        self.model.to(device)
        self.optimizer = torch.optim.AdamW(self.model.parameters(), lr=1e-5)

    def padded(self, rows):
        """Every row padded to 128 tokens, as OpenNRE does."""
        options = {"padding": "max_length", "max_length": 128, "truncation": True}
        batch = self.tokenizer([*map(marked, rows)], return_tensors="pt", **options)
        return batch.to(self.model.device)

    @torch.inference_mode()
    def predict_padded(self, rows):
        self.model.eval()
        batches = (self.padded(rows[n : n + BATCH]) for n in range(0, len(rows), BATCH))
        return [label for b in batches for label in self.model(**b).logits.argmax(1).tolist()]

    @torch.inference_mode()
    def predict_sorted(self, rows):
        """Tokenised in bulk, sorted by length, and each batch padded to its own longest row."""
        self.model.eval()
        ids = self.tokenizer([*map(marked, rows)], truncation=True, max_length=256)["input_ids"]
        order, labels = sorted(range(len(ids)), key=lambda n: len(ids[n])), {}
        for first in range(0, len(order), BATCH):
            places = order[first : first + BATCH]
            batch = self.tokenizer.pad({"input_ids": [ids[n] for n in places]}, return_tensors="pt")
            logits = self.model(**batch.to(self.model.device)).logits
            labels.update(zip(places, logits.argmax(1).tolist(), strict=True))
        return [labels[n] for n in range(len(rows))]

    def bare(self, rows):
        """A call of the encoder alone, on rows that are tokenised already."""
        batch = self.tokenizer(
            [*map(marked, rows)], truncation=True, max_length=256, return_tensors="pt"
        )
        batch = batch.to(self.model.device)
        return torch.inference_mode()(lambda: self.model.base_model(**batch))

    def train_padded(self, rows, labels):
        self.model.train()
        self.model(**self.padded(rows), labels=labels.to(self.model.device)).loss.backward()
        torch.nn.utils.clip_grad_norm_(self.model.parameters(), 1.0)
        self.optimizer.step()
        self.optimizer.zero_grad()


def marked(row):
    edges = [row[role][edge] for role in ("head", "tail") for edge in ("start", "end")]
    text = row["text"]
    for offset, marker in sorted(zip(edges, MARKERS, strict=True), reverse=True):
        text = text[:offset] + marker + text[offset:]
    return text
