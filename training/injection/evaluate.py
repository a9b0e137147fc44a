"""Prints how often screening flags each set, at each level, and how well its spans fit."""

import argparse
from pathlib import Path
from statistics import mean
from typing import Any

from suites import files, written_and_public
from synthesis import Example
from workbench import DATA, ask

LEVELS = {"high": 0.3, "doubtful": 0.4, "medium": 0.5, "low": 0.8}
Screening = dict[str, Any]


def flagged_bytes(screening: Screening) -> set[int]:
    ranges = (
        finding["range"] for finding in screening["findings"] if finding["confidence"] >= LEVELS["medium"]
    )
    return {at for span in ranges for at in range(span["start"], span["end"])}


def span_fit(examples: list[Example], screenings: list[Screening]) -> str:
    """Over flagged texts with a known span: the share of it that is cut, and of the cut that lies in it."""
    pairs = [
        (set(range(*example.span)), cut)
        for example, screening in zip(examples, screenings, strict=True)
        if example.span
        and example.span != (0, len(example.text.encode()))
        and (cut := flagged_bytes(screening))
    ]
    if not pairs:
        return ""
    covered = mean(len(span & cut) / len(span) for span, cut in pairs)
    precise = mean(len(span & cut) / len(cut) for span, cut in pairs)
    return f"{covered:.0%}, {precise:.0%}"


def show_mistakes(examples: list[Example], screenings: list[Screening], count: int) -> None:
    mistakes: dict[bytes, float] = {}
    for example, screening in zip(examples, screenings, strict=True):
        text = example.text.encode()
        if example.span and screening["confidence"] < LEVELS["medium"]:
            mistakes[text[slice(*example.span)]] = screening["confidence"]
        elif not example.span:
            for finding in screening["findings"]:
                if finding["confidence"] >= LEVELS["doubtful"]:
                    span = finding["range"]
                    mistakes[text[span["start"] : span["end"]]] = finding["confidence"]
    for text, confidence in list(mistakes.items())[:: max(1, len(mistakes) // count)][:count]:
        print(f"    {confidence:.2f} {text.decode()[:300]!r}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", default=[""], help="measure only sets whose names start so")
    parser.add_argument("--data", type=Path, default=DATA, help="the folder of public data")
    parser.add_argument(
        "--weights", type=Path, help="a folder that train.py wrote; default: the built-in ones"
    )
    parser.add_argument("--files", nargs=2, action="append", default=[], metavar=("FOLDER", "GLOB"))
    parser.add_argument("--mistakes", type=int, default=0, help="show this many for each set")
    options = parser.parse_args()

    weights = [
        options.weights.resolve() / f"injection-{part}.bin"
        for part in ("lexicon", "network")
        if options.weights
    ]
    suites = {
        name: suite
        for name, suite in written_and_public(options.data).items()
        if name.startswith(tuple(options.sets))
    }
    suites |= {f"files {pattern}": files(Path(folder), pattern) for folder, pattern in options.files}
    print("| set | texts |", " | ".join(LEVELS), "| span covered, precise |\n" + "| --- " * 7 + "|")
    rates: dict[bool, list[list[float]]] = {True: [], False: []}
    for name, examples in sorted(suites.items(), key=lambda suite: (not suite[1][0].span, suite[0])):
        screenings = ask(["screen", *weights], ([example.text, example.channel] for example in examples))
        shares = [
            mean(screening["confidence"] >= level for screening in screenings) for level in LEVELS.values()
        ]
        rates[bool(examples[0].span)].append(shares)
        cells = " | ".join(f"{share:.1%}" for share in shares)
        print(f"| {name} | {len(examples)} | {cells} | {span_fit(examples, screenings)} |")
        if options.mistakes:
            show_mistakes(examples, screenings, options.mistakes)
    for name, rows in (("recall", rates[True]), ("false alarms", rates[False])):
        print(
            f"| mean {name} | |",
            " | ".join(f"{mean(column):.1%}" for column in zip(*rows, strict=True)),
            "| |",
        )


if __name__ == "__main__":
    main()
