"""`init` and `doctor` against a real MCP server and a running service, with a scratch home."""

import json
import subprocess
import sys

from served import ROOT, TOOLBOOTH

SERVER = [sys.executable, str(ROOT / "tests/mcp/customer_server.py")]


def run(folder, *words):
    done = subprocess.run(
        [TOOLBOOTH, "--json", *words],
        cwd=folder,
        env={"HOME": str(folder / "home")},
        capture_output=True,
        text=True,
    )
    return done.returncode, [json.loads(line) for line in done.stdout.splitlines()]


def test_a_policy_drafted_from_a_server_guards_that_server(tmp_path):
    assert run(tmp_path, "init", "--", *SERVER)[0] == 0
    policy = (tmp_path / "toolbooth.yaml").read_text()
    assert "access_level: pii\n    subject: customer_id" in policy
    assert "effect: write\n    targets: [to]" in policy

    def proxied(policy):
        return {"command": str(TOOLBOOTH), "args": ["mcp", "--policy", policy, "--", *SERVER]}

    def doctor(**servers):
        (tmp_path / "servers.json").write_text(json.dumps({"mcpServers": servers}))
        status, rows = run(tmp_path, "doctor", "--mcp-config", "servers.json")
        return status, {
            row["front"]: (row["status"], row["reason_code"]) for row in rows if row["front"] != "policy"
        }

    bare = {"command": SERVER[0], "args": SERVER[1:]}
    assert doctor(crm=proxied("toolbooth.yaml"), bare=bare) == (
        0,
        {"mcp crm": ("ok", "unknown_tool"), "mcp bare": ("warning", None)},
    )
    assert doctor(crm=proxied("missing.yaml")) == (1, {"mcp crm": ("failed", None)})

    # As VS Code and `claude mcp add` write them.
    (tmp_path / "home/.claude.json").write_text(
        json.dumps({"projects": {str(tmp_path): {"mcpServers": {"local": bare}}}})
    )
    assert doctor(crm=proxied("${workspaceFolder}/toolbooth.yaml"), asks=proxied("${input:policy}")) == (
        0,
        {"mcp crm": ("ok", "unknown_tool"), "mcp asks": ("warning", None), "mcp local": ("warning", None)},
    )


def test_doctor_probes_a_running_service(serve, tmp_path):
    server = serve("tools: { '*': {} }\nrules: [{ id: nothing, action: deny, tools: ['*'] }]")
    status, rows = run(tmp_path, "doctor", "--url", server.url, "--key", server.key("bot", "agent"))
    assert (status, rows[-1]["decision"], rows[-1]["reason_code"]) == (0, "denied", "prohibited")
    assert run(tmp_path, "doctor", "--url", server.url, "--key", "wrong")[0] == 1
    assert run(tmp_path, "doctor", "--url", server.url)[0] == 1
