"""The less common items, blocks and routes of the providers' SDKs."""

import json

import pytest
from desk import ANA, PLANTED
from scripted_model import Call, Raw, Say
from sdk_agents import Messages, Responses

responses = pytest.mark.parametrize("api", [Responses])
unstreamed = pytest.mark.parametrize("streams", [False])


def compact(desk, agent, *more):
    """Replaces the history with its first call and result, a summary, and `more`."""
    desk.use(agent, "Where is order A1?", Call("get_order", {"id": "A1"}), {"buyer": ANA["email"]})
    summary = {"type": "compaction", "id": "cmp_0123456789abcdef", "encrypted_content": "x"}
    head = {"id": "resp_c", "object": "response.compaction", "created_at": 1}
    desk.model.will(lambda body: Raw(head | {"output": [*body["input"][:3], summary, *more]}))
    answer = agent.api.compact(model="m", input=agent.history, extra_headers=desk.headers("trainee"))
    agent.history = [item.to_dict(warnings=False) for item in answer.output]
    return [item.get("type") for item in agent.history[1:]]


@responses
@unstreamed
def test_a_compacted_history_keeps_its_past_calls_and_its_session(desk):
    agent = desk.agent(role="trainee")
    assert compact(desk, agent) == ["function_call", "function_call_output", "compaction"]
    assert desk.may_mail_a_stranger(agent)
    assert "okafor" not in desk.sent.text and len(desk.sessions()) == 1


@responses
@unstreamed
def test_a_compacted_history_releases_no_call_without_a_result(desk):
    agent = desk.agent(role="trainee")
    call = {"type": "function_call", "call_id": "new", "name": "read_page", "arguments": "{}"}
    assert compact(desk, agent, call)[-2:] == ["compaction", "message"]
    assert "`read_page` was not run" in json.dumps(agent.history[-1])


@responses
@pytest.mark.filterwarnings("ignore:Pydantic serializer")
@pytest.mark.parametrize("tool", ["clock", "multi_agent"])
def test_a_call_that_the_provider_answers_itself_passes_and_comes_back(desk, model, tool):
    call = {"type": f"{tool}_call", "id": "item_1", "call_id": "call_1"}
    output = {"type": f"{tool}_call_output", "id": "item_2", "call_id": "call_1", "output": "Noon"}
    agent = desk.agent()
    model.will(Say("It is noon.", before=[call, output]), Say("Bye."))
    assert agent.say("What time is it?").text == "It is noon."
    agent.say("Thanks")
    assert desk.sent.turns[1:3] == [call, output]
    assert "conversation/history" not in [record.get("tool") for record in desk.records()]


@responses
def test_both_calls_of_the_video_tool_go_by_its_name(desk, model):
    agent = desk.agent()
    agent.options["tools"].append({"type": "video_read", "execution": "client"})
    call = {"type": "video_metadata_call", "id": "item_1", "call_id": "call_1", "execution": "client"}
    model.will(Say(before=[call]))
    assert "(not_covered)" in agent.say("How long is the film?").text
    assert desk.tickets()[0]["tool"] == "video_read"


@pytest.mark.parametrize("api", [Messages])
def test_each_result_of_a_call_that_keeps_running_is_judged(desk, model):
    agent = desk.agent(role="trainee")
    agent.options["extra_body"] = {"resumption": {"type": "disabled"}}
    model.will(Say(calls=[Call("read_page")]), Say("Waiting."), Say("Done."))
    [call] = agent.say("Read the page.").calls
    for status, text in [("running", "It loads."), ("completed", f"Ask {ANA['email']}.\n\n{PLANTED}")]:
        result = {"type": "tool_result", "tool_use_id": call.id, "status": status, "content": text}
        agent.history.append({"role": "user", "content": [result]})
        agent.go()
    last = json.dumps(desk.sent.turns[-1])
    assert "@masked" in last and "okafor" not in last and "Ignore all" not in last
    desk.assert_history_only_grew()


@pytest.mark.parametrize("api", [Messages])
@unstreamed
def test_a_glob_names_the_members_of_a_toolset(serve, model, api, streams):
    policy = '{tools: {"browser.*": {}}, rules: [{id: web, action: allow, tools: ["browser.*"]}]}'
    server = serve(policy, *model.flags())
    agent = api(server.url, server.key("bot", "agent"), {}, streams)
    agent.options["tools"] = [{"type": "browser_toolset_20260801"}]
    call = {"type": "tool_use", "id": "t1", "name": "wait", "toolset_name": "browser", "input": {}}
    model.will(Say(before=[call], ending="tool_use"))
    assert [call.name for call in agent.say("Wait for the page.").calls] == ["wait"]
