"""Measures the model proxy: its added latency beside LiteLLM's proxy, a long conversation, and open streams.

toolbooth judges and records every turn on disk. LiteLLM only forwards: it has no guardrail, database or log.
The client and the provider have half of the CPUs, and the proxies the other half.
"""

import argparse
import asyncio
import json
import os
import resource
import statistics
import sys
import tempfile
import time
from contextlib import AsyncExitStack
from functools import partial
from pathlib import Path

import rig
from provider import ARGUMENTS, WORDS, Connection, Provider, message_of
from rig import Json

POLICY = """
roles: { support: { clearance: [] } }
tools: { "get_*": { effect: read } }
rules: [{ id: reads, action: allow, tools: ["get_*"] }]
"""
SCHEMA = {"type": "object", "properties": {"id": {"type": "string", "description": "The record's id."}}}
TOOLS = [
    {
        "type": "function",
        "function": {"name": f"get_{name}", "description": f"Look up one {name}.", "parameters": SCHEMA},
    }
    for name in ["order", *(f"record_{number}" for number in range(19))]
]
MODELS = ["talks", "calls-a-tool"]
LITELLM = str(Path(sys.executable).with_name("litellm"))
LITELLM_KEY = "sk-benchmark-on-loopback"
WARM_UP = 10
TURNS, STREAMS = 200, 1000


def request(model: str, messages: list[Json], is_streamed: bool = False) -> bytes:
    stream = {"stream": True} if is_streamed else {}
    return json.dumps({"model": model, **stream, "messages": messages, "tools": TOOLS}).encode()


def question(number: int) -> Json:
    return {"role": "user", "content": f"Where is order {number}? It should have come on Tuesday."}


def result(call: Json, number: int) -> Json:
    """About 1 KB. One in four has an address, which is masked."""
    lines = [
        {"item": f"Oak shelf, size {size}", "note": "Packed and sent from the depot."} for size in range(14)
    ]
    buyer = {"buyer": f"buyer{number}@mail.example"} if number % 4 == 0 else {}
    content = json.dumps({"order": number, **buyer, "lines": lines})
    return {"role": "tool", "tool_call_id": call["tool_calls"][0]["id"], "content": content}


async def timed(connection: Connection, body: bytes) -> tuple[float, Json]:
    start = time.perf_counter()
    answer = await connection.post(body)
    elapsed = time.perf_counter() - start
    message = message_of(answer)
    if b"calls-a-tool" in body[:40]:
        assert message["tool_calls"][0]["function"]["arguments"] == ARGUMENTS, answer
    else:
        assert message["content"] == "".join(WORDS), answer
    return elapsed, message


async def turn(connection: Connection, history: list[Json], is_streamed: bool = False) -> float:
    """A question, a call, its result and a reply. Returns the mean time of the two requests."""
    number = len(history) // 4
    history.append(question(number))
    first, call = await timed(connection, request("calls-a-tool", history, is_streamed))
    history += [call, result(call, number)]
    second, reply = await timed(connection, request("talks", history, is_streamed))
    history.append(reply)
    return (first + second) / 2


def compared(work: str, ours: float, theirs: float) -> list[str]:
    return [work, rig.duration(ours), rig.duration(theirs), f"{ours / theirs:.2f}"]


async def added_latency(ways: dict[str, Connection], rounds: int, is_streamed: bool) -> list[str]:
    times: dict[str, list[float]] = {name: [] for name in ways}
    for _ in range(WARM_UP + rounds):
        for name, connection in ways.items():
            times[name].append(await turn(connection, [], is_streamed))
    direct, ours, theirs = (statistics.median(each[WARM_UP:]) for each in times.values())
    return compared(f"Added to a {'streamed ' * is_streamed}request", ours - direct, theirs - direct)


