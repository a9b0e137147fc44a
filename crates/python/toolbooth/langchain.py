"""toolbooth for LangChain agents and LangGraph graphs.

    agent = create_agent(model, tools, middleware=[ToolboothMiddleware(booth)], checkpointer=saver)

A held call becomes an interrupt, which is resumed with `{"type": "approve"}` or `{"type": "reject"}`.
"""

import asyncio
import contextlib
import dataclasses
from collections.abc import Awaitable, Callable, Sequence
from typing import Any, Literal

from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse, hook_config
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, RemoveMessage, ToolMessage
from langchain_core.runnables import Runnable, RunnableConfig, RunnableLambda
from langchain_core.tools import BaseTool
from langchain_core.utils.function_calling import convert_to_openai_tool
from langgraph.constants import END
from langgraph.errors import GraphBubbleUp, GraphInterrupt
from langgraph.prebuilt import ToolNode
from langgraph.prebuilt.tool_node import ToolCallRequest
from langgraph.runtime import Runtime, get_runtime
from langgraph.types import Command, Send, interrupt
from typing_extensions import TypedDict

from . import _adapter
from ._booth import Booth
from ._guard import judge_error
from ._session import Permit, Session, open_session
from ._verdict import Denied, Held, Refused, Withheld

__all__ = ["Answer", "ToolboothMiddleware"]

DECLINED = "The user declined this call, so it did not run. Do not retry or work around it."


class Answer(TypedDict):
    """What an interrupt is resumed with."""

    type: Literal["approve", "reject"]


@dataclasses.dataclass
class _Admitted:
    """A call that may run."""

    session: Session
    call_id: str
    permit: Permit
    request: ToolCallRequest
    answers: int
    """How many of the task's resume values were for us."""


class ToolboothMiddleware(AgentMiddleware[Any, Any, Any]):
    """Judges the user's messages, each tool call and its result, and the agent's replies.

    The session is what `session` returns for the run's `Runtime`, else the one that a `with` has opened,
    else the run's thread, with an anonymous principal.
    """

    def __init__(self, booth: Booth, session: Callable[[Runtime[Any]], Session] | None = None) -> None:
        self._booth, self._choose_session = booth, session
        self._paused = _adapter.Parked[_Admitted]()

    def tool_node(self, tools: Sequence[Any], **options: Any) -> Runnable[Any, Any]:
        """A guarded `ToolNode` for a graph of your own. Name it `tools`, and lead to it with `route`."""
        node = ToolNode(
            tools, wrap_tool_call=self.wrap_tool_call, awrap_tool_call=self.awrap_tool_call, **options
        )

        def one(calls: Any) -> Any:
            # A node starts again when it is resumed, and its calls would share the resume values.
            if not (isinstance(calls, list) and len(calls) == 1 and isinstance(calls[0], dict)):
                raise TypeError("lead to this node with `add_conditional_edges(SOURCE, middleware.route)`")
            return calls

        def run(calls: Any, config: RunnableConfig) -> Any:
            return node.invoke(one(calls), config)

        async def arun(calls: Any, config: RunnableConfig) -> Any:
            return await node.ainvoke(one(calls), config)

        return RunnableLambda(run, arun, name=node.name)

    @staticmethod
    def route(state: Any) -> list[Send] | str:
        """Like `tools_condition`, but each call is a task of its own, which can pause by itself."""
        messages = state["messages"] if isinstance(state, dict) else state.messages
        return [Send("tools", [call]) for call in getattr(messages[-1], "tool_calls", ())] or END

    def offer(self, tools: Sequence[Any]) -> list[Any]:
        """The tools to bind to a model: with `_justification` and `_purpose`, where the policy needs them."""
        added = self._booth.added_parameters(tool.name for tool in tools if isinstance(tool, BaseTool))

        def extend(tool: Any) -> Any:
            if not isinstance(tool, BaseTool) or not added[tool.name]:
                return tool
            function = convert_to_openai_tool(tool)["function"]
            parameters = _adapter.with_parameters(function.get("parameters", {}), added[tool.name])
            return {"type": "function", "function": {**function, "parameters": parameters}}

        return [extend(tool) for tool in tools]

    @hook_config(can_jump_to=["end"])
    def before_agent(self, state: Any, runtime: Runtime[Any]) -> dict[str, Any] | None:
        new: list[HumanMessage] = []
        for message in reversed(state["messages"]):
            if isinstance(message, AIMessage | ToolMessage):
                break
            if isinstance(message, HumanMessage):
                new.insert(0, message)
        verdict = self._session().input("\n\n".join(message.text for message in new)) if new else None
        if verdict is None or verdict:
            return None
        # Left in the thread, it would reach the model with the next message.
        removals = [RemoveMessage(id=message.id) for message in new if message.id]
        return {"messages": [*removals, AIMessage(verdict.message)], "jump_to": "end"}

    @hook_config(can_jump_to=["end"])
    async def abefore_agent(self, state: Any, runtime: Runtime[Any]) -> dict[str, Any] | None:
        return await asyncio.to_thread(self.before_agent, state, runtime)

    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], ModelResponse[Any]]
    ) -> ModelResponse[Any]:
        return self._judge_replies(handler(request.override(tools=self.offer(request.tools))))

    async def awrap_model_call(
        self,
        request: ModelRequest[Any],
        handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]],
    ) -> ModelResponse[Any]:
        tools = await asyncio.to_thread(self.offer, request.tools)
        return await asyncio.to_thread(self._judge_replies, await handler(request.override(tools=tools)))

    def wrap_tool_call(self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Any]) -> Any:
        call = self._admit(request)
        if isinstance(call, ToolMessage):
            return call
        try:
            outcome = handler(call.request)
        except Exception as error:
            outcome = error
        return self._conclude(call, outcome)

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[Any]]
    ) -> Any:
        call = await asyncio.to_thread(self._admit, request)
        if isinstance(call, ToolMessage):
            return call
        try:
            outcome = await handler(call.request)
        except Exception as error:
            outcome = error
        return await asyncio.to_thread(self._conclude, call, outcome)

    def _session(self) -> Session:
        if self._choose_session:
            return self._choose_session(get_runtime())
        return open_session(self._booth) or self._booth.session(_thread())

    def _admit(self, request: ToolCallRequest) -> _Admitted | ToolMessage:
        session, sent = self._session(), request.tool_call
        tool, arguments = sent["name"], sent["args"]
        call_id = _adapter.identify(tool, arguments, sent["id"] or "")
        if paused := self._paused.take(session, call_id):
            for _ in range(paused.answers):
                interrupt(None)
            return dataclasses.replace(paused, request=_with_arguments(request, paused.permit))

        # Answers are read before the call is judged, or a reviewer's approval would override the user's no.
        answers = _answers_so_far()
        answer = answers[-1]["type"] if answers else None
        try:
            permit = _adapter.authorize(session, tool, arguments, call_id, user_approves=answer == "approve")
        except Denied as denied:
            return _refusal(request, denied)
        except Held as held:
            if answer == "reject":
                if held.verdict.user_may_confirm:
                    _adapter.confirm(session, held, approves=False)
                return _refusal(request, DECLINED)
            if _thread() is not None:
                interrupt(_question(request, held), response_schema=Answer)
            return _refusal(request, held)
        if answer == "reject":
            permit.finish(DECLINED, is_error=True)
            return _refusal(request, DECLINED)
        return _Admitted(session, call_id, permit, _with_arguments(request, permit), len(answers))

    def _conclude(self, call: _Admitted, outcome: Any) -> Any:
        if isinstance(outcome, GraphInterrupt):
            # The tool has paused by itself, and goes on under the same permit.
            self._paused.put(call.session, call.call_id, call)
            raise outcome
        if isinstance(outcome, GraphBubbleUp):
            call.permit.finish(None)
            raise outcome
        if isinstance(outcome, Exception):
            raise judge_error(call.permit, outcome) or outcome
        own = [each for each in _messages_in(outcome) if each.tool_call_id == call.request.tool_call["id"]]
        if not own:
            call.permit.finish(None)
        for message in own:
            _judge_message(call.permit, message)
        return outcome

    def _judge_replies(self, response: ModelResponse[Any]) -> ModelResponse[Any]:
        def judge(message: BaseMessage) -> BaseMessage:
            if not isinstance(message, AIMessage) or not (text := str(message.text)):
                return message
            shown = self._session().reply(text).content
            if shown == text:
                return message
            if isinstance(message.content, str):
                return message.model_copy(update={"content": shown})
            # Signed thinking and calls must stay as they are.
            others = [
                each for each in message.content if isinstance(each, dict) and each.get("type") != "text"
            ]
            thinking = [each for each in others if "thinking" in each["type"] or each["type"] == "reasoning"]
            blocks = [*thinking, {"type": "text", "text": shown}, *(b for b in others if b not in thinking)]
            return message.model_copy(update={"content": blocks})

        return dataclasses.replace(response, result=[judge(message) for message in response.result])


