"""Calls the Rust side, which alone folds, splits, tokenises and screens text."""

import json
import subprocess
from collections.abc import Iterable
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
BUILD = HERE / "build"
WEIGHTS = ROOT / "crates/detect/weights"
DATA = ROOT.parent / "shared/data"


def ask(arguments: list[str | Path], questions: Iterable[Any]) -> list[Any]:
    """Runs the `injection_workbench` example on one JSON value a line."""
    command = [
        "cargo",
        "run",
        "-q",
        "--release",
        "--package=toolbooth-detect",
        "--example=injection_workbench",
    ]
    lines = "".join(json.dumps(question) + "\n" for question in questions).encode()
    done = subprocess.run([*command, *arguments], input=lines, stdout=subprocess.PIPE, cwd=ROOT, check=True)
    return [json.loads(line) for line in done.stdout.splitlines()]