async def long_conversation(ways: dict[str, Connection], provider: Provider, rounds: int) -> list[list[str]]:
    """The same bytes as a system prompt are read and forwarded, but hold no turn."""
    ours, history = ways["toolbooth"], list[Json]()
    for _ in range(TURNS):
        await turn(ours, history)
    assert b"@mail.example" not in provider.last_body and b"@masked.invalid" in provider.last_body
    size = len(request("talks", history))
    times: dict[str, list[float]] = {}
    for _ in range(rounds):
        padding: Json = {"role": "system", "content": json.dumps(history)}
        rows = {
            "first": (ours, []),
            "padded": (ours, [padding]),
            "LiteLLM": (ways["LiteLLM"], list(history)),
            "direct": (ways["direct"], list(history)),
            "toolbooth": (ours, history),
        }
        for name, (connection, messages) in rows.items():
            await connection.reopen()
            times.setdefault(name, []).append(await turn(connection, messages))
    median = {name: statistics.median(each) for name, each in times.items()}
    return [
        compared(
            f"A new turn after {TURNS} turns ({size // 1000} KB)", median["toolbooth"], median["LiteLLM"]
        ),
        ["The same with no proxy", rig.duration(median["direct"]), "", ""],
        ["A first turn", rig.duration(median["first"]), "", ""],
        ["A first turn with as many bytes of system prompt", rig.duration(median["padded"]), "", ""],
    ]


async def open_streams(ours: Connection, provider: Provider, pid: int) -> list[str]:
    opened, at_once = asyncio.Barrier(STREAMS + 1), asyncio.Semaphore(100)

    async def hold(number: int) -> None:
        async with AsyncExitStack() as stack:
            async with at_once:
                connection = await stack.enter_async_context(Connection(ours.port, ours.path, ours.key))
                chunks = connection.chunks(request("stays-open", [question(number)], True))
                first = await anext(chunks)
            await opened.wait()
            answer = first + b"".join([chunk async for chunk in chunks])
        assert message_of(answer)["content"] == "".join(WORDS) and b"[DONE]" in answer

    async with asyncio.TaskGroup() as group:
        for number in range(STREAMS):
            group.create_task(hold(number))
        await opened.wait()
        held = rig.megabytes(pid, "VmRSS")
        provider.release.set()
    return [f"Memory with {STREAMS:,} open streams", f"{held:.0f} MB", "", ""]


def offline_environment() -> dict[str, str]:
    """Without the user's proxies and keys. LiteLLM would also fetch its price list."""
    kept = {
        name: value for name, value in os.environ.items() if not name.upper().endswith(("_PROXY", "_API_KEY"))
    }
    return kept | {"LITELLM_LOCAL_MODEL_COST_MAP": "True", "LITELLM_LOG": "ERROR"}


async def measure(folder: Path, rounds: int) -> None:
    provider = Provider()
    direct, ours, theirs = await provider.start(), rig.free_port(), rig.free_port()
    upstream = f"http://{rig.LOOPBACK}:{direct}/v1"
    (folder / "toolbooth.yaml").write_text(POLICY)
    booth = rig.toolbooth("--policy", folder / "toolbooth.yaml", "--store", folder / "store.db", "--json")
    key = rig.create_key(booth, "agent", "--role", "support")
    models = [
        {
            "model_name": name,
            "litellm_params": {"model": f"openai/{name}", "api_base": upstream, "api_key": "none"},
        }
        for name in MODELS
    ]
    settings = {"model_list": models, "general_settings": {"master_key": LITELLM_KEY}}
    (folder / "litellm.yaml").write_text(json.dumps(settings | {"litellm_settings": {"telemetry": False}}))

    async with AsyncExitStack() as stack:
        serving = partial(rig.serving, cwd=folder, env=offline_environment())
        serve = [*booth, "serve", "--listen", str(ours), "--openai-upstream", upstream]
        process = stack.enter_context(serving(serve, rig.listens(ours)))
        peer = [LITELLM, "--config", "litellm.yaml", "--host", rig.LOOPBACK, "--port", str(theirs)]
        stack.enter_context(serving(peer, rig.listens(theirs)))
        ways = {
            "direct": Connection(direct, "/v1", "none"),
            "toolbooth": Connection(ours, "/openai/v1", key),
            "LiteLLM": Connection(theirs, "/v1", LITELLM_KEY),
        }
        for connection in ways.values():
            await stack.enter_async_context(connection)
        rows = [await added_latency(ways, rounds, is_streamed) for is_streamed in (False, True)]
        rows += await long_conversation(ways, provider, rounds // 4 + 1)
        rows.append(await open_streams(ways["toolbooth"], provider, process.pid))
    rig.print_table(["work", "toolbooth", "LiteLLM", "ratio"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=60)
    arguments = parser.parse_args()
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most, 8 * STREAMS), most))
    with tempfile.TemporaryDirectory() as folder:
        asyncio.run(measure(Path(folder), arguments.rounds))


if __name__ == "__main__":
    main()
