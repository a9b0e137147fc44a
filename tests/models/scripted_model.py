"""A provider that gives the answers it is told to, in each API's own framing, and keeps what it was sent."""

import json
import threading
import uuid
from collections import deque
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

PATIENCE = 120


def new_id(prefix):
    return f"{prefix}_{uuid.uuid4().hex}"


@dataclass
class Call:
    name: str
    # Text is sent as it is, however broken.
    arguments: dict | str = field(default_factory=dict)
    id: str = field(default_factory=lambda: new_id("call"))

    @property
    def text(self):
        return self.arguments if isinstance(self.arguments, str) else json.dumps(self.arguments)


@dataclass
class Say:
    """An answer. `text` may be a list of chunks, among which a stream waits for each `threading.Event`."""

    text: str | list = ""
    calls: list = field(default_factory=list)
    ending: str | None = None
    # The stream dies this many events before its end.
    dies: int = 0
    # Blocks or items that come before the text.
    before: list = field(default_factory=list)

    @property
    def chunks(self):
        return pieces(self.text) if isinstance(self.text, str) else self.text

    @property
    def whole(self):
        return "".join(chunk for chunk in self.chunks if isinstance(chunk, str))


@dataclass
class Raw:
    body: object
    status: int = 200
    headers: dict = field(default_factory=dict)


def pieces(text):
    return [text[at : at + 7] for at in range(0, len(text), 7)]


def each_chunk(say, event):
    return [event(chunk) if isinstance(chunk, str) else chunk for chunk in say.chunks]


