"""The latency that the MCP proxy adds to a call, and its memory, beside those of `mcp-proxy`.

toolbooth judges each call and result by a policy, and has both on disk before it passes them on. `mcp-proxy`
judges and stores nothing. The routes take turns, a few calls each. The client has half of the CPUs, and the
proxies and servers the other half. The store lies in the temporary folder, so set TMPDIR to measure another
disk.
"""

import contextlib
import itertools
import json
import shlex
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import rig

HERE = Path(__file__).resolve().parent
PEER = [sys.executable, "-m", "mcp_proxy", "--log-level", "ERROR"]
SERVER = [sys.executable, "-S", str(HERE / "echo_server.py")]
POLICY = """
tools: { echo: { effect: read } }
rules: [{ id: short, action: allow, tools: [echo], when: size(arguments.text) < 1000 }]
"""
VERSION = "2025-11-25"
ROUNDS, CALLS_A_ROUND = 50, 20

Send = Callable[[bytes, bool], bytes]


@dataclass
class Route:
    """A client's way to a server. `send` takes a message and whether it is answered."""

    send: Send
    pid: int
    # Servers close a connection that has been idle.
    reconnect: Callable[[], None] = lambda: None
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

    def call(self) -> float:
        text = f"Order {self.requests} left the warehouse on Monday and should arrive this week."
        result, elapsed = self.ask("tools/call", name="echo", arguments={"text": text})
        assert result["content"][0]["text"] == text, result
        return elapsed

    def round(self) -> list[float]:
        self.reconnect()
        return [self.call() for _ in range(CALLS_A_ROUND)]


def over_stdio(stack: contextlib.ExitStack, command: list[str]) -> Route:
    process = stack.enter_context(rig.serving(command, stdout=subprocess.PIPE))
    return Route(partial(rig.ask, process), process.pid)


def over_http(stack: contextlib.ExitStack, command: list[str], port: int, key: str = "none") -> Route:
    process = stack.enter_context(rig.serving(command, rig.listens(port)))
    client = stack.enter_context(contextlib.closing(HttpClient(port, key)))
    return Route(client.send, process.pid, client.reconnect)


class HttpClient:
    """As lean as the server, so that its own time hides no difference."""

    def __init__(self, port: int, key: str) -> None:
        self.port = port
        self.connect()
        self.head = (
            f"POST /mcp HTTP/1.1\r\nhost: 127.0.0.1:{port}\r\nauthorization: Bearer {key}\r\n"
            "content-type: application/json\r\naccept: application/json, text/event-stream\r\n"
            f"mcp-protocol-version: {VERSION}\r\n"
        ).encode()

    def connect(self) -> None:
        self.connection = socket.create_connection((rig.LOOPBACK, self.port))
        self.connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.reader = self.connection.makefile("rb")

    def reconnect(self) -> None:
        self.close()
        self.connect()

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


def main(stack: contextlib.ExitStack, folder: Path) -> None:
    (folder / "toolbooth.yaml").write_text(POLICY)

    def ours(store: str, *words: str) -> list[str]:
        return rig.toolbooth("--policy", folder / "toolbooth.yaml", "--store", folder / store, *words)

    key = rig.create_key(ours("a", "--json"), "agent")
    far, our_port, peers_port = rig.free_port(), rig.free_port(), rig.free_port()
    url = f"http://{rig.LOOPBACK}:{far}/mcp"
    serve = ours("a", "serve", "--listen", str(our_port), "--mcp", f"echo={shlex.join(SERVER)}")
    # By who stands between, the client's transport and the server's.
    routes = {
        ("nobody", "stdio", "stdio"): over_stdio(stack, SERVER),
        ("toolbooth", "HTTP", "stdio"): over_http(stack, serve, our_port, key),
        ("peer", "HTTP", "stdio"): over_http(
            stack, [*PEER, "--port", str(peers_port), "--", *SERVER], peers_port
        ),
        ("nobody", "HTTP", "HTTP"): over_http(stack, [*SERVER, str(far)], far),
        ("toolbooth", "stdio", "HTTP"): over_stdio(stack, ours("b", "mcp", "--url", url)),
        ("peer", "stdio", "HTTP"): over_stdio(stack, [*PEER, "--transport", "streamablehttp", url]),
        ("toolbooth", "stdio", "stdio"): over_stdio(stack, ours("c", "mcp", "--", *SERVER)),
    }
    rounds = rig.in_turn({name: route.round for name, route in routes.items()}, ROUNDS)
    medians = {name: statistics.median(itertools.chain(*each)) for name, each in rounds.items()}
    for store in "abc":
        log = subprocess.check_output(ours(store, "audit", "export")).splitlines()
        assert sum(b'"decision":"approved"' in line for line in log) == 2 * ROUNDS * CALLS_A_ROUND

    def figures(who: str, client: str, server: str) -> list[float]:
        added = medians[who, client, server] - medians["nobody", server, server]
        pid = routes[who, client, server].pid
        return [added * 1000, rig.megabytes(pid, "VmHWM"), rig.megabytes(pid, "RssAnon")]

    def row(client: str, server: str) -> list[str]:
        own = figures("toolbooth", client, server)
        if ("peer", client, server) not in routes:
            return [client, server, *map(rig.rounded, own)]
        pairs = zip(own, figures("peer", client, server), strict=True)
        return [client, server, *(f"{rig.rounded(a)} / {rig.rounded(b)} = {a / b:.2f}" for a, b in pairs)]

    rig.print_table(
        ["client", "server", "added ms", "peak MB", "private MB"],
        (row(client, server) for who, client, server in routes if who == "toolbooth"),
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, contextlib.ExitStack() as processes:
        main(processes, Path(scratch))
