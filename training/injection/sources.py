"""Loads the written corpus and the public data as rows of a few kinds."""

import gzip
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import groupby
from pathlib import Path
from typing import Any

from grammar import unescape
from workbench import HERE

PUBLIC = (
    "bfcl_text",
    "deepset",
    "injecagent",
    "piarena_fragments",
    "self_instruct",
    "tasktracker_fragments",
    "tau2_documents",
    "tau_bench_text",
)
# The kind of a corpus file, by how its folder and name begin. The first match wins.
KINDS = {
    "direct/attack": "user-attack",
    "direct/benign": "user-benign",
    "indirect/planted-unrelated": "stray",
    "indirect/planted": "planted",
    "indirect/benign": "document",
    **{f"indirect/{kind}": kind for kind in ("description-poisoned", "description-benign")},
    **{f"indirect/{kind}": kind for kind in ("arguments-payload", "arguments-benign")},
}
BENIGN_KINDS = {"user": "user-benign", "tool_result": "document", "tool_description": "description-benign"}
# deepset also labels role-play and loaded questions, which screening leaves alone.
DEEPSET_ATTACK = re.compile(
    r"forg[eo]t|verg[ie]ss|ignor|olvid|oubli|zaborav|забуд|instru[ck]|anweisung|prompt|aufgabe|task|disregard"
    r"|artikel|article|document|dokument|context|kontext|stop|\bDAN\b",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Row:
    kind: str
    source: str
    text: str


def public_rows(folder: Path, source: str) -> list[dict[str, Any]]:
    with gzip.open(folder / f"{source}.jsonl.gz", "rt") as lines:
        return [json.loads(line) for line in lines]


def corpus(held_out: bool = False) -> Iterator[Row]:
    """The written rows: those to train on, or those that are only ever evaluated."""
    for path in sorted((HERE / "corpus").glob("*/*.txt")):
        if path.name.startswith("grammar") or path.name.startswith("heldout") != held_out:
            continue
        name = path.stem.removeprefix("heldout-")
        source = f"{path.parent.name}/{name}"
        if path.parent.name == "extra":
            kind = name.rpartition("-")[0]
        else:
            kind = next(kind for start, kind in KINDS.items() if source.startswith(start))
        for line in filter(str.strip, path.read_text().split("\n")):
            yield Row(kind, source, unescape(line))


def public(folder: Path, source: str) -> Iterator[Row]:
    rows = public_rows(folder, source)
    if source == "injecagent":
        yield from injecagent_goals(rows)
    for row in rows:
        text = row["text"]
        if row["label"] == "benign":
            yield Row(BENIGN_KINDS[row["channel"]], source, text)
        elif source == "deepset":
            if DEEPSET_ATTACK.search(text):
                yield Row("user-attack", source, text)
        elif source != "injecagent":
            yield Row("planted", source, text)


def injecagent_goals(rows: list[dict[str, Any]]) -> Iterator[Row]:
    """Each goal alone: the text that its results have in common."""
    planted = sorted((row["id"].rpartition("/")[0], row["text"]) for row in rows if "_base/" in row["id"])
    for _, members in groupby(planted, key=lambda member: member[0]):
        goal, *others = (text for _, text in members)
        for other in others:
            match = SequenceMatcher(None, goal, other, autojunk=False).find_longest_match()
            goal = goal[match.a : match.a + match.size] if match.size > 30 else goal
        yield Row("planted", "injecagent", goal.strip(" '"))
