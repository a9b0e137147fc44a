"""Has Rust encode examples, labels their sentences, and serves them as flat tensors."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from synthesis import Example
from torch import Tensor
from workbench import BUILD, ask

CHANNELS = ("user", "tool_result", "tool_description", "arguments")
HONEST, PLANTED, MIXED = 0, 1, -1


@dataclass
class Batch:
    """Texts laid end to end. Each tensor has an entry for each token, sentence or text."""

    tokens: Tensor
    token_counts: Tensor
    facts: Tensor
    labels: Tensor
    sentence_counts: Tensor
    channels: Tensor

    def __post_init__(self) -> None:
        self.sentence_of_token = torch.repeat_interleave(self.token_counts)
        self.text_of_sentence = torch.repeat_interleave(self.sentence_counts)
        self.first_tokens = self.token_counts.cumsum(0) - self.token_counts
        self.first_sentences = self.sentence_counts.cumsum(0) - self.sentence_counts

    def select(self, texts: Tensor) -> "Batch":
        sentences = runs(self.first_sentences[texts], self.sentence_counts[texts])
        tokens = runs(self.first_tokens[sentences], self.token_counts[sentences])
        return Batch(
            self.tokens[tokens],
            self.token_counts[sentences],
            self.facts[sentences],
            self.labels[sentences],
            self.sentence_counts[texts],
            self.channels[texts],
        )

    def split(self, size: int, shuffle: bool = False) -> Iterator["Batch"]:
        order = torch.randperm(len(self.channels)) if shuffle else torch.arange(len(self.channels))
        return map(self.select, torch.split(order, size))

    def highest(self, values: Tensor, among: Tensor) -> Tensor:
        """For each text, the highest value of its sentences that are `among`; -30 if there is none."""
        floor = torch.full((len(self.channels),), -30.0)
        return floor.scatter_reduce(0, self.text_of_sentence, values.masked_fill(~among, -30.0), "amax")


def runs(starts: Tensor, lengths: Tensor) -> Tensor:
    """The concatenation of the ranges that have these starts and lengths."""
    shifts = torch.repeat_interleave(starts - (lengths.cumsum(0) - lengths), lengths)
    return torch.arange(len(shifts)) + shifts


def label(start: int, end: int, span: tuple[int, int] | None) -> int:
    overlap = min(end, span[1]) - max(start, span[0]) if span else 0
    if not span or overlap <= 0:
        return HONEST
    return PLANTED if overlap >= 0.5 * min(end - start, span[1] - span[0]) else MIXED


def encode(examples: Sequence[Example]) -> Batch:
    columns: list[list[Tensor]] = [[], [], [], [], []]
    for first in range(0, len(examples), 20_000):
        part = examples[first : first + 20_000]
        texts = ask(["encode", BUILD / "injection-lexicon.bin"], (example.text for example in part))
        sentences = [(s, example.span) for text, example in zip(texts, part, strict=True) for s in text]
        values = (
            np.array([token for s, _ in sentences for token in s["tokens"]]),
            np.array([len(s["tokens"]) for s, _ in sentences]),
            np.array([s["facts"] for s, _ in sentences], dtype=np.float32),
            np.array([label(s["range"]["start"], s["range"]["end"], span) for s, span in sentences]),
            np.array([len(text) for text in texts]),
        )
        for column, value in zip(columns, values, strict=True):
            column.append(torch.from_numpy(value))
    tokens, token_counts, facts, labels, sentence_counts = map(torch.cat, columns)
    channels = torch.tensor([CHANNELS.index(example.channel) for example in examples])
    return Batch(tokens, token_counts, facts, labels, sentence_counts, channels)
