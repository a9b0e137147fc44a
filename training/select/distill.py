"""Distils the static word vectors: `python training/select/distill.py [DATA]`.

A word starts as the English teacher's embedding of it alone. Its weight and direction are then fitted so
that the weighted sum of a sentence's words points where the teacher's embedding of the sentence does.
The words of `topics.txt` are then drawn toward their topics.
A foreign word gets the row of the English word that the multilingual teacher puts nearest to it,
unless `glossary.txt` names one.
"""

import re
import struct
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import torch
from catalogs import HERE, benchmark_cases, read_catalogs, read_rows
from teachers import ENGLISH, MULTILINGUAL, Matrix, embed, english_pieces, foreign_words

WEIGHTS = HERE.parents[1] / "crates/detect/weights"
DIMENSIONS = 128
FOREIGN_WORDS = 90_000
# A translation is one of this many common words, and at least this similar.
COMMON_WORDS = 14_000
LEAST_SIMILARITY = 0.8
STEPS = 60
# How strongly a word is held to where it started.
STIFFNESS = 1.0
TOPIC_PULL = 0.6
FILLER_WEIGHT = 0.08


def main() -> None:
    torch.manual_seed(1)
    sentences = read_sentences(Path(sys.argv[1] if len(sys.argv) > 1 else "../shared/data"))
    counts = Counter(word for sentence in sentences for word in set(split(sentence)))
    pieces = english_pieces()
    known = [piece for piece in pieces if not piece.startswith("##")]
    topics = read_lists(HERE / "topics.txt")
    listed = {word for heads, members in topics for word in heads + members}
    added = sorted(({word for word, count in counts.items() if count >= 2} | listed) - set(known))
    vocabulary = known + added
    alone = embed(ENGLISH, [piece.removeprefix("##") for piece in pieces])
    alone = np.vstack([alone[[not piece.startswith("##") for piece in pieces]], embed(ENGLISH, added)])
    vectors, weights = fit(vocabulary, alone, first_weights(vocabulary, counts, len(sentences)), sentences)

    english = {word: row for row, word in enumerate(vocabulary)}
    vectors = pull_toward_topics(vectors, english, topics)
    fillers = " ".join(read_lines(HERE / "fillers.txt")).split()
    weights[[english[word] for word in fillers if word in english]] = FILLER_WEIGHT

    glossary = read_lists(HERE / "glossary.txt")
    glossed = {word: english[heads[0]] for heads, members in glossary for word in members}
    rows = translations(known) | glossed | english
    records = sorted({fnv(word): row for word, row in rows.items()}.items())
    (WEIGHTS / "select_words.bin").write_bytes(b"".join(struct.pack("<IH", *record) for record in records))
    (WEIGHTS / "select_vectors.bin").write_bytes(pack(vectors, weights))
    print(
        f"{len(sentences)} sentences, {len(vocabulary)} vectors, {len(rows) - len(vocabulary)} foreign words"
    )


def read_sentences(data: Path) -> list[str]:
    """Requests, and descriptions of tools and their arguments, without labels."""
    texts = [
        row["text"]
        for name in ("bfcl_text", "injecagent", "self_instruct", "tau_bench_text")
        for row in read_rows(data / f"{name}.jsonl.gz")
        if row["channel"] != "tool_result"
    ]
    tools = [tool for case in benchmark_cases(data) for tool in case.tools]
    for catalog in read_catalogs(HERE / "catalogs"):
        tools += catalog.tools
        texts += [request for request, _ in catalog.requests]
        texts += [f"{' '.join(split(tool['name']))}: {tool['description']}" for tool in catalog.tools]
    texts += [
        each.get("description", "") for tool in tools for each in tool["parameters"]["properties"].values()
    ]
    return sorted({text[:200] for text in texts if text.isascii() and split(text)})


def read_lists(path: Path) -> list[tuple[list[str], list[str]]]:
    """The words on each side of each line's colon."""
    lines = [line.split(": ") for line in read_lines(path)]
    return [(heads.split(), members.split()) for heads, members in lines]


def read_lines(path: Path) -> list[str]:
    return [line for line in path.read_text(encoding="utf-8").splitlines() if not line.startswith("#")]


def split(text: str) -> list[str]:
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", text)]


