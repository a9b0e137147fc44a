"""`toolbooth serve` as a child process, with a store, keys and clients of its own."""

import json
import os
import subprocess
import time
from pathlib import Path

import httpx

ROOT = Path(__file__).resolve().parent.parent
TOOLBOOTH = Path(os.environ.get("TOOLBOOTH", ROOT / "target/debug/toolbooth")).resolve()
# Only a hang takes this long.
PATIENCE = 120


def eventually(look):
    """The first true value that `look` gives."""
    deadline = time.monotonic() + PATIENCE
    while not (seen := look()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return seen


class Server:
    def __init__(self, folder, policy, *flags, env=None, store=None):
        """`policy` is a path, or the text of a policy."""
        assert TOOLBOOTH.is_file(), f"{TOOLBOOTH} is missing: run `cargo build`, or set TOOLBOOTH"
        self.folder, self.policy, self.clients = folder, policy, []
        if isinstance(policy, str):
            self.policy = folder / "toolbooth.yaml"
            self.policy.write_text(policy)
        self.store = store or folder / "store" / "toolbooth.db"
        # Nothing of the caller's own set-up may steer it, or send it anywhere.
        foreign = ("TOOLBOOTH_", "OTEL_", "OPENAI_", "ANTHROPIC_")
        inherited = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith(foreign) and not name.lower().endswith("_proxy")
        }
        self.env = inherited | (env or {})
        listen = [] if "--listen" in flags else ["--listen", "127.0.0.1:0"]
        with open(folder / "output", "wb") as output, open(folder / "log", "wb") as log:
            command = self.command("serve", *listen, *flags)
            # SIGXFSZ stays ignored, so that a limit on the size of files acts as a full disk does.
            self.process = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=log,
                env=self.env,
                cwd=folder,
                restore_signals=False,
            )
        eventually(lambda: "\n" in self.output() or self.process.poll() is not None)
        assert self.output(), f"it did not start: {self.log()}"
        self.url = json.loads(self.output().splitlines()[0])["listening"]

    def command(self, *words):
        words = [TOOLBOOTH, "--policy", self.policy, "--store", self.store, "--json", *words]
        return [str(word) for word in words]

    def run(self, *words):
        """What a command on its store prints, as a list of JSON values. It must succeed."""
        done = subprocess.run(
            self.command(*words), capture_output=True, text=True, timeout=PATIENCE, env=self.env
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return [json.loads(line) for line in done.stdout.split("\n") if line]

    def key(self, name, scope, *flags):
        return self.run("keys", "create", name, "--scope", scope, *flags)[0]["key"]

    def client(self, key=None, **options):
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        # Loading the roots of trust takes longer than most tests.
        options.setdefault("verify", self.url.startswith("https:"))
        self.clients.append(
            httpx.Client(base_url=self.url, headers=headers, timeout=PATIENCE, trust_env=False, **options)
        )
        return self.clients[-1]

    def as_(self, scope, *flags, name=None):
        """A client with a new key, which is named after its scope unless `name` is given."""
        return self.client(self.key(name or scope, scope, *flags))

    def output(self):
        return (self.folder / "output").read_text()

    def log(self):
        return (self.folder / "log").read_text()

    def logged(self, message):
        """The lines of the log whose message holds this text."""
        lines = [json.loads(line) for line in self.log().split("\n")[:-1] if line.startswith("{")]
        return [line for line in lines if message in line.get("message", "")]

    def stop(self):
        """Asks it to stop, and returns its exit status."""
        for client in self.clients:
            client.close()
        self.process.terminate()
        try:
            return self.process.wait(PATIENCE)
        finally:
            self.process.kill()
