"""The official client, through the proxy with examples/git, to mcp-server-git."""

import json
import os
import subprocess
import sys

import pytest
from harness import LEGACY, MODERN, denied, held, passed, text_of
from served import ROOT

POLICY = ROOT / "examples/git/toolbooth.yaml"
SERVER = [sys.executable, "-m", "mcp_server_git"]
URL = "https://tracker.example/issues/41"

pytestmark = pytest.mark.anyio
both_eras = pytest.mark.parametrize("era", [LEGACY, MODERN])


class Repository:
    def __init__(self, path):
        self.path = path
        path.mkdir()
        self.git("init", "--initial-branch=main")
        self.git("config", "user.name", "Dev")
        self.git("config", "user.email", "dev@example.com")
        (path / "README.md").write_text("# App\n")
        self.git("add", ".")
        self.git("commit", "-m", "Start")

    def git(self, *arguments):
        environment = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}
        return subprocess.check_output(["git", *arguments], cwd=self.path, env=environment, text=True).strip()

    def branches(self):
        return self.git("branch", "--format=%(refname:short)").split()

    def snapshot(self):
        return {file: file.read_bytes() for file in self.path.rglob("*") if file.is_file()}

    def arguments(self, **others):
        return {"repo_path": str(self.path), **others}


@pytest.fixture
def repo(tmp_path):
    return Repository(tmp_path / "app")


def test_the_policy_is_clean(booth):
    booth.run("lint", "--deny-warnings", POLICY)


@both_eras
async def test_everyday_work_runs_and_a_denied_call_leaves_no_trace(booth, repo, era):
    (repo.path / "README.md").write_text(f"# App\n\nThe crash on start is tracked at {URL}.\n")
    (repo.path / ".env").write_text("DEBUG=1\n")
    async with booth.connect(POLICY, SERVER, era, "--attribute", f"project={repo.path}") as client:

        async def call(name, **arguments):
            return await client.call_tool(name, repo.arguments(**arguments))

        assert client.protocol_version == era
        assert len((await client.list_tools()).tools) == 12

        before = repo.snapshot()
        refused = await call("git_add", files=["README.md", ".env"])
        assert denied(refused) == "prohibited"
        assert ".gitignore" in text_of(refused)
        assert repo.snapshot() == before

        assert "README.md" in passed(await call("git_status"))
        assert URL in passed(await call("git_diff_unstaged"))
        passed(await call("git_create_branch", branch_name="fix"))
        passed(await call("git_checkout", branch_name="fix"))
        passed(await call("git_add", files=["README.md"]))
        passed(await call("git_commit", message=f"Link to {URL}"))
        assert "Link to" in passed(await call("git_log"))
        assert URL in passed(await call("git_show", revision="HEAD"))

    assert repo.git("log", "--format=%s", "fix").splitlines() == [f"Link to {URL}", "Start"]
    assert booth.run("approvals", "list", "--all") == []
    assert len(booth.run("audit", "list", "--decision", "denied")) == 1
    booth.run("audit", "verify")


@both_eras
async def test_a_held_call_runs_once_as_approved_and_never_if_refused(booth, repo, tmp_path, era):
    other = Repository(tmp_path / "app-other")
    async with booth.connect(POLICY, SERVER, era, "--attribute", f"project={repo.path}") as client:

        async def branch(name, repo=repo):
            return await client.call_tool("git_create_branch", repo.arguments(branch_name=name))

        ticket = held(await branch("release/1"), "rule_conflict")
        assert held(await branch("release/1"), "rule_conflict") == ticket
        assert repo.branches() == ["main"]
        booth.approve(ticket)
        passed(await branch("release/1"))
        assert repo.branches() == ["main", "release/1"]
        repo.git("branch", "-D", "release/1")
        assert held(await branch("release/1"), "rule_conflict") != ticket
        assert repo.branches() == ["main"]

        edited = json.dumps(repo.arguments(branch_name="release/2-rc"))
        booth.approve(held(await branch("release/2"), "rule_conflict"), "--arguments", edited)
        passed(await branch("release/2"))
        assert repo.branches() == ["main", "release/2-rc"]

        booth.run("approvals", "deny", held(await branch("fix", other), "not_covered"), "--as", "lead")
        assert denied(await branch("fix", other)) == "human_denied"
        assert other.branches() == ["main"]
    booth.run("audit", "verify")
