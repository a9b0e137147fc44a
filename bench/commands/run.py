"""The processor time of each command as a whole process, at a usual size and at ten times that.

They run on one pinned CPU. The two sizes take turns, and the best round of each counts.
"""

import argparse
import multiprocessing
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import rig
import trials
from trials import Files

ROUNDS, START_ROUNDS = 3, 20


@dataclass(frozen=True)
class Work:
    """A folder of files at each size."""

    # With a place for the size.
    name: str
    usual_size: int
    files: Callable[[int], Files]
    # Each command, with what its output must hold.
    commands: dict[str, str]
    # Commands that are run once and not timed, each with the file that takes its output.
    setup: dict[str, str] = field(default_factory=dict)


APPROVED, PASSED = '"decision":"approved"', '"passed":true'
DRY_RUN, ON_DISK = {"check --dry-run events": APPROVED}, {"check events": APPROVED}
# It prints only what is wrong.
LINT = {"lint --deny-warnings": ""}
STARTS = {
    "`--version`": ("--version", "toolbooth"),
    "One call, in memory": ("check --dry-run call", APPROVED),
    "An input, calls, a result and a reply, in memory": ("check --dry-run events", APPROVED),
    "One call, making a new store": ("check call", APPROVED),
}
WORKS = [
    Work("{} tools with ten rules each, and a call", 100, trials.catalog, LINT | DRY_RUN),
    Work("{} tools with ten rules each", 10, trials.catalog, {"eval --red-team": PASSED}),
    Work("{} rules on one tool, and 1,000 calls", 100, trials.one_tool, LINT | DRY_RUN),
    Work("{} tools, as many rules on them all, and a call", 30, trials.globs, LINT | DRY_RUN),
    Work("A call of 1,000 values, {} levels deep", 9, trials.deep_call, DRY_RUN),
    Work("A call of {} arguments", 1_000, trials.wide_call, DRY_RUN),
    *(
        Work(f"A result of {{}} KB in {name}", 100, trials.result_in(name), DRY_RUN)
        for name in trials.SENTENCES
    ),
    Work(
        "A result of {} KB in English, for a role cleared for `pii`",
        100,
        trials.result_for_cleared_role,
        DRY_RUN,
    ),
    Work(
        "A result of {} people to mask", 1_000, trials.result_of_people, {"check --dry-run events": "@masked"}
    ),
    Work("{} events in sessions of five", 2_000, trials.short_sessions, DRY_RUN | ON_DISK),
    Work("{} events in one session", 2_000, trials.long_session, DRY_RUN),
    Work("{} events in one session, with a rule on its history", 200, trials.session_with_history, DRY_RUN),
    Work("{} scenarios of five events", 100, trials.suite, {"eval .": PASSED}),
    Work("A text of {} KB", 300, trials.text, {"scan text": "override"}),
    Work("Nine hostile texts of {} KB", 30, trials.hostile_texts, {"scan --jsonl rows": "override"}),
    Work(
        "A log of {} records",
        3_000,
        trials.log_and_call,
        {
            "audit verify": '"public_key"',
            "audit verify export": '"public_key"',
            "audit export": "get_order",
            "audit list": "get_order",
            "audit list --limit 100": "get_order",
            "audit list --session chat-0": "get_order",
            "check call": APPROVED,
        },
        setup={"check events": "verdicts", "audit export": "export"},
    ),
]


def run(folder: Path, command: str, expected: str = "", output: str = "output") -> rig.Cost:
    with (folder / output).open("w+b") as file:
        cost = rig.run(rig.toolbooth("--json", "--store", "log.db", *command.split()), file, cwd=folder)
        file.seek(0)
        is_right = not expected or any(expected.encode() in line for line in file)
    # `scan` says by its status that it found something. Otherwise a denial or a warning is a failure.
    if cost.status != (3 if command.startswith("scan") else 0) or not is_right:
        sys.exit(f"`{command}` ended with status {cost.status}, and should have printed {expected!r}")
    return cost


def prepare(work: Work, size: int, folder: Path) -> None:
    def write() -> None:
        for name, text in work.files(size).items():
            (folder / name).write_text(text)

    folder.mkdir()
    # In another process, since the memory of this one counts toward the peak of each that it starts.
    writer = multiprocessing.get_context("fork").Process(target=write)
    writer.start()
    writer.join()
    for command, output in work.setup.items():
        run(folder, command, output=output)


def best(entrants: Mapping[str, Callable[[], rig.Cost]], rounds: int) -> list[rig.Cost]:
    return [min(each, key=lambda cost: cost.cpu_seconds) for each in rig.in_turn(entrants, rounds).values()]


def growth_rows(work: Work) -> Iterator[list[str]]:
    with tempfile.TemporaryDirectory() as scratch:
        folders = [Path(scratch, "usual"), Path(scratch, "large")]
        for folder, size in zip(folders, (work.usual_size, work.usual_size * 10), strict=True):
            prepare(work, size, folder)
        name = work.name.format(f"{work.usual_size:,}")
        for command, expected in work.commands.items():
            usual, large = best(
                {each.name: partial(run, each, command, expected) for each in folders}, ROUNDS
            )
            times = [rig.duration(usual.cpu_seconds), rig.duration(large.cpu_seconds)]
            growth = f"{large.cpu_seconds / usual.cpu_seconds:.1f}"
            yield [name, f"`{command}`", *times, growth, f"{large.peak_megabytes:.0f} MB"]
            name = ""


def start_rows() -> Iterator[list[str]]:
    def in_new_folder(command: str, expected: str) -> rig.Cost:
        with tempfile.TemporaryDirectory() as folder:
            for name, text in trials.log_and_call(5).items():
                Path(folder, name).write_text(text)
            return run(Path(folder), command, expected)

    entrants = {name: partial(in_new_folder, *command) for name, command in STARTS.items()}
    for name, cost in zip(entrants, best(entrants, START_ROUNDS), strict=True):
        yield [name, rig.duration(cost.cpu_seconds), rig.duration(cost.seconds)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", help="only the works whose names hold these words")
    words = " ".join(parser.parse_args().words)
    rig.pin(rig.ONE_CPU)
    if not words:
        rig.print_table(["cold start", "processor time", "time"], start_rows())
    rig.print_table(
        ["work", "command", "processor time", "at ten times the size", "growth", "memory at that size"],
        (row for work in WORKS if words in work.name for row in growth_rows(work)),
    )


if __name__ == "__main__":
    main()
