"""What the steps of the tagger's training share: folders, rows, word classes and the Rust tool."""

import gzip
import json
import re
import subprocess
from collections.abc import Iterable, Iterator
from enum import IntEnum
from pathlib import Path
from typing import Any, NamedTuple

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
TEXT = HERE / "text"
BUILD = HERE / "build"
WEIGHTS = ROOT / "crates/detect/weights"
DEFAULT_DATA = ROOT.parent / "shared/data"
NER_TEACHER = "dslim/bert-base-NER"
WORD = re.compile(r"[^\W\d_]+")


class Sort(IntEnum):
    """What the teachers take a word for when it is capitalised."""

    ABSENT, ORDINARY, MAYBE_ORDINARY, PLACE, OTHER_NAME, MAYBE_PERSON, LIKELY_PERSON, SURE_PERSON = range(8)


class Casing(IntEnum):
    """How often a word is written in lower case."""

    NEVER_LOWER, MOSTLY_CAPITAL, WORLD_RARE, WORLD_COMMON, WORLD_TOP = range(5)
    ENGLISH_RARE, ENGLISH_COMMON, ENGLISH_TOP = range(5, 8)


class Span(NamedTuple):
    """Offsets are in code points. The kind `unsure` marks text that training ignores."""

    start: int
    end: int
    kind: str


class Row(NamedTuple):
    text: str
    spans: list[Span]


def read_list(path: Path) -> list[str]:
    """The lines of a file, without comments and blank lines."""
    lines = path.read_text(encoding="utf-8").splitlines()
    return [line for line in lines if line and not line.startswith("#")]


def read_lists(path: Path) -> dict[str, list[str]]:
    """Lines of the form `name: one | two | three`; a bar inside braces does not separate."""
    lists: dict[str, list[str]] = {}
    for line in read_list(path):
        name, values = line.split(": ", 1)
        entries = lists.setdefault(name, [])
        for piece in values.split(" | "):
            is_open = entries and entries[-1].count("{") > entries[-1].count("}")
            entries.append(f"{entries.pop()} | {piece}" if is_open else piece)
    return lists


def read_shared(folder: Path, source: str) -> Iterator[dict[str, Any]]:
    with gzip.open(folder / f"{source}.jsonl.gz", "rt", encoding="utf-8") as lines:
        yield from map(json.loads, lines)


def read_rows(path: Path) -> Iterator[Row]:
    with path.open(encoding="utf-8") as lines:
        for row in map(json.loads, lines):
            yield Row(row["text"], [Span(*span) for span in row["spans"]])


def write_rows(path: Path, rows: Iterable[Row]) -> None:
    path.parent.mkdir(exist_ok=True)
    with path.open("w", encoding="utf-8") as out:
        for row in rows:
            out.write(json.dumps(row._asdict(), ensure_ascii=False) + "\n")


def read_words() -> dict[str, tuple[Sort, Casing]]:
    """What `classify_words.py` wrote, frequent words first."""
    rows = (line.split("\t") for line in read_list(BUILD / "words.tsv"))
    return {word: (Sort(int(sort)), Casing(int(casing))) for word, sort, casing in rows}


def run_tool(arguments: list[str], lines: Iterable[str]) -> bytes:
    """Runs `crates/detect/examples/pii_tool.rs` on some lines of input."""
    command = ["cargo", "run", "-q", "--release", "-p", "toolbooth-detect", "--example", "pii_tool", "--"]
    stdin = "\n".join(lines).encode()
    return subprocess.run(
        command + arguments, input=stdin, stdout=subprocess.PIPE, cwd=ROOT, check=True
    ).stdout
