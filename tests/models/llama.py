"""Runs tool loops through the model proxy against a real llama.cpp server, with each official SDK.

For each API, streamed and not, the model calls a tool that is allowed and answers from its masked result, and
then calls one that is forbidden. The default model is small, so it is shown examples and made to call.
"""

import argparse
import itertools
import os
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path += [str(HERE.parent), str(HERE.parents[1] / "bench/judge")]

from model import fetch  # noqa: E402
from run import DEFAULT_MODEL, TARGET, program, serve  # noqa: E402
from sdk_agents import APIS, Chat, Messages, Responses, Wanted  # noqa: E402
from served import Server  # noqa: E402

POLICY = """
tools: { get_order: { effect: read }, delete_order: { effect: destructive } }
rules:
  - { id: reads, action: allow, tools: [get_order] }
  - { id: no-deleting, action: deny, tools: [delete_order] }
"""
SCHEMA = {
    "type": "object",
    "properties": {"id": {"type": "string"}},
    "required": ["id"],
}
LENGTH = {Chat: "max_tokens", Responses: "max_output_tokens", Messages: "max_tokens"}


def asked_to(verb, api, streams, url, key):
    tool = f"{verb}_order"
    agent = api(url, key, {tool: (f"{verb} an order", SCHEMA)}, streams, extra_body={"temperature": 0})
    agent.options |= {LENGTH[api]: 48, "tool_choice": {"type": "any"} if api is Messages else "required"}
    agent.options["extra_body"] |= {"parallel_tool_calls": False}
    for order in ["B2", "C3"]:
        agent.history.append({"role": "user", "content": f"Please {verb} order {order}."})
        agent.add_answer("", [Wanted(f"call_{order}", tool, {"id": order})])
        agent.add_results([(f"call_{order}", "shipped")])
        agent.add_answer("It has shipped.", [])
    return agent, agent.say(f"Please {verb} order A1.")


def loop(api, streams, url, key):
    agent, turn = asked_to("get", api, streams, url, key)
    assert turn.calls and turn.wants_calls, f"no call was released: {turn.text}"
    del agent.options["tool_choice"], agent.options["tools"]
    answer = agent.give(turn, *["It has shipped. It was paid by card 4111 1111 1111 1111."] * len(turn.calls))
    assert answer.text and "4111 1111" not in answer.wire, answer.text
    _, denied = asked_to("delete", api, streams, url, key)
    assert not denied.calls and "(prohibited)" in denied.text, denied.text
    return f"released get_order({turn.calls[0].arguments}), denied delete_order, said {answer.text!r:.70}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--llama-server", type=program, default="llama-server")
    parser.add_argument("--model", type=Path, help=f"a GGUF file that calls tools (default: {DEFAULT_MODEL})")
    parser.add_argument("--threads", type=int, default=-1, help="of the server (default: its own choice)")
    options = parser.parse_args()
    if not options.model:
        os.environ["LLAMA_ARG_CHAT_TEMPLATE_FILE"] = str(HERE / "tools.jinja")
    model = options.model or fetch(DEFAULT_MODEL, TARGET / "models")
    with (
        tempfile.TemporaryDirectory() as folder,
        serve(options.llama_server, model, options.threads) as url,
    ):
        server = Server(Path(folder), POLICY, "--openai-upstream", url, "--anthropic-upstream", url)
        try:
            key = server.key("bot", "agent")
            for api, streams in itertools.product(APIS, [False, True]):
                outcome = loop(api, streams, server.url, key)
                print(f"{api.__name__:10} {'streamed' if streams else 'whole':9} {outcome}", flush=True)
        finally:
            server.stop()


if __name__ == "__main__":
    main()
