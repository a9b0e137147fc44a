"""Plays events through each front, as far as it can carry them.

A player takes a scenario's events, and yields each event that its front was given with what came of it: the
`code`, where the front tells it, and what `passed` to the tool, the agent or the user.
"""

import json
import re
import subprocess
import sys
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import toolbooth
from served import PATIENCE, TOOLBOOTH

WITHHELD = "(withheld)"
COMMON = {"type", "session", "principal", "risk_level", "context"}
CALL = COMMON | {"tool", "arguments", "justification", "purpose", "call_id"}
RESULT = COMMON | {"tool", "content", "is_error", "call_id"}
# It lists no tools, so the catalog is the policy's. It answers as it is told to, and says what it was sent.
MCP_SERVER = """
import json, sys
for request in map(json.loads, sys.stdin):
    params, result = request.get("params", {}), {"tools": []}
    if request["method"] == "tools/call":
        result = params["_meta"]["answer"]
        with open(sys.argv[1], "w") as got:
            json.dump(params["arguments"], got)
    if "id" in request:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), flush=True)
"""


def text_of(event):
    return event["raw"] if "raw" in event else json.dumps(event)


def seen_in(event, verdict):
    """What a verdict lets through."""
    key = {"call": "arguments", "result": "content"}.get(event.get("type", "call"), "text")
    passed = verdict.get(key, event.get(key)) if verdict["decision"] == "approved" else WITHHELD
    rest = {key: verdict.get(key) for key in ["decision", "policy_rule_cited", "risk_factors", "selection"]}
    return {"code": verdict["reason_code"], "passed": passed, **rest}


@contextmanager
def http(policy, folder, serve):
    client = serve(policy).as_("backend")
    yield one_by_one(lambda event: client.post("/v1/check", content=text_of(event)).json())


def one_by_one(ask):
    return lambda events: ((event, seen_in(event, ask(event))) for event in events)


def through(booth):
    return one_by_one(lambda event: booth.check(event["raw"].encode() if "raw" in event else event).to_dict())


@contextmanager
def python(policy, folder, serve):
    yield through(toolbooth.Booth(policy, folder / "python.db"))


@contextmanager
def python_remote(policy, folder, serve):
    server = serve(policy)
    yield through(toolbooth.Booth.remote(server.url, server.key("app", "backend")))


