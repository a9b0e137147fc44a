"""toolbooth for the OpenAI Agents SDK.

    agent = GuardedAgent(name="support", tools=[refund], booth=booth)

A held call becomes one of the run's `interruptions`, to be answered by `state.approve` or `state.reject`.
"""

import asyncio
import copy
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from typing import Any

from agents import (
    Agent,
    FunctionTool,
    GuardrailFunctionOutput,
    InputGuardrail,
    OutputGuardrail,
    RunContextWrapper,
    Tool,
    ToolApprovalItem,
    TResponseInputItem,
    UserError,
)
from agents.agent_tool_state import get_agent_tool_state_scope, peek_agent_tool_run_result
from agents.items import ItemHelpers
from agents.run_context import TContext
from agents.tool import (
    maybe_invoke_function_tool_failure_error_function,
    set_function_tool_failure_error_function,
)
from agents.tool_context import ToolContext
from agents.util._approvals import evaluate_function_tool_approval, parse_function_tool_arguments

from . import _adapter
from ._booth import Booth
from ._guard import judge_error
from ._native import encode
from ._session import Permit, Session, required_session
from ._values import plain
from ._verdict import Denied, Held, Refused, Verdict, Withheld

__all__ = ["GuardedAgent"]

GUARDRAIL = "toolbooth"

# The SDK asks whether a call needs approval in one callback, and runs it in another.
_ruled = _adapter.Parked[Permit | Denied]()
_held = _adapter.Parked[Verdict]()


@dataclass
class GuardedAgent(Agent[TContext]):
    """An agent whose input, function and MCP tools, results and final output are all judged.

    The session is what `session` returns for the run's context, else the one that a `with` has opened.
    """

    booth: Booth = field(kw_only=True)
    session: Callable[[RunContextWrapper[TContext]], Session] | None = field(default=None, kw_only=True)
    unguarded: Collection[str] = field(default=(), kw_only=True)
    """The names of hosted, shell or computer tools that may run unseen. Any other such tool is an error."""

    def __post_init__(self) -> None:
        super().__post_init__()  # type: ignore[no-untyped-call]
        # A clone arrives with the guardrails of its original.
        self.input_guardrails = [
            InputGuardrail(self._judge_input, GUARDRAIL, run_in_parallel=False),
            *(each for each in self.input_guardrails if each.name != GUARDRAIL),
        ]
        self.output_guardrails = [
            OutputGuardrail(self._judge_output, GUARDRAIL),
            *(each for each in self.output_guardrails if each.name != GUARDRAIL),
        ]

    async def get_all_tools(self, run_context: RunContextWrapper[TContext]) -> list[Tool]:
        tools = await super().get_all_tools(run_context)
        for tool in tools:
            if not isinstance(tool, FunctionTool) and tool.name not in self.unguarded:
                raise UserError(
                    f"toolbooth can judge only function and MCP tools; to let `{tool.name}` run unseen, "
                    "name it in `unguarded`"
                )
        names = [tool.qualified_name for tool in tools if isinstance(tool, FunctionTool)]
        added = await asyncio.to_thread(self.booth.added_parameters, names)
        return [
            _Gate(tool, self._session).guarded(added[tool.qualified_name])
            if isinstance(tool, FunctionTool)
            else tool
            for tool in tools
        ]

    def verdict_on(self, interruption: ToolApprovalItem, session: Session | None = None) -> Verdict | None:
        """Why a call is held, and its `approval_id`. It is None if it was not this process that held it."""
        session = session or required_session(self.booth)
        verdict = _held.take(session, interruption.call_id or "")
        if verdict is not None:
            _held.put(session, interruption.call_id or "", verdict)
        return verdict

    def _session(self, context: RunContextWrapper[TContext]) -> Session:
        return self.session(context) if self.session else required_session(self.booth)

    async def _judge_input(
        self, context: RunContextWrapper[TContext], _: Agent[Any], given: str | list[TResponseInputItem]
    ) -> GuardrailFunctionOutput:
        text = given if isinstance(given, str) else _new_words(given)
        if not text:
            return GuardrailFunctionOutput(None, tripwire_triggered=False)
        verdict = await asyncio.to_thread(self._session(context).input, text)
        return GuardrailFunctionOutput(verdict, tripwire_triggered=not verdict)

    async def _judge_output(
        self, context: RunContextWrapper[TContext], _: Agent[Any], output: Any
    ) -> GuardrailFunctionOutput:
        text = output if isinstance(output, str) else encode(_as_data(output)).decode()
        passed = await asyncio.to_thread(self._session(context).reply, text)
        # A guardrail cannot change the output, so one that needs masks stops the run too.
        return GuardrailFunctionOutput(passed, tripwire_triggered=passed.content != text)


