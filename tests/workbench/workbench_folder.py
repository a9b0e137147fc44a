"""A folder with a policy and a store of its own, in which the command runs."""

import json
import os
import subprocess
from pathlib import Path

from served import TOOLBOOTH

ROOT = Path(__file__).resolve().parents[2]
ANA = {"id": "ana", "role": "support"}


class Folder:
    def __init__(self, path, policy):
        self.path = path
        self.env = {
            "PATH": f"{TOOLBOOTH.parent}{os.pathsep}{os.environ['PATH']}",
            "TOOLBOOTH_STORE": "log.db",
        }
        self.write("toolbooth.yaml", policy)

    def write(self, name, text):
        (self.path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return name

    def read(self, name):
        return (self.path / name).read_text()

    def changed(self, old, new):
        """The name of a copy of the policy with one text replaced."""
        policy = self.read("toolbooth.yaml")
        assert old in policy
        return self.write("next.yaml", policy.replace(old, new))

    def run(self, *words, status=0, text=""):
        ran = subprocess.run(
            [TOOLBOOTH, *words], cwd=self.path, env=self.env, input=text, text=True, capture_output=True
        )
        assert status is None or ran.returncode == status, ran.stdout + ran.stderr
        assert "internal error" not in ran.stderr
        return ran

    def rows(self, *words, **options):
        return [json.loads(line) for line in self.run("--json", *words, **options).stdout.splitlines()]

    def check(self, *events, flags=()):
        lines = "".join(json.dumps({"principal": ANA} | event) + "\n" for event in events)
        return self.rows("check", *flags, status=None, text=lines)

    def review(self, verdict, answer, *flags):
        self.run("approvals", answer, verdict["approval_id"], "--as", "lead", *flags)


def call(tool, session="s", **arguments):
    return {"tool": tool, "session": session, "arguments": arguments}


def result(tool, content, session="s", **more):
    return {"type": "result", "tool": tool, "session": session, "content": content} | more
