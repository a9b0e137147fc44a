"""Measures the personal-data detector's recall and precision on marked text.

A marked value is found if findings cover 80% of its letters and digits. A finding is right if it overlaps a
marked value.
"""

import argparse
import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from harness import HERE, Sample, Span, excerpt, find, read_samples

GROUPS = ("identifiers", "name", "address")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", nargs="?", type=Path, default=HERE / "held_out.txt")
    parser.add_argument("--errors", action="store_true", help="list misses and false alarms")
    arguments = parser.parse_args()
    samples = read_samples(arguments.file)
    report(samples, find(sample.text for sample in samples), arguments.errors)


def report(samples: Iterable[Sample], findings: Iterable[list[Span]], errors: bool = False) -> None:
    counts: Counter[tuple[str, str]] = Counter()
    for (text, marked), found in zip(samples, findings, strict=True):
        covered = {at for start, end, _ in found for at in range(start, end)}
        outcomes = []
        for span in marked:
            letters = [at for at in range(span.start, span.end) if re.match(r"[^\W_]", text[at])]
            outcomes.append(
                (span, "found" if len(covered.intersection(letters)) >= 0.8 * len(letters) else "missed")
            )
        for span in found:
            is_right = any(other.start < span.end and span.start < other.end for other in marked)
            outcomes.append((span, "right" if is_right else "false"))
        for (start, end, kind), outcome in outcomes:
            counts[kind if kind in GROUPS else GROUPS[0], outcome] += 1
            counts["all", outcome] += 1
            if errors and outcome in ("missed", "false"):
                print(outcome, kind, excerpt(text, start, end))
    print(f"{'':12} {'values':>7} {'recall':>7} {'precision':>10}")
    for group in (*GROUPS, "all"):
        hits, misses, right, false = (
            counts[group, outcome] for outcome in ("found", "missed", "right", "false")
        )
        recall, precision = hits / max(1, hits + misses), right / max(1, right + false)
        print(f"{group:12} {hits + misses:7} {recall:7.3f} {precision:10.3f}")


if __name__ == "__main__":
    main()
