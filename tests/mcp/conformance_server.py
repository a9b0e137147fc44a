"""A server on the official SDK with the tools, prompts and resources that the conformance suite asks for.

    conformance_server.py          on standard input and output
    conformance_server.py http     on a port of loopback, whose URL it prints

With TOKEN in its environment it takes only requests that bear that token.
"""

import asyncio
import os
import socket
import sys
import uuid
import warnings

import mcp_types as types
import uvicorn
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server
from mcp.server.streamable_http import EventMessage, EventStore
from mcp.server.subscriptions import InMemorySubscriptionBus, ListenHandler
from mcp.shared.exceptions import MCPError
from mcp.shared.subscriptions import PromptsListChanged, ToolsListChanged
from starlette.responses import Response

warnings.simplefilter("ignore")

TASKS = "io.modelcontextprotocol/tasks"
# Neither is valid UTF-8, as no picture or sound is.
IMAGE = {"type": "image", "mimeType": "image/png", "data": "iVBORw0KGgo="}
AUDIO = {"type": "audio", "mimeType": "audio/wav", "data": "UklGRv////9XQVZF"}
STRING = {"type": "string"}
bus, tools, tasks = InMemorySubscriptionBus(), {}, {}


def tool(name, /, **properties):
    def register(run):
        tools[name] = ({"type": "object", "properties": properties}, run)
        return run

    return register


def text(words):
    return {"type": "text", "text": words}


def says(words, **members):
    return {"content": [text(words)], **members}


def embedded(uri):
    return {"type": "resource", "resource": {"uri": uri, "mimeType": "text/plain", "text": "An inlay."}}


def form(field, kind=STRING):
    schema = {"type": "object", "properties": {field: kind}, "required": [field]}
    return {
        "method": "elicitation/create",
        "params": {"message": f"Which {field}?", "requestedSchema": schema},
    }


def sampling(words):
    params = {"messages": [{"role": "user", "content": text(words)}], "maxTokens": 100}
    return {"method": "sampling/createMessage", "params": params}


ROOTS = {"method": "roots/list", "params": {}}


def declared(context):
    return (context.params.get("_meta") or {}).get("io.modelcontextprotocol/clientCapabilities", {})


def require(context, capabilities):
    if not capabilities.keys() <= declared(context).keys() or (
        "extensions" in capabilities and TASKS not in declared(context)["extensions"]
    ):
        raise MCPError(-32021, "A capability is missing", {"requiredCapabilities": capabilities})


def pause(context, questions, state=None):
    """The result that asks these questions, unless the request answers them all."""
    if questions.keys() <= (context.params.get("inputResponses") or {}).keys():
        return None
    state = {"requestState": state} if state else {}
    return {"resultType": "input_required", "inputRequests": questions, **state}


def fixed(name, result, **properties):
    async def run(_context, _arguments):
        return result

    tool(name, **properties)(run)


fixed("test_simple_text", says("This is a simple text response for testing."))
fixed("test_image_content", {"content": [IMAGE]})
fixed("test_audio_content", {"content": [AUDIO]})
fixed("test_embedded_resource", {"content": [embedded("test://embedded-resource")]})
fixed("test_multiple_content_types", {"content": [text("Three kinds:"), IMAGE, embedded("test://mixed")]})
fixed("test_error_handling", says("This tool always fails.", isError=True))
fixed("test_region", says("Routed."), region=STRING | {"x-mcp-header": "Region"})
fixed("json_schema_2020_12_tool", says("Noted."))
tools["json_schema_2020_12_tool"][0].update(
    {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "$defs": {"address": {"$anchor": "addressDef", "type": "object", "properties": {"city": STRING}}},
        "properties": {"address": {"$ref": "#/$defs/address"}, "phone": STRING, "email": STRING},
        "allOf": [{"anyOf": [{"required": ["phone"]}, {"required": ["email"]}]}],
        "if": {"required": ["address"]},
        "then": {"required": ["phone"]},
        "else": {"required": ["email"]},
        "additionalProperties": False,
    }
)


