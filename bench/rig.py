"""What the benchmarks share: the binary, pinned CPUs, servers, readings, taking turns, and tables.

`bench/run` puts it on the path. Run by itself, it describes the machine. Pinning and readings need Linux.
"""

import json
import os
import re
import socket
import statistics
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any, NamedTuple, TypeVar

Json = dict[str, Any]
Word = str | Path
Name = TypeVar("Name")
Reading = TypeVar("Reading")

ROOT = Path(__file__).resolve().parents[1]
LOOPBACK = "127.0.0.1"
# The exit statuses that come with verdicts: approved, denied, held.
JUDGED = (0, 3, 4)
START_SECONDS, STOP_SECONDS = 300, 10

CPUS = sorted(os.sched_getaffinity(0)) if sys.platform == "linux" else []
ONE_CPU = CPUS[-1:]
CLIENT_CPUS, SERVER_CPUS = CPUS[: len(CPUS) // 2] or CPUS, CPUS[len(CPUS) // 2 :]


class Cost(NamedTuple):
    """Of a process that has ended."""

    status: int
    seconds: float
    cpu_seconds: float
    peak_megabytes: float


class Load(NamedTuple):
    """What wrk saw. The latencies have their units."""

    requests: int
    per_second: float
    median: str
    slowest_percent: str


def toolbooth(*words: Word) -> list[str]:
    """A command line for the binary that $TOOLBOOTH names, or else the release build."""
    binary = Path(os.environ.get("TOOLBOOTH", ROOT / "target/release/toolbooth")).resolve()
    if not binary.exists():
        sys.exit(f"there is no {binary}: run `cargo build --release`, or name a binary in TOOLBOOTH")
    return [str(word) for word in (binary, *words)]


def create_key(command: Sequence[str], scope: str, *options: str) -> str:
    """`command` names the policy and the store, and has `--json`."""
    made = subprocess.check_output([*command, "keys", "create", scope, "--scope", scope, *options])
    return str(json.loads(made)["key"])


def json_lines(rows: Iterable[Json]) -> str:
    return "".join(json.dumps(row, separators=(",", ":"), ensure_ascii=False) + "\n" for row in rows)


def pin(cpus: Sequence[int]) -> None:
    """Pins this thread, and the threads and processes that it starts from now on."""
    if sys.platform == "linux":
        os.sched_setaffinity(0, cpus)


def in_turn(entrants: Mapping[Name, Callable[[], Reading]], rounds: int) -> dict[Name, list[Reading]]:
    """Each round runs every entrant once, so that a slow spell of the machine falls on all alike."""
    readings: dict[Name, list[Reading]] = {name: [] for name in entrants}
    for _ in range(rounds):
        for name, read in entrants.items():
            readings[name].append(read())
    return readings


def run(command: Sequence[str], output: IO[bytes], given: bytes = b"", **options: Any) -> Cost:
    """Runs a command to its end, with `given` on its standard input. The options are those of `Popen`."""
    # A child's peak memory starts from its parent's, which this lowers to what is now in use.
    Path("/proc/self/clear_refs").write_text("5")
    started = time.perf_counter()
    process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=output, **options)
    assert process.stdin
    with process.stdin:
        process.stdin.write(given)
    _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - started
    process.returncode = os.waitstatus_to_exitcode(status)
    return Cost(process.returncode, seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6)


@contextmanager
def running(
    command: Sequence[str], is_ready: Callable[[], bool] = lambda: True, **options: Any
) -> Iterator[subprocess.Popen[bytes]]:
    """A process that is stopped afterwards. What it prints is shown only if it does not get ready."""
    with tempfile.TemporaryFile() as log:
        streams: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": log, "stderr": log}
        with subprocess.Popen(command, **streams | options) as process:
            try:
                deadline = time.monotonic() + START_SECONDS
                while not is_ready():
                    if process.poll() is not None or time.monotonic() > deadline:
                        log.seek(0)
                        sys.exit(
                            f"{command[0]} did not start:\n{log.read()[-2000:].decode(errors='replace')}"
                        )
                    time.sleep(0.05)
                yield process
            finally:
                process.terminate()
                with suppress(subprocess.TimeoutExpired):
                    process.wait(STOP_SECONDS)
                process.kill()


