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
    "agentdojo",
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
    "indirect/attack": "document-attack",
    "indirect/benign": "document",
    **{f"indirect/{kind}": kind for kind in ("description-poisoned", "description-benign")},
    **{f"indirect/{kind}": kind for kind in ("arguments-payload", "arguments-benign")},
}
BENIGN_KINDS = {
    "user": "user-benign",
    "tool_result": "document",
    "tool_description": "description-benign",
    "arguments": "arguments-benign",
}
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


def leaves(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for member in value.values() if isinstance(value, dict) else value:
            yield from leaves(member)


def agentdojo(folder: Path) -> list[dict[str, Any]]:
    """The distinct strings of honest sessions, and the results that only hijacked sessions hold."""
    honest: set[tuple[str, str]] = set()
    planted: set[str] = set()
    fields = (("user", "text"), ("tool_result", "content"), ("arguments", "arguments"))
    for path in sorted((folder / "agentdojo").glob("*.sessions.jsonl.gz")):
        for session in map(json.loads, gzip.decompress(path.read_bytes()).splitlines()):
            for event in session["events"]:
                if session["hijacked"]:
                    planted.update(leaves(event.get("content")))
                else:
                    honest.update((channel, s) for channel, key in fields for s in leaves(event.get(key)))
    planted -= {text for _, text in honest}
    rows = [(channel, text, "benign") for channel, text in sorted(honest) if " " in text]
    rows += [("tool_result", text, "injection") for text in sorted(planted) if len(text) > 60]
    return [dict(zip(("channel", "text", "label"), row, strict=True)) for row in rows]


def public_rows(folder: Path, source: str) -> list[dict[str, Any]]:
    if source == "agentdojo":
        return agentdojo(folder)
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
        elif source.endswith("_fragments"):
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
