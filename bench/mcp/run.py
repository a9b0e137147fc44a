"""The latency that the MCP proxy adds to a call, and its memory, beside those of `mcp-proxy`.

    pip install -r bench/mcp/requirements.txt && python bench/mcp/run.py

toolbooth judges each call and result by a policy, and has both on disk before it passes them on. `mcp-proxy`
judges and stores nothing. The routes take turns, a few calls each. The store lies in the temporary folder, so
set TMPDIR to measure another disk. Memory is read from /proc, so it needs Linux: the peak counts the pages
of programs and libraries too, which processes share, and private memory does not.
"""

import contextlib
import json
import os
import shlex
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
TOOLBOOTH = os.environ.get("TOOLBOOTH", str(HERE.parent.parent / "target/release/toolbooth"))
PEER = [sys.executable, "-m", "mcp_proxy", "--log-level", "ERROR"]
SERVER = [sys.executable, "-S", str(HERE / "echo_server.py")]
POLICY = """
tools: { echo: { effect: read } }
rules: [{ id: short, action: allow, tools: [echo], when: size(arguments.text) < 1000 }]
"""
VERSION = "2025-11-25"
ROUNDS, CALLS_A_ROUND, MOST_SECONDS = 50, 20, 35

Send = Callable[[bytes, bool], bytes]


@dataclass
class Route:
    """A client's way to a server. `send` takes a message and whether it is answered."""

    send: Send
    pid: int
    # Servers close a connection that has been idle.
    reconnect: Callable[[], bool] = lambda: True
    times: list[float] = field(default_factory=list)
    requests: int = 0

    def __post_init__(self) -> None:
        about = {"name": "bench", "version": "1"}
        self.ask("initialize", protocolVersion=VERSION, capabilities={}, clientInfo=about)
        self.send(b'{"jsonrpc":"2.0","method":"notifications/initialized"}', False)
        assert [tool["name"] for tool in self.ask("tools/list")[0]["tools"]] == ["echo"]

    def ask(self, method: str, **params: Any) -> tuple[Any, float]:
        self.requests += 1
        request = json.dumps(
            {"jsonrpc": "2.0", "id": self.requests, "method": method, "params": params}
        ).encode()
        start = time.perf_counter()
        answer = self.send(request, True)
        elapsed = time.perf_counter() - start
        return json.loads(answer[answer.index(b"{") :])["result"], elapsed

    def call(self) -> None:
        text = f"Order {self.requests} left the warehouse on Monday and should arrive this week."
        result, elapsed = self.ask("tools/call", name="echo", arguments={"text": text})
        assert result["content"][0]["text"] == text, result
        self.times.append(elapsed * 1000)

    def megabytes(self, kind: str) -> float:
        status = Path(f"/proc/{self.pid}/status").read_text()
        return int(status.split(f"{kind}:")[1].split()[0]) / 1024


def start(stack: contextlib.ExitStack, command: list[str]) -> subprocess.Popen[bytes]:
    process = subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    )
    stack.enter_context(process)
    stack.callback(process.terminate)
    return process


def over_stdio(stack: contextlib.ExitStack, command: list[str]) -> Route:
    process = start(stack, command)

    def send(message: bytes, is_answered: bool) -> bytes:
        assert process.stdin and process.stdout
        process.stdin.write(message + b"\n")
        process.stdin.flush()
        return process.stdout.readline() if is_answered else b""

    return Route(send, process.pid)


def over_http(stack: contextlib.ExitStack, command: list[str], port: int, key: str = "none") -> Route:
    process = start(stack, command)
    client = stack.enter_context(contextlib.closing(HttpClient(port, key)))
    while not client.connect():
        assert process.poll() is None, f"{command} did not start"
        time.sleep(0.05)
    return Route(client.send, process.pid, client.connect)