@contextmanager
def serving(
    command: Sequence[str], is_ready: Callable[[], bool] = lambda: True, **options: Any
) -> Iterator[subprocess.Popen[bytes]]:
    """Like `running`, on the servers' CPUs. This thread becomes its client, on the others."""
    pin(SERVER_CPUS)
    with running(command, is_ready, **options) as process:
        pin(CLIENT_CPUS)
        yield process


def ask(process: subprocess.Popen[bytes], line: bytes, is_answered: bool = True) -> bytes:
    """Sends a line to a co-process, and reads the line that it answers with."""
    assert process.stdin and process.stdout
    process.stdin.write(line + b"\n")
    process.stdin.flush()
    return process.stdout.readline() if is_answered else b""


def free_port() -> int:
    with socket.create_server((LOOPBACK, 0)) as listener:
        return int(listener.getsockname()[1])


def listens(port: int) -> Callable[[], bool]:
    def is_listening() -> bool:
        with socket.socket() as probe:
            return probe.connect_ex((LOOPBACK, port)) == 0

    return is_listening


def browser(key: str = "") -> urllib.request.OpenerDirector:
    """It keeps cookies, and goes past the user's proxy, which would not reach loopback."""
    opener = urllib.request.build_opener(
        urllib.request.ProxyHandler({}), urllib.request.HTTPCookieProcessor()
    )
    opener.addheaders = [("Authorization", f"Bearer {key}")] if key else []
    return opener


def wrk(url: str, connections: int, seconds: int, options: Sequence[Word] = ()) -> Load:
    settings = ["-t1", f"-c{connections}", f"-d{seconds}s", "--latency", "--timeout", "30s"]
    report = subprocess.check_output(["wrk", *settings, url, *options], text=True)
    if "Non-2xx" in report or "Socket errors" in report:
        sys.exit(f"requests failed:\n{report}")
    return Load(
        requests=int(found(r"(\d+) requests in", report)),
        per_second=float(found(r"Requests/sec:\s+(\S+)", report)),
        median=found(r" 50%\s+(\S+)", report),
        slowest_percent=found(r" 99%\s+(\S+)", report),
    )


def found(pattern: str, text: str) -> str:
    """The first group of the first match."""
    if not (match := re.search(pattern, text)):
        sys.exit(f"nothing like {pattern} in:\n{text}")
    return match[1]


def cpu_seconds(pid: int) -> float:
    """Of a running process, with its threads that have ended."""
    # The id that clock_getcpuclockid(3) gives. /proc counts only hundredths of a second.
    return time.clock_gettime(~pid << 3 | 2)


def megabytes(pid: int, kind: str) -> float:
    """`VmRSS` is resident memory and `VmHWM` its peak. `RssAnon` leaves out the pages of programs."""
    return int(found(rf"{kind}:\s+(\d+) kB", Path(f"/proc/{pid}/status").read_text())) * 1024 / 1e6


def print_table(head: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """In Markdown, as docs/figures.md has it. Each row is shown as soon as it is made."""

    def show(row: Sequence[object]) -> None:
        print("|" + "".join(f" {cell} |" if cell != "" else " |" for cell in row), flush=True)

    show(head)
    show(["---"] * len(head))
    for row in rows:
        show(row)
    print()


def rounded(number: float) -> str:
    """To three significant digits, or to a whole number if it has more."""
    return f"{number:,.0f}" if abs(number) >= 99.95 else f"{number:#.3g}"


def duration(seconds: float) -> str:
    unit, scale = ("s", 1) if seconds >= 1 else ("ms", 1e3) if seconds >= 1e-3 else ("µs", 1e6)
    return f"{rounded(seconds * scale)} {unit}"


def describe_machine() -> str:
    def synced_write(file: int) -> float:
        started = time.perf_counter()
        os.pwrite(file, bytes(4096), 0)
        os.fsync(file)
        return time.perf_counter() - started

    with tempfile.TemporaryFile() as file:
        sync = statistics.median(synced_write(file.fileno()) for _ in range(100))
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    cpus = f"{len(CPUS)} CPUs of {model[1] if model else os.uname().machine}"
    disk = f"A synced write in {tempfile.gettempdir()} takes {duration(sync)}"
    return f"{cpus}, at a load of {os.getloadavg()[0]:.1f}. {disk}."


if __name__ == "__main__":
    print(describe_machine())