@contextmanager
def hook(policy, folder, serve):
    """A host has no replies, justifications or purposes, and always a working folder."""

    def ask(event):
        principal = event.get("principal") or {"id": "anonymous"}
        flags = [f"--attribute={key}={json.dumps(value)}" for key, value in principal.items()]
        flags += [f"--context={key}={json.dumps(value)}" for key, value in event.get("context", {}).items()]
        flags += ["--risk-level", event.get("risk_level", "low"), "--deadline", f"{PATIENCE}s"]
        match event.get("type", "call"):
            case "input":
                payload = {"hook_event_name": "UserPromptSubmit", "prompt": event["text"]}
            case "call":
                payload = {"hook_event_name": "PreToolUse", "tool_input": event["arguments"]}
            case _ if event.get("is_error"):
                payload = {"hook_event_name": "PostToolUseFailure", "error": event["content"]}
            case _:
                payload = {"hook_event_name": "PostToolUse", "tool_response": event["content"]}
        payload |= {"session_id": event["session"], "tool_name": event.get("tool")}
        line = [TOOLBOOTH, "hook", "claude-code", "--json", "--policy", policy, "--store", folder / "hook.db"]
        done = subprocess.run([*line, *flags], input=json.dumps(payload), capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    def play(events):
        for event in events:
            if is_a(event, "input") or is_a(event, "call") or is_a(event, "result"):
                event = without(event, "justification", "purpose", "call_id")
                event["context"] = {"cwd": str(folder)} | event.get("context", {})
                yield event, seen_in(event, ask(event))

    yield play


@contextmanager
def python_tools(policy, folder, serve):
    """The decorator, and a session's own methods."""
    booth = toolbooth.Booth(policy, folder / "tools.db")

    def play(events):
        for event, result in with_results(events, "input", "reply"):
            common = {key: event[key] for key in COMMON - {"type", "session"} if key in event}
            with booth.session(event["session"], **common) as chat:
                if is_a(event, "input"):
                    yield event, seen_in(event, chat.input(event["text"]).to_dict())
                elif is_a(event, "reply"):
                    shown, verdict, _ = chat.reply(event["text"])
                    yield event, {"code": verdict.reason_code, "passed": shown if verdict else WITHHELD}
                else:
                    yield from call(event, without(result, "is_error"))

    def call(event, result):
        got = []

        @booth.guard(name=event["tool"])
        def tool(**arguments):
            got.append(arguments)
            return result["content"]

        try:
            seen = {"passed": tool(**arguments_of(event))}
        except toolbooth.Refused as refused:
            seen = {"code": refused.verdict.reason_code, "passed": WITHHELD}
        return [(event, {"passed": got[0]}), (result, seen)] if got else [(event, seen)]

    yield play


@contextmanager
def mcp(policy, folder, serve):
    """MCP has only calls, each followed by its result."""
    got, config = folder / "got.json", folder / "servers.json"
    upstream = {"command": sys.executable, "args": ["-S", "-c", MCP_SERVER, str(got)]}
    config.write_text(json.dumps({"mcpServers": {"scripted": upstream}}))
    client = serve(policy, "--mcp-config", config, "--mcp-wait", "0s").as_("backend")

    def play(events):
        for event, result in with_results(events):
            if not re.fullmatch(r"[!-~]+", event["tool"]):
                continue
            content = result["content"]
            answer = {"content": [], "structuredContent": content}
            if isinstance(content, str):
                answer = {"content": [{"type": "text", "text": content}]}
            meta = {
                "io.modelcontextprotocol/protocolVersion": "2026-07-28",
                "io.modelcontextprotocol/clientCapabilities": {},
                "answer": answer | {"isError": result.get("is_error", False)},
            }
            params = {"name": event["tool"], "arguments": arguments_of(event), "_meta": meta}
            headers = headers_of(event) | {
                "accept": "application/json, text/event-stream",
                "mcp-protocol-version": "2026-07-28",
                "mcp-method": "tools/call",
                "mcp-name": event["tool"],
            }
            got.unlink(missing_ok=True)
            request = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
            text = client.post("/mcp", json=request, headers=headers).text
            answer = json.loads(text if text.startswith("{") else re.findall(r"^data: ?(.+)", text, re.M)[-1])
            answer = answer["result"]
            if refusal := answer.get("_meta", {}).get("toolbooth/verdict"):
                seen = {"code": refusal["reason_code"], "passed": WITHHELD}
            else:
                seen = {
                    "passed": answer["content"][0]["text"]
                    if answer["content"]
                    else answer["structuredContent"]
                }
            if got.exists():
                yield event, {"passed": json.loads(got.read_text())}
            yield (result if got.exists() else event), seen

    yield play


class Model(BaseHTTPRequestHandler):
    """Gives the answer that the request's `answer` holds."""

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        self.server.heard = request["messages"]
        ending = "tool_calls" if "tool_calls" in request["answer"] else "stop"
        choice = {"index": 0, "message": request["answer"], "finish_reason": ending}
        body = json.dumps({"id": "a", "object": "chat.completion", "choices": [choice]}).encode()
        self.send_response(200)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@contextmanager
def model_proxy(policy, folder, serve):
    """Chat Completions has results only as text, and no way to say that a call failed."""
    model = ThreadingHTTPServer(("127.0.0.1", 0), Model)
    threading.Thread(target=model.serve_forever, args=[0.01]).start()
    upstream = f"http://127.0.0.1:{model.server_port}/v1"
    client = serve(policy, "--openai-upstream", upstream, "--model-wait", "0s").as_("backend")

    def play(events):
        histories = {}

        def turn(event, said=None, **answer):
            history = histories.setdefault(json.dumps([event["session"], event.get("principal")]), [])
            history += [said] if said else []
            model.heard = None
            request = {
                "model": "m",
                "messages": history,
                "answer": {"role": "assistant", "content": ""} | answer,
            }
            reply = client.post("/openai/v1/chat/completions", json=request, headers=headers_of(event))
            history.append(reply.raise_for_status().json()["choices"][0]["message"])
            return history[-1]

        for number, (event, result) in enumerate(with_results(events, "input", "reply")):
            if is_a(event, "input"):
                turn(event, {"role": "user", "content": event["text"]})
                yield event, {"passed": model.heard[-1]["content"] if model.heard else WITHHELD}
                continue
            if is_a(event, "reply"):
                answer = turn(event, content=event["text"])
            else:
                function = {"name": event["tool"], "arguments": json.dumps(arguments_of(event))}
                call = {"id": f"c{number}", "type": "function", "function": function}
                answer = turn(event, tool_calls=[call])
            if model.heard is None:
                # After an input that is refused, the model is not asked until the next.
                continue
            if is_a(event, "reply"):
                # A denied reply is broken off before its first restricted value.
                yield event, {"passed": WITHHELD if "…\n\n" in answer["content"] else answer["content"]}
            elif not answer.get("tool_calls"):
                yield event, notice_in(answer["content"])
            else:
                yield event, {"passed": json.loads(answer["tool_calls"][0]["function"]["arguments"])}
                content = result["content"]
                text = content if isinstance(content, str) else json.dumps(content)
                turn(event, {"role": "tool", "tool_call_id": call["id"], "content": text})
                heard = model.heard[-1]["content"]
                yield without(result, "is_error") | {"content": text}, notice_in(heard) or {"passed": heard}

    try:
        yield play
    finally:
        model.shutdown()
        model.server_close()


def notice_in(text):
    notice = re.search(r"toolbooth: \w+ \((\w+)\)", text)
    return notice and {"code": notice[1], "passed": WITHHELD}


def is_a(event, kind):
    """Whether the event is a well-formed one of this type, with nothing that only `check` can carry."""
    keys, needed, shape = {"call": (CALL, "arguments", dict), "result": (RESULT, "content", object)}.get(
        kind, (COMMON | {"text"}, "text", str)
    )
    is_whole = needed in event and isinstance(event[needed], shape) and ("tool" in event) == ("tool" in keys)
    is_known = event.get("risk_level", "low").lower() in ["low", "medium", "high", "critical"]
    return event.get("type", "call") == kind and event.keys() <= keys and is_whole and is_known


def with_results(events, *other_types):
    """Each call with what its tool returns: the scenario's next result of that tool, or a plain one."""
    events = list(events)
    while events:
        event = events.pop(0)
        if is_a(event, "call"):
            results = (each for each in events if is_a(each, "result") and each["tool"] == event["tool"])
            given = next(results, {"content": "Done."})
            events = [each for each in events if each is not given]
            result = {key: event[key] for key in COMMON | {"tool"} if key in event} | {"type": "result"}
            result |= {key: given[key] for key in ["content", "is_error"] if key in given}
            yield without(event, "call_id"), result
        elif any(is_a(event, kind) for kind in other_types):
            yield event, None


def without(event, *keys):
    return {key: value for key, value in event.items() if key not in keys}


def arguments_of(call):
    return call["arguments"] | {f"_{key}": call[key] for key in ["justification", "purpose"] if key in call}


def headers_of(event):
    return {
        "toolbooth-session": event["session"],
        "toolbooth-principal": json.dumps(event.get("principal") or {}),
        "toolbooth-context": json.dumps(event.get("context", {})),
        "toolbooth-risk-level": event.get("risk_level", "low"),
    }
