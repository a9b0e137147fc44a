"""One conversation through each official SDK, kept as its documentation keeps one."""

import functools
import json
from dataclasses import dataclass

import anthropic
import openai

PATIENCE = 120


@dataclass
class Wanted:
    id: str
    name: str
    arguments: dict


@dataclass
class Turn:
    text: str
    calls: list
    wants_calls: bool
    # Every event of the stream, or else the answer, as JSON.
    wire: str


@functools.cache
def client(sdk, url, key):
    kind = openai.OpenAI if sdk is openai else anthropic.Anthropic
    plain = sdk.DefaultHttpxClient(verify=False, trust_env=False)
    return kind(base_url=url, api_key=key, max_retries=0, timeout=PATIENCE, http_client=plain)


class Agent:
    """`tools` maps names to descriptions, or to a description and a schema."""

    def __init__(self, url, key, tools, streams=False, **options):
        self.client = client(self.sdk, url + self.base, key)
        self.history, self.streams, self.on_text = [], streams, lambda text: None
        described = {
            name: each if isinstance(each, tuple) else (each, {"type": "object"})
            for name, each in tools.items()
        }
        self.options = {"model": "m"} | options
        self.options |= (
            {"tools": [self.tool(name, *each) for name, each in described.items()]} if tools else {}
        )

    def say(self, text):
        self.history.append({"role": "user", "content": text})
        return self.go()

    def give(self, turn, *results):
        """Answers the turn's calls."""
        texts = [each if isinstance(each, str) else json.dumps(each) for each in results]
        self.add_results([(call.id, text) for call, text in zip(turn.calls, texts, strict=True)])
        return self.go()

    def go(self):
        """Sends the history as it is."""
        if not self.streams:
            answer = self.api.create(**self.request())
            return self.keep(answer, answer.to_json(indent=None, warnings=False))
        wire = []
        with self.api.stream(**self.request()) as stream:
            for event in stream:
                wire.append(event.to_json(indent=None, warnings=False))
                if event.type in ("content.delta", "response.output_text.delta", "text"):
                    self.on_text(event.text if event.type == "text" else event.delta)
            return self.keep(self.final(stream, json.loads(wire[-1])), "\n".join(wire))


class Chat(Agent):
    sdk, base, path, cut_off = openai, "/openai/v1", "/openai/v1/chat/completions", "length"
    api = property(lambda self: self.client.chat.completions)

    def tool(self, name, description, schema):
        return {
            "type": "function",
            "function": {"name": name, "description": description, "parameters": schema},
        }

    def request(self):
        return self.options | {"messages": self.history}

    def final(self, stream, _):
        return stream.current_completion_snapshot

    def keep(self, answer, wire):
        [choice] = answer.choices
        assert choice.message.role == "assistant"
        calls = [
            Wanted(call.id, call.function.name, json.loads(call.function.arguments))
            for call in choice.message.tool_calls or []
        ]
        self.add_answer(choice.message.content, calls)
        return Turn(choice.message.content or "", calls, choice.finish_reason == "tool_calls", wire)

    def add_answer(self, text, calls):
        written = [
            {
                "id": call.id,
                "type": "function",
                "function": {"name": call.name, "arguments": json.dumps(call.arguments)},
            }
            for call in calls
        ]
        self.history.append(
            {"role": "assistant", "content": text} | ({"tool_calls": written} if calls else {})
        )

    def add_results(self, results):
        self.history += [{"role": "tool", "tool_call_id": id, "content": text} for id, text in results]


class Responses(Agent):
    sdk, base, path, cut_off = openai, "/openai/v1", "/openai/v1/responses", "incomplete"
    api = property(lambda self: self.client.responses)

    def tool(self, name, description, schema):
        return {"type": "function", "name": name, "description": description, "parameters": schema}

    def request(self):
        return self.options | {"input": self.history}

    def final(self, stream, last):
        if last["type"] == "response.incomplete":
            return openai.types.responses.Response.construct(**last["response"])
        return stream.get_final_response()

    def keep(self, answer, wire):
        self.last_id = answer.id
        for item in answer.output:
            self.history.append(
                {key: value for key, value in item.to_dict(warnings=False).items() if value is not None}
            )
        calls = [
            Wanted(item.call_id, item.name, json.loads(item.arguments))
            for item in answer.output
            if item.type == "function_call"
        ]
        return Turn(answer.output_text, calls, bool(calls), wire)

    def add_answer(self, text, calls):
        self.history += [{"type": "message", "role": "assistant", "content": text}] if text else []
        for call in calls:
            written = {"call_id": call.id, "name": call.name, "arguments": json.dumps(call.arguments)}
            self.history.append({"type": "function_call"} | written)

    def add_results(self, results):
        self.history += [
            {"type": "function_call_output", "call_id": id, "output": text} for id, text in results
        ]


class Messages(Agent):
    sdk, base, path, cut_off = anthropic, "/anthropic", "/anthropic/v1/messages", "max_tokens"
    api = property(lambda self: self.client.messages)

    def tool(self, name, description, schema):
        return {"name": name, "description": description, "input_schema": schema}

    def request(self):
        return {"max_tokens": 200} | self.options | {"messages": self.history}

    def final(self, stream, _):
        return stream.get_final_message()

    def keep(self, answer, wire):
        self.history.append(
            {"role": "assistant", "content": [block.to_dict(exclude_none=True) for block in answer.content]}
        )
        calls = [
            Wanted(block.id, block.name, block.input) for block in answer.content if block.type == "tool_use"
        ]
        text = "".join(block.text for block in answer.content if block.type == "text")
        return Turn(text, calls, answer.stop_reason == "tool_use", wire)

    def add_answer(self, text, calls):
        blocks = [
            {"type": "tool_use", "id": call.id, "name": call.name, "input": call.arguments} for call in calls
        ]
        self.history.append(
            {"role": "assistant", "content": [{"type": "text", "text": text}] * bool(text) + blocks}
        )

    def add_results(self, results):
        blocks = [{"type": "tool_result", "tool_use_id": id, "content": text} for id, text in results]
        self.history.append({"role": "user", "content": blocks})


APIS = [Chat, Responses, Messages]
