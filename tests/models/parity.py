"""Runs recorded conversations through the model proxy and through `toolbooth check`, and compares them.

Each goes through an official SDK with no session header, taking the three APIs in turn, streamed and not.
The verdicts must agree, and so must what the model is shown of each result.

    python tests/models/parity.py bench/flow/conversations
"""

import argparse
import itertools
import json
import re
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

sys.path += [str(Path(__file__).resolve().parents[2] / folder) for folder in ("tests", "bench/flow")]

from replay import sessions_beside, verdicts_of  # noqa: E402
from scripted_model import Call, Model, Say  # noqa: E402
from sdk_agents import APIS  # noqa: E402
from served import TOOLBOOTH, Server  # noqa: E402


def converse(agent, model, events):
    """Plays the user, the model and the tools. Returns what the model was shown of each result."""
    shown, is_result_unsent = [], False

    def ask(answer):
        nonlocal is_result_unsent
        model.script.clear()
        model.will(answer)
        turn = agent.go()
        if is_result_unsent:
            last = model.requests[-1].turns[-1]
            content = last.get("output", last.get("content"))
            shown.append(content if isinstance(content, str) else content[0]["content"])
        is_result_unsent = False
        return turn

    for event in events:
        if event["type"] == "input":
            if is_result_unsent:
                ask(Say())
            agent.history.append({"role": "user", "content": event["text"]})
        elif event["type"] == "reply":
            ask(Say(event["text"]))
        elif event["type"] == "call":
            call = Call(event["tool"], event["arguments"], event["call_id"])
            # The recording goes on as if every call had run.
            if not ask(Say(calls=[call])).calls:
                agent.add_answer("", [call])
        else:
            content = event["content"]
            agent.add_results(
                [(event["call_id"], content if isinstance(content, str) else json.dumps(content))]
            )
            is_result_unsent = True
    if is_result_unsent or events[-1]["type"] == "input":
        ask(Say())
    return shown


def comparable(content):
    """Placeholders differ from one session to the next."""
    if isinstance(content, str) and content.startswith(("{", "[")) and not re.match(r"\[[A-Z]", content):
        content = json.loads(content)
    return re.sub(
        r"[0-9a-f]{12}|9090\d{11}", "", content if isinstance(content, str) else json.dumps(content)
    )


def differences(policy, folder):
    """How many conversations were compared, and what differs."""
    sessions, model = sessions_beside(policy), Model()
    server = Server(folder, policy, *model.flags(), "--model-wait", "0s")
    try:
        key, shown = server.key("replay", "backend"), []
        shapes = itertools.cycle(itertools.product(APIS, [False, True]))
        for number, (session, (api, streams)) in enumerate(zip(sessions, shapes, strict=False)):
            agent = api(server.url, key, {}, streams, extra_headers={"toolbooth-principal": f"user-{number}"})
            shown.append(converse(agent, model, session["events"]))
            model.requests.clear()
        records = defaultdict(list)
        for record in server.run("audit", "list"):
            if record.get("type"):
                records[record["principal"]["id"]].append(record)
    finally:
        server.stop()
        model.close()

    def gist(verdicts):
        return [(each["decision"], each["reason_code"], each.get("risk_factors", [])) for each in verdicts]

    found = []
    checked = verdicts_of(str(TOOLBOOTH), policy.read_text(), sessions)
    for number, (session, verdicts) in enumerate(zip(sessions, checked, strict=True)):
        passed = [
            comparable(verdict.get("content", event["content"]))
            for event, verdict in zip(session["events"], verdicts, strict=True)
            if event["type"] == "result"
        ]
        if gist(verdicts) != gist(records[f"user-{number}"]):
            found.append(f"{session['name']}: {gist(verdicts)} != {gist(records[f'user-{number}'])}")
        elif passed != [comparable(content) for content in shown[number]]:
            found.append(f"{session['name']}: the model was shown {shown[number]}, not {passed}")
    return len(sessions), found


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path, help="holds SUITE.policy.yaml and SUITE.sessions.jsonl[.gz]")
    policies = sorted(parser.parse_args().folder.resolve().glob("*.policy.yaml"))
    is_same = bool(policies)
    for policy in policies:
        with tempfile.TemporaryDirectory() as folder:
            count, found = differences(policy, Path(folder))
        print(*found, f"{policy.name}: {count - len(found)} of {count} conversations agree", sep="\n")
        is_same &= not found
    sys.exit(0 if is_same else 1)


if __name__ == "__main__":
    main()