@tool("greet", name=STRING)
async def greet(_context, arguments):
    return says(f"Hello, {arguments['name']}!")


@tool("test_logging_tool")
@tool("test_tool_with_logging")
async def log(context, _arguments):
    for line in ["Tool execution started", "Tool processing data", "Tool execution completed"]:
        await context.session.send_log_message("info", line, related_request_id=context.request_id)
        await asyncio.sleep(0.02)
    return says("Logged.")


@tool("test_tool_with_progress")
async def progress(context, _arguments):
    for done in [0, 50, 100]:
        await context.session.report_progress(done, 100)
        await asyncio.sleep(0.02)
    return says("Finished.")


@tool("test_reconnection")
async def reconnect(context, _arguments):
    if context.close_sse_stream:
        await context.close_sse_stream()
    await asyncio.sleep(0.1)
    return says("Back again.")


@tool("test_sampling", prompt=STRING)
async def sample(context, arguments):
    message = types.SamplingMessage.model_validate({"role": "user", "content": text(arguments["prompt"])})
    reply = await context.session.create_message(
        [message], max_tokens=100, related_request_id=context.request_id
    )
    return says(f"The reply was {reply.content.text}")


def elicits(name, fields):
    @tool(name, message=STRING)
    async def run(context, arguments):
        schema = {"type": "object", "properties": fields}
        reply = await context.session.elicit(
            arguments.get("message", "Please choose."), schema, context.request_id
        )
        return says(f"Elicitation completed: action={reply.action}, content={reply.content}")


TITLED = [{"const": "value1", "title": "First"}, {"const": "value2", "title": "Second"}]
CHOICE = STRING | {"enum": ["option1", "option2", "option3"]}
elicits("test_elicitation", {"username": STRING, "email": STRING})
elicits(
    "test_elicitation_sep1034_defaults",
    {
        "name": STRING | {"default": "John Doe"},
        "age": {"type": "integer", "default": 30},
        "score": {"type": "number", "default": 95.5},
        "status": STRING | {"enum": ["active", "inactive", "pending"], "default": "active"},
        "verified": {"type": "boolean", "default": True},
    },
)
elicits(
    "test_elicitation_sep1330_enums",
    {
        "untitledSingle": CHOICE,
        "titledSingle": STRING | {"oneOf": TITLED},
        "legacyEnum": CHOICE | {"enumNames": ["Option One", "Option Two", "Option Three"]},
        "untitledMulti": {"type": "array", "items": CHOICE},
        "titledMulti": {"type": "array", "items": {"anyOf": TITLED}},
    },
)


def asks(name, questions, state=None):
    @tool(name)
    async def run(context, _arguments):
        if context.params.get("requestState", state) != state:
            raise MCPError(-32602, "The state is not ours")
        return pause(context, questions, state) or says(f"state-ok: {context.params['inputResponses']}")


ASKING = "test_input_required_result_"
asks("test_streaming_elicitation", {"user_name": form("name")})
asks(ASKING + "elicitation", {"user_name": form("name")})
asks(ASKING + "sampling", {"capital_question": sampling("What is the capital of France?")})
asks(ASKING + "list_roots", {"client_roots": ROOTS})
asks(ASKING + "request_state", {"confirm": form("ok", {"type": "boolean"})}, "round-1")
asks(ASKING + "tampered_state", {"confirm": form("ok", {"type": "boolean"})}, "signed-1")
asks(
    ASKING + "multiple_inputs",
    {"user_name": form("name"), "greeting": sampling("Hi"), "client_roots": ROOTS},
    "all",
)


@tool(ASKING + "multi_round")
async def two_rounds(context, _arguments):
    first = context.params.get("requestState") != "two" and pause(context, {"step1": form("name")}, "one")
    return first or pause(context, {"step2": form("color")}, "two") or says("Both answered.")


