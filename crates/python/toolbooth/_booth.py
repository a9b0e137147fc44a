"""The gate itself, in this process or at a server."""

import asyncio
import os
import time
import weakref
from collections.abc import Callable, Iterable, Mapping
from typing import Any, ParamSpec, Self, TypeVar, overload

from ._guard import Decorator, guarded
from ._native import Engine, encode
from ._remote import Remote
from ._session import Session
from ._values import decode
from ._verdict import Verdict

P = ParamSpec("P")
R = TypeVar("R")
Path = str | os.PathLike[str]

# A wait is made of short ones, between which Python can handle Ctrl-C.
WAIT_STEP = 1.0


class Booth:
    """Judges events by one policy and records them in one store. Threads and tasks may share it."""

    def __init__(
        self,
        policy: Path | Mapping[str, Any] | None = None,
        store: Path | None = None,
        *,
        keys: Path | None = None,
        shadow: Path | Mapping[str, Any] | None = None,
        dry_run: bool = False,
    ) -> None:
        """Loads `policy`, a file or its contents as a dict, and opens `store`, a path or a URL.

        The defaults and environment variables are the command's, so both see the same queue and log.
        A `shadow` policy decides nothing: the log says where it differs. A dry run keeps
        state in memory and stores nothing. Raises PolicyError or StoreError.
        """
        if policy is None:
            policy = os.environ.get("TOOLBOOTH_POLICY") or "toolbooth.yaml"
        if shadow is None:
            shadow = os.environ.get("TOOLBOOTH_SHADOW") or None
        store, keys = _pinned(store, "TOOLBOOTH_STORE"), _pinned(keys, "TOOLBOOTH_KEYS")
        self._start(
            Engine(_source(policy), None if shadow is None else _source(shadow), store, keys, dry_run)
        )

    @classmethod
    def remote(cls, url: str, key: str, *, timeout: float = 60, ca_file: Path | None = None) -> Self:
        """A booth at `toolbooth serve`. While that does not answer, every event is denied."""
        booth = cls.__new__(cls)
        booth._start(Remote(url, key, timeout, ca_file))
        return booth

    def check(self, event: Mapping[str, Any] | bytes) -> Verdict:
        """Judges an event, or its JSON text. Whatever goes wrong, the verdict is a denial that says so."""
        decision, text = self._backend.check(event)
        return Verdict(decision, text)

    async def acheck(self, event: Mapping[str, Any] | bytes) -> Verdict:
        """Like `check`, without blocking the event loop."""
        return await asyncio.to_thread(self.check, event)

    def session(
        self,
        name: str | None = None,
        *,
        principal: Mapping[str, Any] | str | None = None,
        risk_level: str | None = None,
        context: Mapping[str, Any] | None = None,
        trace_id: str | None = None,
    ) -> Session:
        """A handle on one conversation. `principal` is `{"id": …, "role": …}`, or only an id."""
        common = {
            "session": name,
            "principal": {"id": principal} if isinstance(principal, str) else principal,
            "risk_level": risk_level,
            "context": context,
            "trace_id": trace_id,
        }
        return Session(self, {key: value for key, value in common.items() if value is not None})

    @overload
    def guard(self, function: Callable[P, R], /) -> Callable[P, R]: ...

    @overload
    def guard(
        self,
        /,
        *,
        name: str | None = None,
        justification: str | None = None,
        purpose: str | None = None,
        ignore: Iterable[str] = (),
    ) -> Decorator: ...

    def guard(
        self,
        function: Callable[..., Any] | None = None,
        /,
        *,
        name: str | None = None,
        justification: str | None = None,
        purpose: str | None = None,
        ignore: Iterable[str] = (),
    ) -> Any:
        """Decorates a sync or async tool, so that each call and its result are judged in the open session.

        A call raises Denied or Held if it may not run, and Withheld if its result may not pass.
        `ignore` names parameters that do not come from the agent, such as a connection.
        """
        said = {"_justification": justification, "_purpose": purpose}

        def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
            return guarded(self, function, name, said, {ignore} if isinstance(ignore, str) else set(ignore))

        return decorate if function is None else decorate(function)

    def added_parameters(self, tools: Iterable[str]) -> dict[str, dict[str, Any]]:
        """For each tool, the schemas of `_justification` and `_purpose`, where the policy needs them."""
        return decode(self._backend.parameters(list(tools)))

    def tickets(self) -> list[dict[str, Any]]:
        """What waits for a person, oldest first."""
        return decode(self._backend.tickets())

    def wait(self, approval_id: str, timeout: float) -> str:
        """A ticket's status, as soon as it is not `pending`, or after `timeout` seconds."""
        deadline = time.monotonic() + timeout
        while True:
            left = max(deadline - time.monotonic(), 0)
            status = decode(self._backend.ticket(approval_id, min(left, WAIT_STEP)))["status"]
            if status != "pending" or left <= WAIT_STEP:
                return status

    def approve(
        self,
        approval_id: str,
        reviewer: str = "",
        *,
        arguments: Mapping[str, Any] | None = None,
        note: str | None = None,
    ) -> str:
        """Approves a ticket, and returns its status. At a server, the reviewer is whoever has the key."""
        edit = None if arguments is None else encode(arguments)
        return decode(self._backend.review(approval_id, True, reviewer, edit, note))["status"]

    def deny(self, approval_id: str, reviewer: str = "", *, note: str | None = None) -> str:
        """Refuses a ticket, and returns its status."""
        return decode(self._backend.review(approval_id, False, reviewer, None, note))["status"]

    def _start(self, backend: Engine | Remote) -> None:
        self._backend = backend
        _booths.add(self)


def _source(policy: Path | Mapping[str, Any]) -> Path | tuple[str]:
    return (encode(policy).decode(),) if isinstance(policy, Mapping) else policy


def _pinned(given: Path | None, variable: str) -> str | None:
    """A place that stays the same if the process changes its folder."""
    place = os.environ.get(variable) if given is None else os.fspath(given)
    if not place:
        return None
    return place if "://" in place else os.path.abspath(place)


_booths: weakref.WeakSet[Booth] = weakref.WeakSet()
# A child must not close what it has inherited, which its parent still uses.
_inherited: list[object] = []


def _let_go_of_connections() -> None:
    for booth in list(_booths):
        booth._backend = booth._backend.afresh()


def _start_child() -> None:
    _inherited.extend(booth._backend for booth in _booths)
    _let_go_of_connections()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_let_go_of_connections, after_in_child=_start_child)