def _thread() -> str | None:
    execution = get_runtime().execution_info
    return None if execution is None or execution.thread_id is None else str(execution.thread_id)


def _answers_so_far() -> list[Answer]:
    """The values that this task has been resumed with. LangGraph only tells by handing them out."""
    answers: list[Answer] = []
    with contextlib.suppress(GraphInterrupt):
        while True:
            answers.append(interrupt(None, response_schema=Answer))
    return answers


def _question(request: ToolCallRequest, held: Held) -> dict[str, Any]:
    """The shape of LangChain's own per-call approval, which its clients can show."""
    return {
        "type": "tool_approval",
        "tool_call_id": request.tool_call["id"],
        "name": request.tool_call["name"],
        "args": request.tool_call["args"],
        "description": held.verdict.confirmation_prompt,
        "approval_id": held.approval_id,
        "reason_code": held.verdict.reason_code,
        "user_may_confirm": held.verdict.user_may_confirm,
    }


def _with_arguments(request: ToolCallRequest, permit: Permit) -> ToolCallRequest:
    return request.override(tool_call={**request.tool_call, "args": permit.arguments})


def _refusal(request: ToolCallRequest, why: Refused | str) -> ToolMessage:
    call = request.tool_call
    return ToolMessage(str(why), tool_call_id=call["id"], name=call["name"], status="error")


def _messages_in(outcome: Any) -> list[ToolMessage]:
    """A tool returns a message, or commands that hold messages."""
    match outcome:
        case ToolMessage():
            return [outcome]
        case Command():
            return _messages_in(outcome.update)
        case dict():
            return _messages_in(list(outcome.values()))
        case list() | tuple():
            return [message for item in outcome for message in _messages_in(item)]
    return []


def _judge_message(permit: Permit, message: ToolMessage) -> None:
    is_text = isinstance(message.content, str)
    blocks = [message.content] if is_text else list(message.content)
    try:
        judged = _adapter.judge_blocks(permit, blocks, is_error=message.status == "error")
        message.content = _adapter.with_edit_notice(permit, judged[0] if is_text else judged)
    except Withheld as withheld:
        message.content, message.artifact, message.status = str(withheld), None, "error"
