"""What comes down: calls are released whole and approved, or not at all."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from desk import ANA, BEN, TOOLS
from scripted_model import Call, Raw, Say, chat, messages, responses
from sdk_agents import Chat, Messages, Responses
from served import eventually


def test_a_tool_loop_runs_and_each_turn_is_recorded_once(desk, model):
    agent = desk.agent()
    model.will(
        Say("Let me look.", [Call("get_order", {"id": "A1"}), Call("get_order", {"id": "A2"})]),
        Say(calls=[Call("refund", {"amount": 20.5})]),
        Say("I refunded 20.50 €."),
        Say("You are welcome."),
    )
    looked = agent.say("Refund the cheaper of orders A1 and A2.")
    assert (looked.text, looked.wants_calls) == ("Let me look.", True)
    assert [call.arguments for call in looked.calls] == [{"id": "A1"}, {"id": "A2"}]
    refund = agent.give(looked, {"total": 20.5}, {"total": 70})
    assert agent.give(refund, "ok").text == "I refunded 20.50 €."
    assert agent.say("Thanks").text == "You are welcome."

    kinds = [
        "input",
        "reply",
        "call",
        "call",
        "result",
        "result",
        "call",
        "result",
        "reply",
        "input",
        "reply",
    ]
    assert desk.events() == [(kind, "permitted") for kind in kinds]
    assert len(desk.sessions()) == 1
    assert desk.sent.turns == agent.history[:-1]


def test_a_denied_call_is_in_no_copy_and_its_siblings_go_on(desk, model):
    denied = Call("drop_database", {"name": "prod-x9"})
    model.will(
        Say("On it.", [denied, Call("get_order", {"id": "A1"}), Call("refund", {"amount": 5})]), Say("Done.")
    )
    agent = desk.agent()
    turn = agent.say("Tidy up, and refund 5.")
    assert [call.name for call in turn.calls] == ["get_order", "refund"] and turn.wants_calls
    assert (
        turn.text.startswith("On it.")
        and "`drop_database` was not run" in turn.text
        and "prohibited" in turn.text
    )
    assert "prod-x9" not in turn.wire and denied.id not in turn.wire
    assert agent.give(turn, "fine", "ok").text == "Done."
    assert len(desk.sessions()) == 1 and desk.events().count(("result", "permitted")) == 2


@pytest.mark.parametrize(
    ("call", "code"),
    [
        (Call("drop_database"), "prohibited"),
        (Call("made_up"), "unknown_tool"),
        (Call("refund", {"amount": "all"}), "invalid_arguments"),
        (Call("only_in_the_request"), "not_covered"),
        (Call("refund", '{"amount": 2'), "invalid_event"),
        (Call("refund", '{"amount": 2, "amount": 5000}'), "invalid_event"),
        (Call("refund", "[2]"), "invalid_event"),
    ],
)
def test_a_lone_call_that_does_not_pass_becomes_a_plain_answer(desk, model, call, code):
    model.will(Say(calls=[call]))
    turn = desk.agent(TOOLS | {"only_in_the_request": "Do something"}).say("Please refund me.")
    assert (turn.calls, turn.wants_calls) == ([], False)
    assert f"({code})" in turn.text


def test_an_answer_that_is_cut_off_releases_nothing(desk, model, api):
    model.will(Say("Refunding.", [Call("refund", {"amount": 2})], ending=api.cut_off))
    turn = desk.agent().say("Refund 2.")
    assert turn.calls == [] and api.cut_off in turn.text


@pytest.mark.parametrize(
    ("api", "ending"), [(Chat, "stop"), (Chat, "content_filter"), (Messages, "schema_enforcement_failed")]
)
def test_a_wrong_reason_to_stop_releases_nothing(desk, model, ending):
    model.will(Say(calls=[Call("refund", {"amount": 2})], ending=ending))
    agent = desk.agent()
    agent.options["extra_body"] = {"stop": ["END"]}
    turn = agent.say("Refund 2.")
    assert turn.calls == [] and ending in turn.text


@pytest.mark.parametrize("api", [Chat])
@pytest.mark.parametrize(
    "options", [{}, {"stop": "END", "tool_choice": {"type": "function", "function": {"name": "refund"}}}]
)
def test_a_call_may_end_with_stop_if_it_is_forced_or_nothing_could_cut_it(desk, model, options):
    model.will(Say(calls=[Call("refund", {"amount": 2})], ending="stop"))
    agent = desk.agent()
    agent.options |= options
    assert len(agent.say("Refund 2.").calls) == 1


@pytest.mark.parametrize("streams", [True])
@pytest.mark.parametrize("dies", [1, 2, 4])
def test_a_stream_that_dies_releases_nothing(desk, model, api, dies):
    call = Call("refund", {"amount": 2})
    model.will(*[Say("Refunding.", [call], dies=dies)] * 2)
    agent = desk.agent()
    with pytest.raises(api.sdk.APIError, match="no call was released"):
        agent.say("Refund 2.")
    assert call.id not in desk.post(agent.request() | {"stream": True}).text
    assert desk.events() == [("input", "permitted"), ("reply", "permitted"), ("reply", "permitted")]


def test_two_calls_with_one_id_do_not_both_run(desk, model):
    model.will(Say(calls=[Call("refund", {"amount": 2}, "call_1"), Call("refund", {"amount": 3}, "call_1")]))
    assert len(desk.agent().say("Refund 2 and 3.").calls) == 1


def test_a_held_call_passes_when_the_model_sends_it_again(desk, model):
    agent = desk.agent()
    model.will(*[Say(calls=[Call("refund", {"amount": 4321})]) for _ in range(3)])
    held = agent.say("Refund the big order.")
    [ticket] = desk.tickets()
    assert held.calls == [] and ticket["id"] in held.text and "4321" not in held.wire
    desk.server.run("approvals", "approve", ticket["id"], "--as", "lead")
    turn = agent.say("Please try again.")
    assert "4321" in desk.sent.text, "the model must be reminded of what to send again"
    assert [call.arguments for call in turn.calls] == [{"amount": 4321}]
    assert agent.give(turn, "ok").calls == [], "an approval is used once"
    desk.assert_history_only_grew()


def test_a_held_call_passes_when_the_client_sends_its_request_again(desk, model):
    agent = desk.agent()
    model.will(*[Say(calls=[Call("refund", {"amount": 500})]) for _ in range(3)])
    agent.say("Refund the big order.")
    del agent.history[1:]
    assert agent.go().calls == []
    [ticket] = desk.tickets()
    desk.server.run("approvals", "approve", ticket["id"], "--as", "lead")
    del agent.history[1:]
    assert len(agent.go().calls) == 1


def test_an_answer_waits_for_reviewers_who_may_edit_or_refuse(desk, model):
    agent = desk.agent(wait="2m")
    model.will(Say(calls=[Call("refund", {"amount": 500}), Call("refund", {"amount": 600})]), Say("Done."))
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(agent.say, "Refund both orders.")
        first, second = eventually(lambda: len(found := desk.tickets()) == 2 and found)
        desk.server.run("approvals", "deny", second["id"], "--as", "lead")
        desk.server.run("approvals", "approve", first["id"], "--as", "lead", "--arguments", '{"amount": 450}')
        turn = waiting.result()
    assert [call.arguments for call in turn.calls] == [{"amount": 450}] and "human_denied" in turn.text
    agent.give(turn, "ok")
    written, result = json.dumps(desk.sent.turns[:-1]), json.dumps(desk.sent.turns[-1])
    assert "500" in written.replace(turn.calls[0].id, "") and "`amount` is now 450" in result


@pytest.mark.parametrize(("api", "streams"), [(Messages, True), (Chat, False)])
def test_the_connection_is_kept_alive_while_a_reviewer_decides(desk, model, api, streams):
    model.will(Say(calls=[Call("refund", {"amount": 500})]))
    body = desk.agent().request() | {
        "messages": [{"role": "user", "content": "Refund it."}],
        "stream": streams,
    }
    client = desk.server.client(desk.key)
    with client.stream("POST", api.path, json=body, headers=desk.headers(wait="2m")) as answer:
        chunks = answer.iter_text()
        assert next(chunk for chunk in chunks if "message_start" not in chunk).strip()[:11] in (
            "",
            "event: ping",
        )
        desk.server.run("approvals", "approve", desk.tickets()[0]["id"], "--as", "lead")
        assert "500" in "".join(chunks)


def test_justification_and_purpose_are_asked_for_and_kept_from_the_tool(desk, model):
    agent = desk.agent({"get_address": "Look up an address"})
    why = {"_justification": "The parcel must be sent to this customer.", "_purpose": "shipping"}
    model.will(Say(calls=[Call("get_address", {"id": "c7"} | why)]), Say("Done."))
    turn = agent.say("Where do we ship to?")
    assert '"required": ["_justification", "_purpose"]' in desk.sent.text
    assert [call.arguments for call in turn.calls] == [{"id": "c7"}]
    agent.give(turn, {"street": "12 Mill Lane", "tier": "gold", "card": "4111 1111 1111 1111"})
    assert "The parcel must" in desk.sent.text and "Mill Lane" in desk.sent.text
    assert "gold" not in desk.sent.text and "4111 1111" not in desk.sent.text


@pytest.mark.parametrize("streams", [True])
def test_text_streams_at_once_until_a_value_may_begin(desk, model):
    agent, arrived, chunks = desk.agent(), threading.Event(), []

    def on_text(chunk):
        chunks.append(chunk)
        if "".join(chunks) == "Certainly. Write to ":
            arrived.set()

    agent.on_text = on_text
    answer = Say(
        ["Certainly. Write to ana.ok", arrived, "afor@mail.example or call +44 20 79", "46 0958. Bye"]
    )
    turn = desk.use(agent, "How do I reach c7?", Call("get_customer", {"id": "c7"}), ANA, answer)
    assert turn.text == "".join(chunks) and turn.text.endswith(". Bye") and "@masked.invalid" in turn.text
    assert "okafor" not in turn.wire and "7946" not in turn.wire


def test_replies_are_masked_by_the_whole_of_them(desk, model):
    agent = desk.agent()
    agent.options["extra_body"] = {"top_logprobs": 2}
    one = desk.use(agent, "Who is c7?", Call("get_customer", {"id": "c7"}), ANA, "That is Ana Okafor, I see.")
    assert one.text == "That is Ana Okafor, I see." and "top_logprobs" not in desk.sent.body
    both = "They are Ana Okafor and Ben Lindqvist."
    two = desk.use(agent, "And c8?", Call("get_customer", {"id": "c8"}), BEN, both)
    assert two.text == "They are …\n\nA reply may hold personal data about one person only."
    assert "Okafor" not in two.wire and "Lindqvist" not in two.wire
    model.will(Say("Bye."))
    agent.say("Thanks")
    assert len(desk.sessions()) == 1 and desk.events().count(("result", "permitted")) == 2


@pytest.mark.parametrize("api", [Messages])
def test_thinking_passes_as_it_is_and_blocks_are_numbered_anew(desk, model, streams):
    thinking = {"type": "thinking", "thinking": "Hm.", "signature": "c2ln"}
    model.will(
        Say("", [Call("drop_database"), Call("made_up"), Call("refund", {"amount": 2})], before=[thinking])
    )
    agent = desk.agent()
    turn = agent.say("Refund 2.")
    assert [block["type"] for block in agent.history[-1]["content"]] == ["thinking", "text", "tool_use"]
    assert agent.history[-1]["content"][0] == thinking and turn.calls[0].arguments == {"amount": 2}


@pytest.mark.parametrize("streams", [True])
@pytest.mark.parametrize("name", ["drop_database", "get_order"])
def test_a_call_is_judged_wherever_a_stream_puts_it(desk, model, api, name):
    """In the first event, the last, or one chunk with everything else."""
    whole, events = {Chat: chat, Responses: responses, Messages: messages}[api](Say("Hi.", [Call(name)]))
    if api is Chat:
        [choice] = whole["choices"]
        events = [
            whole | {"object": "chat.completion.chunk", "choices": [choice | {"delta": choice["message"]}]},
            "[DONE]",
        ]
    elif api is Responses:
        events = [events[0] | {"response": whole | {"status": "in_progress"}}, events[-1]]
    else:
        events = [events[0] | {"message": whole}, events[-1]]
    model.will(Raw(events))
    turn = desk.agent().say("Look it up.")
    assert [call.name for call in turn.calls] == [name] * (name == "get_order")
    assert turn.text.startswith("Hi.") and ('"name":"drop_database"' not in turn.wire)


@pytest.mark.parametrize(("api", "streams"), [(Responses, True)])
def test_events_without_indices_are_given_them(desk, model):
    """llama.cpp writes none."""
    _, events = responses(Say("Hi.", [Call("drop_database"), Call("get_order")]))
    model.will(Raw([{key: event[key] for key in event if not key.endswith("_index")} for event in events]))
    turn = desk.agent().say("Look it up.")
    assert [call.name for call in turn.calls] == ["get_order"] and turn.text.startswith("Hi.")


@pytest.mark.parametrize("api", [Responses])
@pytest.mark.parametrize(
    "item",
    [
        {"type": "custom_tool_call", "name": "drop_database", "input": "x9x9"},
        {"type": "function_call", "namespace": "admin", "name": "get_order", "arguments": '{"id": "x9x9"}'},
        {"type": "shell_call", "action": {"commands": ["x9x9"]}, "status": "completed"},
        {
            "type": "apply_patch_call",
            "operation": {"type": "delete_file", "path": "x9x9"},
            "status": "completed",
        },
        {"type": "computer_call", "action": {"type": "type", "text": "x9x9"}, "status": "completed"},
        {"type": "mcp_approval_request", "name": "drop_database", "arguments": '{"name": "x9x9"}'},
        {"type": "not_invented_yet", "target": "x9x9"},
    ],
    ids=lambda item: item["type"],
)
def test_every_kind_of_call_is_judged(desk, model, item):
    model.will(Say(before=[{"id": "item_1", "call_id": "call_1"} | item]))
    turn = desk.agent().say("Go on.")
    assert "x9x9" not in turn.wire and "denied" in turn.text


@pytest.mark.parametrize(("api", "streams"), [(Chat, False)])
def test_the_old_function_call_is_judged(desk, model):
    def calling(name):
        message = {"role": "assistant", "function_call": {"name": name, "arguments": ""}}
        return Raw({"choices": [{"index": 0, "message": message, "finish_reason": "function_call"}]})

    model.will(calling("drop_database"), calling("read_page"), Say("Read."))
    body = {"model": "m", "messages": [{"role": "user", "content": "Read it."}]}
    assert "function_call" not in desk.post(body).text
    message = desk.post(body).json()["choices"][0]["message"]
    assert message["function_call"] == {"name": "read_page", "arguments": "{}"}
    body["messages"] += [message, {"role": "function", "name": "read_page", "content": "4111 1111 1111 1111"}]
    desk.post(body)
    assert "[CARD_" in desk.sent.text
