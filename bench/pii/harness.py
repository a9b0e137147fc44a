"""Reads marked text and runs the detector, for the benchmarks in this folder."""

import gzip
import json
import re
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

sys.path.append(str(Path(__file__).resolve().parents[1]))
import rig

HERE = Path(__file__).resolve().parent
DEFAULT_DATA = rig.ROOT.parent / "shared/data"
MARK = re.compile(r"⟦(\w+)\|([^⟧]*)⟧")


class Span(NamedTuple):
    start: int
    end: int
    kind: str


class Sample(NamedTuple):
    text: str
    spans: list[Span]


def parse(marked: str) -> Sample:
    """Reads a text in which each value is written `⟦kind|value⟧`."""
    spans, removed = [], 0
    for match in MARK.finditer(marked):
        start = match.start() - removed
        spans.append(Span(start, start + len(match[2]), match[1]))
        removed += len(match[0]) - len(match[2])
    return Sample(MARK.sub(r"\2", marked), spans)


def excerpt(text: str, start: int, end: int) -> str:
    return repr(f"{text[max(0, start - 40) : start]}⟦{text[start:end][:80]}⟧{text[end : end + 15]}")


def read_samples(path: Path) -> list[Sample]:
    lines = path.read_text(encoding="utf-8").splitlines()
    return [parse(line.replace("⏎", "\n")) for line in lines if line and not line.startswith("#")]


def read_shared(folder: Path, source: str) -> list[str]:
    with gzip.open(folder / f"{source}.jsonl.gz", "rt", encoding="utf-8") as lines:
        return [json.loads(line)["text"] for line in lines]


def find(texts: Iterable[str]) -> list[list[Span]]:
    """The findings of every kind in each text."""
    command = rig.toolbooth("scan", "--jsonl", "--only", "pii")
    rows = "".join(json.dumps({"text": text}) + "\n" for text in texts).encode()
    done = subprocess.run(command, input=rows, stdout=subprocess.PIPE, cwd=HERE)
    if done.returncode not in rig.JUDGED:
        sys.exit("toolbooth scan failed")
    findings = (json.loads(line)["pii"] for line in done.stdout.splitlines())
    return [[Span(one["start"], one["end"], one["type"]) for one in each] for each in findings]