def chat(say):
    head = {"id": new_id("chatcmpl"), "created": 1, "model": "m"}
    ending = say.ending or ("tool_calls" if say.calls else "stop")
    usage = {"prompt_tokens": 3, "completion_tokens": 5, "total_tokens": 8}

    def chunk(delta, reason=None):
        choice = {"index": 0, "delta": delta, "finish_reason": reason}
        return head | {"object": "chat.completion.chunk", "choices": [choice]}

    def call(call, arguments):
        return {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": arguments}}

    events = [chunk({"role": "assistant", "content": ""})]
    events += each_chunk(say, lambda text: chunk({"content": text}))
    for index, each in enumerate(say.calls):
        events.append(chunk({"tool_calls": [{"index": index} | call(each, "")]}))
        for piece in pieces(each.text):
            events.append(chunk({"tool_calls": [{"index": index, "function": {"arguments": piece}}]}))
    events += [chunk({}, ending), chunk({}) | {"choices": [], "usage": usage}, "[DONE]"]
    message = {"role": "assistant", "content": say.whole or None}
    message |= {"tool_calls": [call(each, each.text) for each in say.calls]} if say.calls else {}
    choice = {"index": 0, "message": message, "finish_reason": ending}
    return head | {"object": "chat.completion", "choices": [choice], "usage": usage}, events


def responses(say):
    head = {"id": new_id("resp"), "object": "response", "created_at": 1, "model": "m", "tools": []}
    head |= {"parallel_tool_calls": True, "tool_choice": "auto"}
    events = [{"type": "response.created", "response": head | {"status": "in_progress", "output": []}}]
    output = []

    def add(item, begun, between):
        at = {"output_index": len(output)}
        events.append({"type": "response.output_item.added", "item": item | begun} | at)
        for event in between:
            events.append(event | at | {"item_id": item["id"]} if isinstance(event, dict) else event)
        events.append({"type": "response.output_item.done", "item": item} | at)
        output.append(item)

    for item in say.before:
        add(item, {}, [])
    if say.whole:
        part, first = {"type": "output_text", "text": say.whole, "annotations": []}, {"content_index": 0}
        text = first | {"logprobs": []}
        add(
            {
                "id": new_id("msg"),
                "type": "message",
                "role": "assistant",
                "status": "completed",
                "content": [part],
            },
            {"status": "in_progress", "content": []},
            [
                {"type": "response.content_part.added", "part": part | {"text": ""}} | first,
                *each_chunk(say, lambda chunk: {"type": "response.output_text.delta", "delta": chunk} | text),
                {"type": "response.output_text.done", "text": say.whole} | text,
                {"type": "response.content_part.done", "part": part} | first,
            ],
        )
    for call in say.calls:
        item = {"id": new_id("fc"), "type": "function_call", "call_id": call.id, "name": call.name}
        kind = "response.function_call_arguments"
        add(
            item | {"arguments": call.text, "status": "completed"},
            {"arguments": "", "status": "in_progress"},
            [{"type": f"{kind}.delta", "delta": piece} for piece in pieces(call.text)]
            + [{"type": f"{kind}.done", "arguments": call.text}],
        )
    whole = head | {"status": say.ending or "completed", "output": output}
    events.append({"type": f"response.{whole['status']}", "response": whole})
    for number, event in enumerate(event for event in events if isinstance(event, dict)):
        event["sequence_number"] = number
    return whole, events


def messages(say):
    head = {"id": new_id("msg"), "type": "message", "role": "assistant", "model": "m"}
    head |= {"usage": {"input_tokens": 3, "output_tokens": 5}}
    events = [{"type": "message_start", "message": head | {"content": [], "stop_reason": None}}]
    content = []

    def add(block, begun, deltas):
        at = {"index": len(content)}
        events.append({"type": "content_block_start", "content_block": block | begun} | at)
        for delta in deltas:
            events.append(
                {"type": "content_block_delta", "delta": delta} | at if isinstance(delta, dict) else delta
            )
        events.append({"type": "content_block_stop"} | at)
        content.append(block)

    for block in say.before:
        add(block, {}, [])
    if say.whole:
        deltas = each_chunk(say, lambda chunk: {"type": "text_delta", "text": chunk})
        add({"type": "text", "text": say.whole}, {"text": ""}, deltas)
    for call in say.calls:
        deltas = [{"type": "input_json_delta", "partial_json": piece} for piece in pieces(call.text)]
        add(
            {"type": "tool_use", "id": call.id, "name": call.name, "input": call.arguments},
            {"input": {}},
            deltas,
        )
    stop = {"stop_reason": say.ending or ("tool_use" if say.calls else "end_turn"), "stop_sequence": None}
    events += [
        {"type": "message_delta", "delta": stop, "usage": {"output_tokens": 5}},
        {"type": "message_stop"},
    ]
    return head | stop | {"content": content}, events


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        sent = self.rfile.read(int(self.headers.get("content-length", 0)))
        body = json.loads(sent or "null")
        self.server.requests.append(Request(self.path, self.headers, sent, body))
        answer = self.server.script.popleft() if self.server.script else Raw({"error": "unscripted"}, 418)
        answer = answer(body) if callable(answer) else answer
        if isinstance(answer, Say):
            api = {"completions": chat, "responses": responses, "messages": messages}
            whole, events = api[self.path.partition("?")[0].rpartition("/")[2]](answer)
            if body.get("stream"):
                return self.stream(events[: len(events) - answer.dies])
            answer = Raw(whole)
        if isinstance(answer.body, list):
            return self.stream(answer.body)
        data = answer.body if isinstance(answer.body, bytes) else json.dumps(answer.body).encode()
        self.begin(
            answer.status, {"content-type": "application/json", "content-length": len(data)} | answer.headers
        )
        self.wfile.write(data)

    do_GET = do_POST

    def begin(self, status, headers):
        self.send_response(status)
        for name, value in (headers | {"x-request-id": "r1"}).items():
            self.send_header(name, value)
        self.end_headers()

    def stream(self, events):
        self.begin(200, {"content-type": "text/event-stream; charset=utf-8", "connection": "close"})
        for event in events:
            if isinstance(event, threading.Event):
                assert event.wait(PATIENCE)
            elif isinstance(event, str):
                self.wfile.write(f"data: {event}\n\n".encode())
            else:
                name = f"event: {event['type']}\n" if "type" in event else ""
                self.wfile.write(f"{name}data: {json.dumps(event)}\n\n".encode())

    def log_message(self, *_):
        pass


@dataclass
class Request:
    path: str
    headers: object
    bytes: bytes
    body: dict

    @property
    def text(self):
        return json.dumps(self.body, ensure_ascii=False)

    @property
    def turns(self):
        return self.body.get("messages") or self.body["input"]


class Model(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.script, self.requests = deque(), []
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def will(self, *answers):
        """Each is a `Say`, a `Raw`, or a function from the request's body to one."""
        self.script.extend(answers)

    def flags(self):
        return ["--openai-upstream", self.url, "--anthropic-upstream", self.url]

    def close(self):
        self.shutdown()
        self.server_close()
