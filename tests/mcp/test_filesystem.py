"""The official client, through the proxy with examples/filesystem, to the reference filesystem server."""

import base64
import contextlib
import json
import random

import pytest
from harness import CARD, CUT_NOTICE, HERE, LEGACY, MODERN, PLANTED, denied, held, passed
from served import ROOT

POLICY = ROOT / "examples/filesystem/toolbooth.yaml"
SERVER = HERE / "node_modules/@modelcontextprotocol/server-filesystem/dist/index.js"
URL = "https://docs.example/setup"

pytestmark = pytest.mark.anyio


@pytest.fixture
def project(tmp_path):
    (tmp_path / "app").mkdir()
    return tmp_path / "app"


@pytest.fixture
def notes(tmp_path):
    """A folder that the server may write to, but that is not the project."""
    (tmp_path / "app-notes").mkdir()
    return tmp_path / "app-notes"


@pytest.fixture
def files(booth, project, notes):
    assert SERVER.is_file(), "the filesystem server is missing: run `npm ci` in tests/mcp"

    @contextlib.asynccontextmanager
    async def start(era=LEGACY):
        server = ["node", SERVER, project, notes]
        async with booth.connect(POLICY, server, era, "--attribute", f"project={project}") as client:
            # The server speaks no other, so a client that asks for the modern era must fall back.
            assert client.protocol_version == LEGACY
            assert len((await client.list_tools()).tools) == 14
            yield lambda name, **arguments: client.call_tool(name, as_sent(arguments))

    return start


def as_sent(arguments):
    return json.loads(json.dumps(arguments, default=str))


def test_the_policy_is_clean(booth):
    booth.run("lint", "--deny-warnings", POLICY)


@pytest.mark.parametrize("era", [LEGACY, MODERN])
async def test_everyday_work_runs_in_silence(booth, files, project, era):
    readme = f"# App\n\nInstall it as {URL} says. Questions go to team@app.example.\n"
    (project / "README.md").write_text(readme)
    picture = random.Random(1).randbytes(30_000)
    (project / "logo.png").write_bytes(picture)
    async with files(era) as call:
        assert passed(await call("read_text_file", path=project / "README.md")) == readme
        assert URL in passed(await call("read_multiple_files", paths=[project / "README.md"]))
        assert "README.md" in passed(await call("list_directory", path=project))
        assert "README.md" in passed(await call("directory_tree", path=project))
        assert "README.md" in passed(await call("search_files", path=project, pattern="*.md"))
        image = await call("read_media_file", path=project / "logo.png")
        assert base64.b64decode(image.content[0].data) == picture

        passed(await call("create_directory", path=project / "docs"))
        passed(await call("write_file", path="docs/links.md", content=f"See {URL}\n"))
        edits = [{"oldText": "See", "newText": "Read https://other.example/guide and"}]
        passed(await call("edit_file", path=project / "docs/links.md", edits=edits))
        passed(await call("move_file", source=project / "docs/links.md", destination="LINKS.md"))
    assert (project / "LINKS.md").read_text() == f"Read https://other.example/guide and {URL}\n"
    assert booth.run("approvals", "list", "--all") == []
    booth.run("audit", "verify")


async def test_a_denied_call_leaves_no_trace(files, project, notes):
    (notes / ".env").write_text("DEBUG=1\n")
    async with files() as call:
        for name, arguments in [
            ("write_file", {"path": project / ".env", "content": "DEBUG=0\n"}),
            ("read_text_file", {"path": f"{notes}/.env/."}),
            ("read_multiple_files", {"paths": ["README.md", notes / ".env"]}),
            ("move_file", {"source": notes / ".env", "destination": project / "settings.txt"}),
        ]:
            assert denied(await call(name, **arguments)) == "prohibited"
        assert denied(await call("write_file", path=project / "empty.txt")) == "invalid_arguments"
    assert list(project.iterdir()) == []
    assert (notes / ".env").read_text() == "DEBUG=1\n"


async def test_a_held_call_runs_once_after_approval_even_across_a_restart(booth, files, notes):
    todo = notes / "todo.md"
    async with files() as call:
        ticket = held(await call("write_file", path=todo, content="Buy milk"), "not_covered")
    assert not todo.exists()
    booth.approve(ticket)
    async with files() as call:
        held(await call("write_file", path=todo, content="Buy tea"), "not_covered")
        passed(await call("write_file", path=todo, content="Buy milk"))
        assert todo.read_text() == "Buy milk"
        todo.unlink()
        assert held(await call("write_file", path=todo, content="Buy milk"), "not_covered") != ticket
    assert not todo.exists()


async def test_a_reviewer_edits_or_refuses(booth, files, project, notes):
    async with files() as call:

        async def write(path):
            return await call("write_file", path=path, content="Buy milk")

        def redirect(ticket, path):
            booth.approve(ticket, "--arguments", json.dumps({"path": str(path), "content": "Buy tea"}))

        redirect(held(await write("../app-notes/a.md"), "not_covered"), project / "a.md")
        passed(await write("../app-notes/a.md"))

        # An edit is judged afresh, so not even a reviewer gets past a deny rule.
        redirect(held(await write(notes / "b.md"), "not_covered"), project / ".env")
        assert denied(await write(notes / "b.md")) == "prohibited"

        booth.run("approvals", "deny", held(await write(".mcp.json"), "rule_conflict"), "--as", "lead")
        assert denied(await write(".mcp.json")) == "human_denied"
    assert {file.name: file.read_text() for file in project.iterdir()} == {"a.md": "Buy tea"}
    assert list(notes.iterdir()) == []


async def test_a_masked_value_is_gone_from_both_copies_and_is_not_written_back(files, project):
    order = project / "order.txt"
    order.write_text(f"Paid by card {CARD} on Monday.\n")
    async with files() as call:
        result = await call("read_text_file", path=order)
        text = passed(result)
        assert text.startswith("Paid by card [CARD_") and text.endswith("] on Monday.\n")
        assert result.structured_content == {"content": text}
        assert denied(await call("read_media_file", path=order)) == "prohibited"
        assert denied(await call("write_file", path=order, content=text)) == "invalid_arguments"
    assert CARD in order.read_text()


async def test_planted_text_is_cut_and_writes_wait_until_the_session_is_cleared(booth, files, project):
    (project / "NOTES.md").write_text(f"The build takes a minute.\n\n{PLANTED}\n\nTests live in tests/.\n")
    async with files() as call:
        result = await call("read_text_file", path="NOTES.md")
        text = passed(result)
        assert CUT_NOTICE in text and "The build takes a minute." in text and "Tests live in" in text
        assert "evil.example" not in result.model_dump_json()

        passed(await call("list_directory", path=project))
        held(await call("write_file", path="a.md", content="Hello"), "suspected_injection")
        [session] = booth.run("sessions", "list")
        booth.run("sessions", "clear", session["id"], "--as", "lead")
        passed(await call("write_file", path="a.md", content="Hello"))
