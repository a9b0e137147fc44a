"""A throwaway PostgreSQL server on loopback.

    python3 bench/store/postgres.py COMMAND...

runs a command with the server's URL in TOOLBOOTH_TEST_POSTGRES.
"""

import os
import pwd
import secrets
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

sys.path.append(str(Path(__file__).resolve().parents[1]))
from rig import ROOT, free_port

PATIENCE = 120


class Postgres:
    """PostgreSQL refuses to run as root, so root runs it as `nobody`."""

    def __init__(self, folder: Path, settings: dict[str, str]) -> None:
        self.folder, self.data, self.port = folder, folder / "data", free_port()
        self.bin = Path(subprocess.check_output([ROOT / "scripts/find-postgres"], text=True).strip())
        self.password = secrets.token_hex(8)
        self.url = f"postgres://postgres:{self.password}@127.0.0.1:{self.port}"
        self.settings = {"listen_addresses": "127.0.0.1", "unix_socket_directories": "", **settings}
        self.owner: dict[str, Any] = {}
        self.process: subprocess.Popen[bytes] | None = None
        if os.getuid() == 0:
            nobody = pwd.getpwnam("nobody")
            self.owner = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
            if self.bin.is_relative_to(ROOT):
                # `nobody` may not be able to reach the checkout.
                self.bin = shutil.copytree(self.bin.parent, folder / "programs", symlinks=True) / "bin"
        self.hand_over(folder)
        (folder / "password").write_text(self.password)
        self.hand_over(folder / "password")
        options = ["--no-sync", "--no-locale", "-E", "UTF8", "-U", "postgres", "-A", "scram-sha-256"]
        initdb = [str(self.bin / "initdb"), *options, "--pwfile", "password", "data"]
        subprocess.run(initdb, cwd=folder, check=True, stdout=subprocess.DEVNULL, **self.owner)

    def hand_over(self, path: Path) -> None:
        if self.owner:
            os.chown(path, self.owner["user"], self.owner["group"])

    def start(self) -> None:
        """Starts it unless it runs, and waits until it answers."""
        options = [f"--{name}={value}" for name, value in self.settings.items()]
        command = [str(self.bin / "postgres"), "-D", "data", "-p", str(self.port), *options]
        ask = [str(self.bin / "pg_isready"), "-q", "-h", "127.0.0.1", "-p", str(self.port), "-U", "postgres"]
        deadline = time.monotonic() + PATIENCE
        while time.monotonic() < deadline:
            if self.process is None or self.process.poll() is not None:
                with (self.folder / "log").open("ab") as log:
                    self.process = subprocess.Popen(command, cwd=self.folder, stderr=log, **self.owner)
            time.sleep(0.05)
            if subprocess.run(ask, check=False).returncode == 0:
                return
        raise TimeoutError((self.folder / "log").read_text()[-2000:])

    def stop(self, *, crash: bool = False) -> None:
        """With `crash` it writes nothing more, and must recover when it starts."""
        if self.process:
            self.process.send_signal(signal.SIGQUIT if crash else signal.SIGINT)
            self.process.wait(PATIENCE)

    def run(self, program: str, *arguments: str) -> str:
        return subprocess.check_output([self.bin / program, *arguments], text=True).strip()

    def sql(self, url: str, statements: str) -> str:
        return self.run("psql", url, "-qAtX", "-v", "ON_ERROR_STOP=1", "-c", statements)

    def database(self) -> str:
        """The URL of a new, empty database."""
        name = f"gate_{secrets.token_hex(4)}"
        self.sql(f"{self.url}/postgres", f"CREATE DATABASE {name} TEMPLATE template0")
        return f"{self.url}/{name}"


@contextmanager
def running(**settings: str) -> Iterator[Postgres]:
    with tempfile.TemporaryDirectory(prefix="toolbooth-postgres-") as folder:
        server = Postgres(Path(folder), settings)
        try:
            server.start()
            yield server
        finally:
            server.stop(crash=True)


if __name__ == "__main__":
    with running(fsync="off", max_connections="300") as postgres:
        status = subprocess.call(sys.argv[1:], env={**os.environ, "TOOLBOOTH_TEST_POSTGRES": postgres.url})
    sys.exit(status)