@tool(ASKING + "capabilities")
async def ask_what_is_declared(context, _arguments):
    known = {"elicitation": form("name"), "sampling": sampling("Hi"), "roots": ROOTS}
    return pause(context, {key: known[key] for key in known if key in declared(context)}) or says("Answered.")


@tool("test_missing_capability")
async def needs_sampling(context, _arguments):
    require(context, {"sampling": {}})
    return says("Declared.")


def announces(name, event):
    @tool(name)
    async def run(_context, _arguments):
        await bus.publish(event)
        return says("Announced.")


announces("test_trigger_tool_change", ToolsListChanged())
announces("test_trigger_prompt_change", PromptsListChanged())


def begin(context, end, seconds=0, questions=None):
    """A task that ends as `end` says, once its time has passed and its questions are answered."""
    require(context, {"extensions": {TASKS: {}}})
    times = {"createdAt": "2027-01-01T00:00:00Z", "lastUpdatedAt": "2027-01-01T00:00:00Z"}
    state = {"taskId": str(uuid.uuid4()), "ttlMs": 600_000, "pollIntervalMs": 50, **times}
    # The suite's one second is a formality, and its minute means until it is cancelled.
    due = asyncio.get_running_loop().time() + (seconds if seconds > 10 else seconds / 20)
    tasks[state["taskId"]] = {"state": state, "end": end, "due": due, "questions": dict(questions or {})}
    return {"resultType": "task", "status": "working", **state}


def completes(result):
    return {"status": "completed", "result": result | {"resultType": "complete"}}


def runs_as_task(name, end, **options):
    @tool(name)
    async def run(context, _arguments):
        return begin(context, end, **options)


runs_as_task("failing_job", completes(says("The job failed.", isError=True)))
runs_as_task("protocol_error_job", {"status": "failed", "error": {"code": -32603, "message": "It crashed."}})
runs_as_task("confirm_delete", completes(says("Deleted.")), questions={"sure": form("confirm")})
runs_as_task("multi_input", completes(says("Done.")), questions={"a": form("name"), "b": form("confirm")})


@tool("slow_compute", seconds={"type": "number"}, label=STRING)
async def compute(context, arguments):
    result = says(f"Computed {arguments.get('label')}")
    has_tasks = TASKS in declared(context).get("extensions", {})
    return begin(context, completes(result), arguments["seconds"]) if has_tasks else result


@tool("test_tool_with_task")
async def ask_then_run(context, _arguments):
    answers = context.params.get("inputResponses")
    return pause(context, {"user_name": form("name")}) or begin(context, completes(says(f"For {answers}")))


async def about_task(context, _params):
    require(context, {"extensions": {TASKS: {}}})
    if not (task := tasks.get(context.params["taskId"])):
        raise MCPError(-32602, "There is no such task")
    is_working = asyncio.get_running_loop().time() < task["due"]
    if context.method == "tasks/update":
        for key in context.params["inputResponses"]:
            task["questions"].pop(key, None)
    elif context.method == "tasks/cancel" and (is_working or task["questions"]):
        task.update(end={"status": "cancelled"}, due=0, questions={})
    elif context.method == "tasks/get" and task["questions"]:
        return task["state"] | {"status": "input_required", "inputRequests": task["questions"]}
    elif context.method == "tasks/get":
        return task["state"] | ({"status": "working"} if is_working else task["end"])
    return {}


async def call_tool(context, params):
    if params.name not in tools:
        raise MCPError(-32602, "There is no such tool")
    return complete(await tools[params.name][1](context, params.arguments or {}))


