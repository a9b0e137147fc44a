"""`toolbooth serve` processes on one store, and clients of them."""

import http.client
import json
import subprocess
import sys
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1]))
import rig
from postgres import PATIENCE
from rig import Json


class Node:
    """One machine's view of a store, and its server while that runs."""

    def __init__(self, policy: Path, store: str, keys: Path) -> None:
        self.policy, self.store, self.keys = policy, store, keys
        self.process: subprocess.Popen[bytes] | None = None
        self.address = ""

    def command(self, *words: str) -> list[str]:
        return rig.toolbooth(
            "--policy", self.policy, "--store", self.store, "--keys", self.keys, "--json", *words
        )

    def run(self, *words: str) -> list[Json]:
        output = subprocess.check_output(self.command(*words))
        return [json.loads(line) for line in output.splitlines()]

    def key(self, name: str, scope: str) -> str:
        return str(self.run("keys", "create", name, "--scope", scope)[0]["key"])

    def start(self) -> None:
        """Starts the server unless it runs, as a supervisor would."""
        if self.process and self.process.poll() is None:
            return
        # Python ignores SIGXFSZ. Inheriting that, a node whose writes are refused gets an error and lives.
        self.process = subprocess.Popen(
            self.command("serve", "--listen", "127.0.0.1:0"),
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            restore_signals=False,
        )
        assert self.process.stdout
        if line := self.process.stdout.readline():
            self.address = json.loads(line)["listening"].removeprefix("http://")

    def kill(self) -> None:
        if self.process:
            self.process.kill()
            self.process.communicate()

    @property
    def pid(self) -> int:
        assert self.process
        return self.process.pid


class Client:
    """One connection to a node, which is made again whenever it breaks."""

    def __init__(self, node: Node, key: str) -> None:
        self.node, self.headers = node, {"Authorization": f"Bearer {key}", "Content-Type": "application/json"}
        self.connection: http.client.HTTPConnection | None = None

    def post(self, path: str, body: Json) -> Json | None:
        """The answer, if one came with status 200."""
        self.connection = self.connection or http.client.HTTPConnection(self.node.address, timeout=PATIENCE)
        try:
            self.connection.request("POST", path, json.dumps(body).encode(), self.headers)
            response = self.connection.getresponse()
            answer = response.read()
        except (OSError, http.client.HTTPException):
            self.close()
            return None
        return json.loads(answer) if response.status == 200 else None

    def close(self) -> None:
        if self.connection:
            self.connection.close()
        self.connection = None
