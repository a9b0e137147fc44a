"""The decorator: a function's call and its result, as events."""

import asyncio
import functools
import inspect
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, ParamSpec, Protocol, TypeVar

from ._session import Permit, required_session
from ._values import like
from ._verdict import ToolError, Withheld

if TYPE_CHECKING:
    from ._booth import Booth

P = ParamSpec("P")
R = TypeVar("R")


class Decorator(Protocol):
    def __call__(self, function: Callable[P, R], /) -> Callable[P, R]: ...


def guarded(
    booth: "Booth", function: Callable[..., Any], name: str | None, said: dict[str, Any], ignored: set[str]
) -> Callable[..., Any]:
    tool = name or function.__name__
    if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
        raise TypeError(f"`{tool}` is a generator, and a result must be whole to be judged")
    parameters = _Parameters(inspect.signature(function), ignored)

    def start(args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Permit, inspect.BoundArguments]:
        told = {key: kwargs.pop(key, standing) for key, standing in said.items() if key not in parameters}
        bound = parameters.bind(args, kwargs)
        sent = parameters.read(bound)
        permit = required_session(booth).authorize(tool, {**sent, **told})
        if permit.verdict.arguments is not None:
            kept = {key: sent[key] for key in said if key in sent}
            parameters.write(bound, like(sent, permit.arguments) | kept)
        return permit, bound

    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        permit, bound = start(args, kwargs)
        try:
            result = function(*bound.args, **bound.kwargs)
        except Exception as error:
            if (stand_in := judge_error(permit, error)) is None:
                raise
        else:
            return _judge_result(permit, result)
        # Raised out here, it does not carry the original as its context.
        raise stand_in

    @functools.wraps(function)
    async def acall(*args: Any, **kwargs: Any) -> Any:
        permit, bound = await asyncio.to_thread(start, args, kwargs)
        try:
            result = await function(*bound.args, **bound.kwargs)
        except Exception as error:
            if (stand_in := await asyncio.to_thread(judge_error, permit, error)) is None:
                raise
        else:
            return await asyncio.to_thread(_judge_result, permit, result)
        raise stand_in

    return acall if inspect.iscoroutinefunction(function) else call


class _Parameters:
    """Turns a function's arguments into one object, and back."""

    def __init__(self, signature: inspect.Signature, ignored: set[str]) -> None:
        every = signature.parameters
        if unknown := ignored - every.keys():
            raise TypeError(f"`ignore` names `{min(unknown)}`, which is not a parameter")
        ignored = ignored | ({"self", "cls"} & set(list(every)[:1]))
        self._signature = signature
        judged = [each for each in every.values() if each.name not in ignored]
        self._named = {each.name: each for each in judged if each.kind is not each.VAR_KEYWORD}
        self._rest = next((each.name for each in judged if each.kind is each.VAR_KEYWORD), None)

    def __contains__(self, name: str) -> bool:
        return name in self._named

    def bind(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> inspect.BoundArguments:
        bound = self._signature.bind(*args, **kwargs)
        bound.apply_defaults()
        return bound

    def read(self, bound: inspect.BoundArguments) -> dict[str, Any]:
        """Defaults are judged too, since the tool gets them. A default of None counts as absent."""
        named = {
            name: bound.arguments[name]
            for name, each in self._named.items()
            if not (bound.arguments[name] is None and each.default is None)
        }
        rest = bound.arguments[self._rest] if self._rest else {}
        if twice := rest.keys() & self._named.keys():
            raise TypeError(f"got two values for `{min(twice)}`")
        return named | rest

    def write(self, bound: inspect.BoundArguments, arguments: dict[str, Any]) -> None:
        rest = {name: value for name, value in arguments.items() if name not in self._named}
        for name, each in self._named.items():
            # Any other default was not among the arguments that were approved.
            if name not in arguments and each.default is not None:
                raise TypeError(f"the approved arguments lack `{name}`")
            bound.arguments[name] = arguments.get(name)
        if self._rest:
            bound.arguments[self._rest] = rest
        elif rest:
            raise TypeError(f"the approved arguments have `{min(rest)}`, which is not a parameter")


def _judge_result(permit: Permit, result: Any) -> Any:
    passed = permit.finish(result)
    if not passed.verdict:
        raise Withheld(passed.verdict)
    return passed.content


def judge_error(permit: Permit, error: Exception) -> Exception | None:
    """What to raise in place of `error`, if its text may not pass as it is: agents are often shown it."""
    text = f"{type(error).__name__}: {error}"
    passed = permit.finish(text, is_error=True)
    if not passed.verdict:
        return Withheld(passed.verdict)
    return None if passed.content == text else ToolError(passed.content)