@dataclass
class _Gate:
    """The callbacks of one guarded tool."""

    tool: FunctionTool
    session: Callable[[RunContextWrapper[Any]], Session]

    def guarded(self, added: dict[str, Any]) -> FunctionTool:
        tool = copy.copy(self.tool)
        if added:
            tool.params_json_schema = _adapter.with_parameters(tool.params_json_schema, added)
            # Copying makes a schema strict again.
            tool = copy.copy(tool)
        tool.on_invoke_tool, tool.needs_approval = self.invoke, self.needs_approval
        return tool

    async def needs_approval(
        self, context: RunContextWrapper[Any], arguments: dict[str, Any], id: str
    ) -> bool:
        if self.tool.needs_approval is not False:
            own = {
                key: value for key, value in arguments.items() if key not in ("_justification", "_purpose")
            }
            asked = await evaluate_function_tool_approval(self.tool, context, encode(own).decode(), id)
            if asked.outcome != "invoke":
                return True
        session, name = self.session(context), self.tool.qualified_name
        call_id = _adapter.identify(name, arguments, id)
        ruling = _ruled.take(session, call_id)
        try:
            ruling = ruling or await asyncio.to_thread(session.authorize, name, arguments, call_id=call_id)
        except Denied as denied:
            ruling = denied
        except Held as held:
            _held.put(session, id, held.verdict)
            return True
        _ruled.put(session, call_id, ruling)
        return False

    async def invoke(self, context: ToolContext[Any], sent: str) -> Any:
        arguments = parse_function_tool_arguments(sent.strip() or "{}")
        if arguments is None:
            return "The arguments are not a JSON object. Correct them and try again."
        session, name = self.session(context), self.tool.qualified_name
        call_id = _adapter.identify(name, arguments, context.tool_call_id)
        approves = context.is_tool_approved(name, context.tool_call_id) is True
        try:
            permit = _ruled.take(session, call_id) or await asyncio.to_thread(
                _adapter.authorize, session, name, arguments, call_id, user_approves=approves
            )
        except Refused as refused:
            return str(refused)
        if isinstance(permit, Denied):
            return str(permit)

        output, has_failed = await self._run(context, permit)
        if _has_paused(context):
            _ruled.put(session, call_id, permit)
            return output
        try:
            return await asyncio.to_thread(_judge_output, permit, output, has_failed)
        except Withheld as withheld:
            return str(withheld)

    async def _run(self, context: ToolContext[Any], permit: Permit) -> tuple[Any, bool]:
        """The SDK turns a failure into ordinary output, which rules must not take for a success."""
        failures = []

        async def note_failure(context: RunContextWrapper[Any], error: Exception) -> Any:
            failures.append(error)
            return await maybe_invoke_function_tool_failure_error_function(
                function_tool=self.tool, context=context, error=error
            )

        tool = set_function_tool_failure_error_function(copy.copy(self.tool), note_failure)
        try:
            return await tool.on_invoke_tool(context, encode(permit.arguments).decode()), bool(failures)
        except Exception as error:
            if (stand_in := await asyncio.to_thread(judge_error, permit, error)) is None:
                raise
        raise stand_in


def _has_paused(context: ToolContext[Any]) -> bool:
    """Whether the tool is an agent with interruptions of its own, to go on under the same permit."""
    scope = get_agent_tool_state_scope(context)
    nested = context.tool_call and peek_agent_tool_run_result(context.tool_call, scope_id=scope)
    return bool(getattr(nested, "interruptions", None))


def _judge_output(permit: Permit, output: Any, has_failed: bool) -> Any:
    """Passes on the very data that was judged: the SDK would print an object, with its private fields."""
    data = _as_data(output)
    if ItemHelpers._convert_tool_output_as_structured(output) is not None:
        blocks = data if isinstance(data, list) else [data]
        return _adapter.with_edit_notice(permit, _adapter.judge_blocks(permit, blocks, is_error=has_failed))
    passed = permit.finish(data, is_error=has_failed)
    if not passed.verdict:
        raise Withheld(passed.verdict)
    return _adapter.with_edit_notice(permit, passed.content)


def _as_data(output: Any) -> Any:
    try:
        return plain(output)
    except TypeError:
        return str(output)


def _new_words(items: list[Any]) -> str:
    """What the user has written since the agent last spoke or acted."""
    texts: list[str] = []
    for item in reversed(items):
        if item.get("role") not in ("user", "system", "developer"):
            break
        if item["role"] == "user":
            content = item["content"]
            texts[:0] = [content] if isinstance(content, str) else [p["text"] for p in content if "text" in p]
    return "\n\n".join(texts)