def first_weights(vocabulary: list[str], counts: Counter[str], sentences: int) -> Matrix:
    """Smooth inverse frequency, in general English (by Zipf's law on the rank) and in requests."""
    rank = np.arange(1, len(vocabulary) + 1)
    frequency = np.array([counts[word] for word in vocabulary]) / sentences
    length = np.array([0.2 if len(word) == 1 else 1.0 for word in vocabulary])
    return np.asarray(length * (rank + 20) / (rank + 200) * 0.05 / (0.05 + frequency), dtype=np.float32)


def fit(vocabulary: list[str], alone: Matrix, weights: Matrix, sentences: list[str]) -> tuple[Matrix, Matrix]:
    targets = embed(ENGLISH, sentences)
    alone, targets = alone - alone.mean(0), targets - targets.mean(0)
    # The axes on which both words and sentences vary most.
    spread = alone.T @ alone / len(alone) + targets.T @ targets / len(targets)
    axes = np.linalg.eigh(spread)[1][:, -DIMENSIONS:]
    unit = torch.nn.functional.normalize
    start, goal = unit(torch.tensor(alone @ axes)), unit(torch.tensor(targets @ axes))

    index = {word: row for row, word in enumerate(vocabulary)}
    bags = [sorted({index[word] for word in split(text) if word in index}) for text in sentences]
    members = torch.tensor([row for bag in bags for row in bag])
    offsets = torch.tensor([0, *np.cumsum([len(bag) for bag in bags])[:-1]])
    shift = torch.zeros_like(start, requires_grad=True)
    boost = torch.zeros(len(vocabulary), requires_grad=True)
    optimizer = torch.optim.Adam([{"params": [shift], "lr": 0.01}, {"params": [boost], "lr": 0.05}])
    for _ in range(STEPS):
        scaled = unit(start + shift) * (torch.tensor(weights) * boost.exp())[:, None]
        sums = torch.nn.functional.embedding_bag(members, scaled, offsets, mode="sum")
        distance = (1 - (unit(sums) * goal).sum(1)).sum()
        optimizer.zero_grad()
        torch.autograd.backward(distance + STIFFNESS * (shift.square().sum() + 0.3 * boost.square().sum()))
        optimizer.step()
    return unit(start + shift).detach().numpy(), weights * boost.exp().detach().numpy()


def pull_toward_topics(
    vectors: Matrix, rows: dict[str, int], topics: list[tuple[list[str], list[str]]]
) -> Matrix:
    pulled = vectors.copy()
    for heads, members in topics:
        topic = vectors[[rows[word] for word in heads]].sum(0)
        pulled[[rows[word] for word in members]] += TOPIC_PULL * topic / np.linalg.norm(topic)
    return np.asarray(pulled / np.linalg.norm(pulled, axis=1, keepdims=True), dtype=np.float32)


def translations(english: list[str]) -> dict[str, int]:
    foreign = foreign_words(FOREIGN_WORDS)
    common = embed(MULTILINGUAL, english)[:COMMON_WORDS]
    # Of two near translations, the more common is the more likely.
    rarity = 0.015 * np.log(np.arange(len(common)) + 50)
    rows = {}
    for start, block in enumerate(np.split(embed(MULTILINGUAL, foreign), range(1000, len(foreign), 1000))):
        for word, similarities in zip(foreign[start * 1000 :], block @ common.T, strict=False):
            best = int((similarities - rarity).argmax())
            if similarities[best] >= LEAST_SIMILARITY:
                rows[word] = best
    return rows


def pack(vectors: Matrix, weights: Matrix) -> bytes:
    """A byte of weight, then four bits a component. A rotation first gives all components the same spread."""
    rotation = np.linalg.qr(np.random.default_rng(1).normal(size=(DIMENSIONS, DIMENSIONS)))[0]
    step = 0.335 / np.sqrt(DIMENSIONS)  # The best even spacing of sixteen levels for a normal variable.
    levels = np.clip(np.floor(vectors @ rotation / step) + 8, 0, 15).astype(np.uint8)
    scaled = np.round(np.clip(weights / np.quantile(weights, 0.998), 0, 1) * 255).astype(np.uint8)
    return np.hstack([scaled[:, None], levels[:, 0::2] | levels[:, 1::2] << 4]).tobytes()


def fnv(word: str) -> int:
    value = 0x811C9DC5
    for byte in word.encode():
        value = (value ^ byte) * 0x01000193 & 0xFFFFFFFF
    return value


if __name__ == "__main__":
    main()