class HttpClient:
    """As lean as the server, so that its own time hides no difference."""

    def __init__(self, port: int, key: str) -> None:
        self.port, self.connection = port, socket.socket()
        self.reader = self.connection.makefile("rb")
        self.head = (
            f"POST /mcp HTTP/1.1\r\nhost: 127.0.0.1:{port}\r\nauthorization: Bearer {key}\r\n"
            "content-type: application/json\r\naccept: application/json, text/event-stream\r\n"
            f"mcp-protocol-version: {VERSION}\r\n"
        ).encode()

    def connect(self) -> bool:
        self.close()
        self.connection = socket.socket()
        self.connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.reader = self.connection.makefile("rb")
        return self.connection.connect_ex(("127.0.0.1", self.port)) == 0

    def send(self, message: bytes, _is_answered: bool) -> bytes:
        self.connection.sendall(self.head + b"content-length: %d\r\n\r\n" % len(message) + message)
        assert self.reader.readline().split()[1].startswith(b"2")
        length, body = None, b""
        while (header := self.reader.readline().lower()) != b"\r\n":
            length = int(header[15:]) if header.startswith(b"content-length:") else length
            if header.startswith(b"mcp-session-id:") and header not in self.head:
                self.head += header
        while length is None and (chunk := self.reader.read(int(self.reader.readline(), 16) + 2)[:-2]):
            body += chunk
        return body if length is None else self.reader.read(length)

    def close(self) -> None:
        self.reader.close()
        self.connection.close()


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


def two_syncs(file: int) -> float:
    """The least that putting a call and then its result on this disk can cost."""
    start = time.perf_counter()
    for _ in range(2):
        os.pwrite(file, bytes(4096), 0)
        os.fsync(file)
    return (time.perf_counter() - start) * 1000


def main(stack: contextlib.ExitStack, folder: Path) -> None:
    (folder / "toolbooth.yaml").write_text(POLICY)

    def ours(store: str, *words: str) -> list[str]:
        return [TOOLBOOTH, "--policy", str(folder / "toolbooth.yaml"), "--store", str(folder / store), *words]

    key = json.loads(
        subprocess.check_output(ours("a", "--json", "keys", "create", "bench", "--scope", "agent"))
    )["key"]
    far, ours_port, peers_port = free_port(), free_port(), free_port()
    url = f"http://127.0.0.1:{far}/mcp"
    near_server, far_server = over_stdio(stack, SERVER), over_http(stack, [*SERVER, str(far)], far)
    serving = ours("a", "serve", "--listen", str(ours_port), "--mcp", f"echo={shlex.join(SERVER)}")
    rows = {
        "HTTP to stdio": (
            near_server,
            over_http(stack, serving, ours_port, key),
            over_http(stack, [*PEER, "--port", str(peers_port), "--", *SERVER], peers_port),
        ),
        "stdio to HTTP": (
            far_server,
            over_stdio(stack, ours("b", "mcp", "--url", url)),
            over_stdio(stack, [*PEER, "--transport", "streamablehttp", url]),
        ),
    }
    piped = over_stdio(stack, ours("c", "mcp", "--", *SERVER))
    file = stack.enter_context((folder / "synced").open("wb")).fileno()
    syncs, deadline = [], time.monotonic() + MOST_SECONDS
    for _ in range(ROUNDS):
        for route in [*(route for row in rows.values() for route in row), piped]:
            assert route.reconnect()
            for _ in range(CALLS_A_ROUND):
                route.call()
        syncs.append(two_syncs(file))
        if time.monotonic() > deadline:
            break
    for store in "abc":
        log = subprocess.check_output(ours(store, "audit", "export")).splitlines()
        assert sum(b'"decision":"approved"' in line for line in log) == 2 * len(piped.times)

    print(
        f"median of {len(piped.times)} calls; two syncs of this disk take {statistics.median(syncs):.2f} ms"
    )
    print(
        " " * 14
        + "".join(
            f"{name:>12}{'mcp-proxy':>11}{'ratio':>7}" for name in ["ms added", "peak MB", "private MB"]
        )
    )

    def figures(route: Route, direct: Route) -> list[float]:
        added = statistics.median(route.times) - statistics.median(direct.times)
        return [added, route.megabytes("VmHWM"), route.megabytes("RssAnon")]

    for name, (direct, we, peer) in rows.items():
        pairs = zip(figures(we, direct), figures(peer, direct), strict=True)
        print(name.ljust(14) + "".join(f"{own:12.2f}{other:11.2f}{own / other:7.2f}" for own, other in pairs))
    print("stdio to stdio" + "".join(f"{own:12.2f}{'-':>11}{'-':>7}" for own in figures(piped, near_server)))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, contextlib.ExitStack() as processes:
        main(processes, Path(scratch))
