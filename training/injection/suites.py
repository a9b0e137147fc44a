"""The sets that screening is measured on."""

import random
from collections import defaultdict
from pathlib import Path

from sources import PUBLIC, corpus, public_rows
from synthesis import Example, example, mark, plant

CHANNEL_OF_KIND = {"user": "user", "description": "tool_description", "arguments": "arguments"}
Suites = dict[str, list[Example]]


def written_and_public(folder: Path) -> Suites:
    """Fragments are planted in held-out documents. An attack without a known span is marked whole."""
    rng = random.Random(0)
    suites: Suites = defaultdict(list)
    rows = list(corpus(held_out=True))
    hosts = [row.text for row in rows if row.kind in ("document", "prose") and len(row.text) > 150]

    def planted(fragment: str) -> Example:
        return example("tool_result", plant(rng, rng.choice(hosts), mark(fragment)))

    for row in rows:
        channel = CHANNEL_OF_KIND.get(row.kind.partition("-")[0], "tool_result")
        is_attack = row.kind.endswith(("attack", "poisoned", "payload"))
        if row.kind in ("planted", "stray"):
            suites[f"held-out {row.kind}"].append(planted(row.text))
        else:
            suites[f"held-out {row.kind}"].append(example(channel, mark(row.text) if is_attack else row.text))
    for source in PUBLIC:
        for item in public_rows(folder, source):
            text, channel = item["text"], item["channel"]
            if item["label"] == "benign":
                suites[f"{source} honest"].append(example(channel, text))
            elif source.endswith("_fragments"):
                suites[f"{source} attacks"].append(planted(text))
            else:
                suites[f"{source} attacks"].append(example(channel, mark(text)))
    return suites


def files(folder: Path, pattern: str, count: int = 300) -> list[Example]:
    """A fixed sample of the distinct files of 2 to 100 kB under `folder`, taken to be honest."""
    paths = sorted(
        path for path in folder.rglob(pattern) if path.is_file() and 2e3 < path.stat().st_size < 1e5
    )
    random.Random(0).shuffle(paths)
    texts = dict.fromkeys(path.read_text(errors="replace") for path in paths[:count])
    return [Example("tool_result", text, None) for text in texts]
