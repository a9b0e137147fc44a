"""A Chat Completions server that answers at once, and a client that adds as little as it can to a timing."""

import asyncio
import json
import uuid
from collections.abc import AsyncIterator

from rig import LOOPBACK, Json

WORDS = [f"word{number} " for number in range(40)]
ARGUMENTS = '{"id": "A1"}'


class Provider:
    """The name of the model that is asked for says what it does, so that no body is parsed."""

    def __init__(self) -> None:
        self.release = asyncio.Event()
        self.last_body = b""

    async def start(self) -> int:
        self.server = await asyncio.start_server(self.serve, LOOPBACK, 0, backlog=2048, limit=1 << 22)
        return int(self.server.sockets[0].getsockname()[1])

    async def serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            while True:
                headers = await read_head(reader)
                if "content-length" not in headers:
                    # LiteLLM asks for the list of models.
                    writer.write(b"HTTP/1.1 404 Not Found\r\ncontent-length: 0\r\n\r\n")
                    continue
                self.last_body = await reader.readexactly(int(headers["content-length"]))
                await self.answer(self.last_body, writer)
        except (asyncio.IncompleteReadError, ConnectionError, asyncio.CancelledError):
            writer.close()

    async def answer(self, body: bytes, writer: asyncio.StreamWriter) -> None:
        ends = body[:200] + body[-200:]
        function = {"name": "get_order", "arguments": ARGUMENTS}
        calls = [{"id": f"call_{uuid.uuid4().hex}", "type": "function", "function": function}]
        is_call = b"calls-a-tool" in ends
        head = {"id": "chatcmpl-1", "created": 1, "model": "m"}
        choice = {"index": 0, "finish_reason": "tool_calls" if is_call else "stop"}
        if b'"stream"' not in ends.replace(b'"stream":false', b""):
            message = {"role": "assistant"} | (
                {"tool_calls": calls} if is_call else {"content": "".join(WORDS)}
            )
            usage = {"prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2}
            whole = head | {
                "object": "chat.completion",
                "choices": [choice | {"message": message}],
                "usage": usage,
            }
            data = json.dumps(whole).encode()
            writer.write(b"HTTP/1.1 200 OK\r\ncontent-type: application/json\r\n")
            writer.write(b"content-length: %d\r\n\r\n%s" % (len(data), data))
            return

        def chunk(data: str) -> bytes:
            return f"{len(data) + 8:x}\r\ndata: {data}\n\n\r\n".encode()

        def event(delta: Json, reason: object = None) -> bytes:
            choices = [choice | {"delta": delta, "finish_reason": reason}]
            return chunk(json.dumps(head | {"object": "chat.completion.chunk", "choices": choices}))

        start = b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ntransfer-encoding: chunked\r\n\r\n"
        writer.write(start + b"".join(event({"content": word}) for word in WORDS))
        if b"stays-open" in ends:
            await self.release.wait()
        ending = event({"tool_calls": [{"index": 0} | calls[0]]}) * is_call + event(
            {}, choice["finish_reason"]
        )
        writer.write(ending + chunk("[DONE]") + b"0\r\n\r\n")


class Connection:
    def __init__(self, port: int, path: str, key: str) -> None:
        self.port, self.path, self.key = port, path, key

    async def __aenter__(self) -> "Connection":
        self.reader, self.writer = await asyncio.open_connection(LOOPBACK, self.port)
        return self

    async def __aexit__(self, *_: object) -> None:
        self.writer.close()

    async def reopen(self) -> None:
        """A server closes a connection that has been idle."""
        self.writer.close()
        await self.__aenter__()

    async def chunks(self, body: bytes) -> AsyncIterator[bytes]:
        head = f"POST {self.path}/chat/completions HTTP/1.1\r\nhost: 127.0.0.1\r\n"
        head += f"authorization: Bearer {self.key}\r\ncontent-type: application/json\r\n"
        self.writer.write(f"{head}content-length: {len(body)}\r\n\r\n".encode() + body)
        headers = await read_head(self.reader)
        if "content-length" in headers:
            yield await self.reader.readexactly(int(headers["content-length"]))
            return
        while size := int(await self.reader.readline(), 16):
            yield (await self.reader.readexactly(size + 2))[:-2]
        await self.reader.readline()

    async def post(self, body: bytes) -> bytes:
        return b"".join([chunk async for chunk in self.chunks(body)])


async def read_head(reader: asyncio.StreamReader) -> dict[str, str]:
    lines = (await reader.readuntil(b"\r\n\r\n")).decode().lower().split("\r\n")
    return {name: value.strip() for name, _, value in (line.partition(":") for line in lines[1:])}


def message_of(answer: bytes) -> Json:
    """The message in an answer, streamed or not."""
    if not answer.startswith(b"data:"):
        return dict(json.loads(answer)["choices"][0]["message"])
    events = [json.loads(line[5:]) for line in answer.splitlines() if line.startswith(b"data: {")]
    deltas = [choice["delta"] for event in events for choice in event["choices"]]
    calls = [call for delta in deltas for call in delta.get("tool_calls") or []]
    content = "".join(delta.get("content") or "" for delta in deltas)
    return {"role": "assistant", "content": content} | ({"tool_calls": calls} if calls else {})
