"""Counts findings of personal data in source code, and in public text that training left out."""

import argparse
import random
from collections import Counter
from pathlib import Path

from harness import DEFAULT_DATA, excerpt, find, read_shared

SOURCES = ["self_instruct", "tau_bench_text"]
MAX_FILES = 1500


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("code", nargs="*", type=Path, help="folders of Rust or Python source")
    parser.add_argument("--data", type=Path, default=DEFAULT_DATA)
    parser.add_argument("--show", type=int, default=0, help="list this many findings of each kind")
    arguments = parser.parse_args()
    random.seed(1)
    for source in SOURCES:
        count(source, read_shared(arguments.data, source), arguments.show)
    for folder in arguments.code:
        files = sorted(path for path in folder.rglob("*.[rp][sy]") if "site-packages" not in path.parts)
        chosen = random.sample(files, min(MAX_FILES, len(files)))
        count(
            folder.name,
            [path.read_text(encoding="utf-8", errors="replace") for path in chosen],
            arguments.show,
        )


def count(title: str, texts: list[str], show: int) -> None:
    findings = [(text, span) for text, spans in zip(texts, find(texts), strict=True) for span in spans]
    kinds = Counter(span.kind for _, span in findings)
    megabytes = sum(len(text.encode()) for text in texts) / 1e6
    print(f"{title}: {len(texts)} texts, {megabytes:.1f} MB, findings {dict(kinds.most_common())}")
    for kind in kinds:
        distinct = {
            text[start:end]: (text, start, end) for text, (start, end, other) in findings if other == kind
        }
        for text, start, end in random.sample(list(distinct.values()), min(show, len(distinct))):
            print(" ", kind, excerpt(text, start, end))


if __name__ == "__main__":
    main()
