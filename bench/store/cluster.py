"""Three nodes on one store, and the faults that can befall them. It needs `prlimit` and `pgrep`."""

import os
import shutil
import signal
import socket
import sqlite3
import subprocess
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from pathlib import Path

from history import POLICY
from nodes import Node
from postgres import Postgres

NODES = range(3)
NOBODY = range(0)
# While it lasts, the nodes that it gives cannot write to the store.
Fault = Callable[[int], AbstractContextManager[range]]


class Relay:
    """The network between a node and the database."""

    def __init__(self, port: int) -> None:
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.port, self.upstream = self.listener.getsockname()[1], port
        self.is_cut = self.loses_commits = False
        self.sockets: set[socket.socket] = set()
        threading.Thread(target=self.accept, daemon=True).start()

    def accept(self) -> None:
        while True:
            near, _ = self.listener.accept()
            try:
                far = socket.create_connection(("127.0.0.1", self.upstream))
            except OSError:
                near.close()
                continue
            self.sockets |= {near, far}
            for ends in ((near, far), (far, near)):
                ends[0].setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                threading.Thread(target=self.pass_on, args=ends, daemon=True).start()

    def pass_on(self, source: socket.socket, sink: socket.socket) -> None:
        with suppress(OSError):
            while (data := source.recv(1 << 18)) and not self.is_cut:
                if self.loses_commits and b"COMMIT\0" in data:
                    break
                sink.sendall(data)
        with suppress(OSError):
            sink.shutdown(socket.SHUT_RDWR)
        self.sockets.discard(source)

    def drop_connections(self) -> None:
        for each in list(self.sockets):
            with suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)


class Cluster:
    """On PostgreSQL each node is a machine, with its own head. On SQLite they share one."""

    def __init__(self, folder: Path, postgres: Postgres | None, volume: Path | None) -> None:
        self.folder, self.postgres, self.volume = folder, postgres, volume
        policy = folder / "toolbooth.yaml"
        policy.write_text(POLICY)
        self.direct = Node(
            policy, postgres.database() if postgres else str(folder / "gate.db"), folder / "keys"
        )
        self.direct.run("store", "init")
        self.faults: list[Fault] = [self.node_killed, self.node_frozen, self.writes_refused]
        self.faults += [self.disk_full] if volume else []
        self.nodes = [Node(policy, self.direct.store, self.direct.keys) for _ in NODES]
        if postgres:
            self.faults += [
                self.database_restarted,
                self.database_crashed,
                self.network_cut,
                self.commits_unheard,
            ]
            self.relays = [Relay(postgres.port) for _ in NODES]
            for number, node in enumerate(self.nodes):
                node.store = node.store.replace(f":{postgres.port}/", f":{self.relays[number].port}/")
                node.keys = shutil.copytree(self.direct.keys, folder / f"keys-{number}")
        else:
            self.faults += [self.all_nodes_killed]

    def supervise(self) -> None:
        """Starts whatever process has died. Nothing else is ever done to help."""
        if self.postgres:
            self.postgres.start()
        for node in self.nodes:
            node.start()

    def stop(self) -> None:
        for node in self.nodes:
            node.kill()

    def split(self) -> None:
        """The planted fault: one node goes on with a copy of the store, as after a botched failover."""
        node = self.nodes[-1]
        node.kill()
        keys = shutil.copytree(node.keys, self.folder / "keys-apart")
        if self.postgres:
            copy, dump = self.postgres.database(), str(self.folder / "dump")
            self.postgres.run("pg_dump", "-Fc", "-f", dump, self.direct.store)
            self.postgres.run("pg_restore", "-d", copy, dump)
            for file in list(keys.glob("*.key")):
                file.rename(keys / f"{copy.rsplit('/', 1)[1]}.postgres.key")
            node.store = f"{node.store.rsplit('/', 1)[0]}/{copy.rsplit('/', 1)[1]}"
        else:
            node.store = str(keys / "gate.db")
            with (
                closing(sqlite3.connect(self.direct.store)) as old,
                closing(sqlite3.connect(node.store)) as new,
            ):
                old.backup(new)
        node.keys = keys
        node.start()

    @contextmanager
    def node_killed(self, number: int) -> Iterator[range]:
        self.nodes[number].kill()
        yield NOBODY

    @contextmanager
    def all_nodes_killed(self, _: int) -> Iterator[range]:
        self.stop()
        yield NOBODY

    @contextmanager
    def node_frozen(self, number: int) -> Iterator[range]:
        """It may hold locks that the others need."""
        os.kill(self.nodes[number].pid, signal.SIGSTOP)
        yield NOBODY
        os.kill(self.nodes[number].pid, signal.SIGCONT)

    @contextmanager
    def database_restarted(self, _: int) -> Iterator[range]:
        assert self.postgres
        self.postgres.stop()
        yield NODES

    @contextmanager
    def database_crashed(self, _: int) -> Iterator[range]:
        assert self.postgres
        self.postgres.stop(crash=True)
        yield NODES

    @contextmanager
    def network_cut(self, number: int) -> Iterator[range]:
        self.relays[number].is_cut = True
        self.relays[number].drop_connections()
        yield range(number, number + 1)
        self.relays[number].is_cut = False

    @contextmanager
    def commits_unheard(self, number: int) -> Iterator[range]:
        """The database commits, and the connection breaks before the node hears of it."""
        self.relays[number].loses_commits = True
        yield range(number, number + 1)
        self.relays[number].loses_commits = False

    @contextmanager
    def writes_refused(self, _: int) -> Iterator[range]:
        """Every write to a file fails, as on a disk with no room for even a changed block."""
        self.limit_files("0")
        yield NODES
        self.limit_files("unlimited")

    @contextmanager
    def disk_full(self, _: int) -> Iterator[range]:
        """Writes into space that is already allocated still succeed, so the store may stay up a while."""
        assert self.volume
        ballast = self.volume / "ballast"
        with suppress(OSError), ballast.open("wb", buffering=0) as file:
            os.posix_fallocate(file.fileno(), 0, max(1, shutil.disk_usage(self.volume).free - (8 << 20)))
            file.seek(0, os.SEEK_END)
            while True:
                file.write(bytes(1 << 16))
        yield NOBODY
        time.sleep(0.5)
        ballast.unlink()

    def limit_files(self, size: str) -> None:
        def limit(pids: list[str]) -> None:
            # Run by their owner, who needs no privilege for it. One that has ended meanwhile needs no limit.
            script = f'for pid; do prlimit --pid "$pid" --fsize={size}:; done'
            owner = self.postgres.owner if self.postgres else {}
            subprocess.run(["sh", "-c", script, "sh", *pids], stderr=subprocess.DEVNULL, check=False, **owner)

        if not self.postgres:
            limit([str(node.pid) for node in self.nodes])
        elif self.postgres.process and self.postgres.process.poll() is None:
            # The parent first, so that no child is born without its limit.
            parent = str(self.postgres.process.pid)
            limit([parent])
            children = subprocess.run(["pgrep", "-P", parent], capture_output=True, text=True, check=False)
            limit(children.stdout.split())