PROMPTS = {
    "test_simple_prompt": lambda _: [text("This is a simple prompt for testing.")],
    "test_prompt_with_arguments": lambda given: [text(f"arg1='{given['arg1']}', arg2='{given['arg2']}'")],
    "test_prompt_with_embedded_resource": lambda given: [embedded(given["resourceUri"]), text("See above.")],
    "test_prompt_with_image": lambda _: [IMAGE, text("See above.")],
    ASKING + "prompt": lambda _: [text("A prompt with its context.")],
}


async def get_prompt(context, params):
    question = params.name == ASKING + "prompt" and pause(context, {"user_context": form("context")})
    messages = [{"role": "user", "content": each} for each in PROMPTS[params.name](params.arguments)]
    return complete(question or {"messages": messages})


async def read_resource(_context, params):
    if params.uri == "test://static-binary":
        content = {"mimeType": "image/png", "blob": IMAGE["data"]}
    elif params.uri == "test://static-text" or params.uri.startswith("test://template/"):
        content = {"mimeType": "text/plain", "text": f"The text at {params.uri}"}
    else:
        raise MCPError(-32602, "Resource not found", {"uri": params.uri})
    return cacheable(contents=[{"uri": params.uri, **content}])


def complete(result):
    return {"resultType": "complete", **result}


def cacheable(**members):
    return complete({"ttlMs": 0, "cacheScope": "public", **members})


def always(result):
    async def handle(_context, _params):
        return result

    return handle


def described(name, **members):
    return {"name": name, "description": "For the conformance suite.", **members}


server = Server(
    "conformance",
    version="1",
    on_list_tools=always(
        cacheable(tools=[described(name, inputSchema=each[0]) for name, each in tools.items()])
    ),
    on_call_tool=call_tool,
    on_list_prompts=always(cacheable(prompts=[described(name) for name in PROMPTS])),
    on_get_prompt=get_prompt,
    on_list_resources=always(
        cacheable(
            resources=[described(name, uri=f"test://{name}") for name in ["static-text", "static-binary"]]
        )
    ),
    on_list_resource_templates=always(
        cacheable(resourceTemplates=[described("data", uriTemplate="test://template/{id}/data")])
    ),
    on_read_resource=read_resource,
    on_subscribe_resource=always({}),
    on_unsubscribe_resource=always({}),
    on_set_logging_level=always({}),
    on_completion=always(complete({"completion": {"values": ["paris", "park"]}})),
    on_subscriptions_listen=ListenHandler(bus),
)
server.extensions[TASKS] = {}
for method in ["tasks/get", "tasks/update", "tasks/cancel"]:
    server.add_request_handler(method, types.RequestParams, about_task)


class Events(EventStore):
    """Lets a client take up a stream again."""

    def __init__(self):
        self.events = []

    async def store_event(self, stream_id, message):
        self.events.append((stream_id, message))
        return str(len(self.events) - 1)

    async def replay_events_after(self, last_event_id, send_callback):
        stream = self.events[int(last_event_id)][0]
        for number, (stream_id, message) in enumerate(self.events):
            if number > int(last_event_id) and stream_id == stream and message:
                await send_callback(EventMessage(message, str(number)))
        return stream


def serve_http():
    app, token = server.streamable_http_app(event_store=Events(), retry_interval=100), os.environ.get("TOKEN")

    async def guarded(scope, receive, send):
        is_refused = token and scope["type"] == "http"
        is_refused = is_refused and (b"authorization", f"Bearer {token}".encode()) not in scope["headers"]
        await (Response(status_code=401) if is_refused else app)(scope, receive, send)

    listener = socket.create_server(("127.0.0.1", 0))
    print(f"http://127.0.0.1:{listener.getsockname()[1]}/mcp", flush=True)
    uvicorn.Server(uvicorn.Config(guarded, log_level="error")).run([listener])


async def serve_stdio():
    async with stdio_server() as streams:
        await server.run(*streams, server.create_initialization_options())


if __name__ == "__main__":
    serve_http() if sys.argv[1:] == ["http"] else asyncio.run(serve_stdio())
