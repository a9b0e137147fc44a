"""Measures the model proxy: its added latency beside LiteLLM's proxy, a long conversation, and open streams.

toolbooth judges and records every turn on disk. LiteLLM only forwards: it has no guardrail, database or log.
"""

import argparse
import asyncio
import json
import os
import resource
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import AsyncExitStack, contextmanager
from pathlib import Path

from provider import ARGUMENTS, WORDS, Connection, Json, Provider, message_of

TOOLBOOTH = os.environ.get("TOOLBOOTH", str(Path(__file__).resolve().parents[2] / "target/release/toolbooth"))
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
LITELLM_KEY = "sk-benchmark-on-loopback"
START_SECONDS = 300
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
    elapsed = (time.perf_counter() - start) * 1000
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


async def latency(ways: dict[str, Connection], rounds: int) -> None:
    print("| ms added to a request, median | toolbooth | LiteLLM | ratio |\n| --- | --- | --- | --- |")
    for is_streamed in (False, True):
        times: dict[str, list[float]] = {name: [] for name in ways}
        for _ in range(rounds + 10):
            for name, connection in ways.items():
                times[name].append(await turn(connection, [], is_streamed))
        direct, ours, theirs = (statistics.median(each[10:]) for each in times.values())
        ours, theirs = ours - direct, theirs - direct
        shape = "streamed" if is_streamed else "unstreamed"
        print(f"| {shape} | {ours:.2f} | {theirs:.2f} | {ours / theirs:.2f} |")


async def long_conversation(ways: dict[str, Connection], provider: Provider, rounds: int) -> None:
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
            "toolbooth, a first turn": (ours, []),
            "toolbooth, a first turn after as many bytes of system prompt": (ours, [padding]),
            "LiteLLM, the new turn": (ways["LiteLLM"], list(history)),
            "no proxy, the new turn": (ways["direct"], list(history)),
            "toolbooth, the new turn": (ours, history),
        }
        for name, (connection, messages) in rows.items():
            await connection.reopen()
            times.setdefault(name, []).append(await turn(connection, messages))
    print(f"\n| after {TURNS} turns ({size // 1000} KB) | ms a request, median |\n| --- | --- |")
    for name, each in times.items():
        print(f"| {name} | {statistics.median(each):.2f} |")


async def open_streams(ours: Connection, provider: Provider, process: int) -> None:
    def megabytes(field: str) -> float:
        status = Path(f"/proc/{process}/status").read_text()
        return int(status.partition(f"{field}:")[2].split()[0]) * 1024 / 1e6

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
        held = megabytes("VmRSS")
        provider.release.set()
    print(f"\n{STREAMS} open streams: {held:.0f} MB resident; {megabytes('VmHWM'):.0f} MB at the run's peak")


@contextmanager
def running(command: list[str], log: Path, port: int) -> Iterator[int]:
    environment = {name: value for name, value in os.environ.items() if not name.lower().endswith("_proxy")}
    environment = {name: value for name, value in environment.items() if not name.endswith("_API_KEY")}
    # LiteLLM would fetch its price list.
    environment |= {"LITELLM_LOCAL_MODEL_COST_MAP": "True", "LITELLM_LOG": "ERROR"}
    with log.open("wb") as output:
        process = subprocess.Popen(command, stdout=output, stderr=output, env=environment, cwd=log.parent)
    try:
        deadline = time.monotonic() + START_SECONDS
        while not is_listening(port):
            if process.poll() is not None or time.monotonic() > deadline:
                sys.exit(f"{command[0]} did not start:\n{log.read_text(errors='replace')[-2000:]}")
            time.sleep(0.1)
        yield process.pid
    finally:
        process.kill()
        process.wait()


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


async def measure(folder: Path, litellm: str, rounds: int) -> None:
    provider = Provider()
    direct, ours, theirs = await provider.start(), free_port(), free_port()
    upstream = f"http://127.0.0.1:{direct}/v1"
    (folder / "toolbooth.yaml").write_text(POLICY)
    booth = [
        TOOLBOOTH,
        "--policy",
        str(folder / "toolbooth.yaml"),
        "--store",
        str(folder / "store.db"),
        "--json",
    ]
    created = subprocess.check_output(
        [*booth, "keys", "create", "bot", "--scope", "agent", "--role", "support"]
    )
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
        serve = [*booth, "serve", "--listen", str(ours), "--openai-upstream", upstream]
        process = stack.enter_context(running(serve, folder / "toolbooth.log", ours))
        peer = [litellm, "--config", "litellm.yaml", "--host", "127.0.0.1", "--port", str(theirs)]
        stack.enter_context(running(peer, folder / "litellm.log", theirs))
        ways = {
            "direct": Connection(direct, "/v1", "none"),
            "toolbooth": Connection(ours, "/openai/v1", json.loads(created)["key"]),
            "LiteLLM": Connection(theirs, "/v1", LITELLM_KEY),
        }
        for connection in ways.values():
            await stack.enter_async_context(connection)
        await latency(ways, rounds)
        await long_conversation(ways, provider, rounds // 4 + 1)
        await open_streams(ways["toolbooth"], provider, process)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--litellm", default=str(Path(sys.executable).with_name("litellm")))
    parser.add_argument("--rounds", type=int, default=60)
    arguments = parser.parse_args()
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most, 8 * STREAMS), most))
    with tempfile.TemporaryDirectory() as folder:
        asyncio.run(measure(Path(folder), arguments.litellm, arguments.rounds))


if __name__ == "__main__":
    main()
