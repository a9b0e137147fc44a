"""One conversation, and leave to run one call in it."""

import uuid
from collections.abc import Mapping, Sequence
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, NamedTuple, Self

from ._native import Error, encode
from ._values import decode
from ._verdict import Denied, Held, Verdict

if TYPE_CHECKING:
    from ._booth import Booth

_open: ContextVar[tuple["Session", ...]] = ContextVar("toolbooth_sessions", default=())


class Passed(NamedTuple):
    """A result or reply after the gates."""

    content: Any
    """What may be shown: as it was, masked and cut, or else the verdict's message."""
    verdict: Verdict
    attachments: Sequence[Any] = ()


class Session:
    """One conversation of one principal. Its state is in the store, so handles are cheap and disposable.

    Inside `with session:`, guarded tools and adapters of the same booth use it.
    """

    def __init__(self, booth: "Booth", common: dict[str, Any]) -> None:
        self.booth = booth
        self._common = common

    def __enter__(self) -> Self:
        _open.set((*_open.get(), self))
        return self

    def __exit__(self, *_: object) -> None:
        _open.set(_open.get()[:-1])

    def check(self, event: Mapping[str, Any]) -> Verdict:
        """Judges an event, with this session's name, principal and context added to it."""
        return self.booth.check({**self._common, **event})

    def input(self, text: str) -> Verdict:
        """Judges the user's words. Unless the verdict is true, answer with its `message`."""
        return self.check({"type": "input", "text": text})

    def reply(self, text: str) -> Passed:
        """Judges the agent's words. Show the user the `content` that comes back."""
        verdict = self.check({"type": "reply", "text": text})
        return Passed(verdict.to_dict().get("text", text) if verdict else verdict.message, verdict)

    def authorize(
        self,
        tool: str,
        arguments: Mapping[str, Any],
        *,
        call_id: str | None = None,
        justification: str | Mapping[str, Any] | None = None,
        purpose: str | None = None,
        data_sensitivity: str | None = None,
    ) -> "Permit":
        """Judges a call that is to be run here, and raises Denied or Held unless it may.

        A justification or purpose may also come as the argument `_justification` or `_purpose`, which the
        tool does not get.
        """
        arguments = dict(arguments)
        said = {
            "justification": arguments.pop("_justification", None) or justification,
            "purpose": arguments.pop("_purpose", None) or purpose,
            "data_sensitivity": data_sensitivity,
        }
        identity = {"tool": tool, "call_id": call_id or str(uuid.uuid4())}
        verdict = self.check({**said, **identity, "type": "call", "arguments": arguments})
        if not verdict:
            raise Denied(verdict) if verdict.decision == "denied" else Held(verdict)
        return Permit(self, identity, arguments, verdict)

    def confirm(self, approval_id: str, approves: bool = True) -> str:
        """Records this user's own answer to a call that only `by: user` rules hold, and returns its status.

        Raises StoreError for a call that needs a reviewer.
        """
        user = encode(self._common.get("principal"))
        return decode(self.booth._backend.confirm(approval_id, approves, user))["status"]


class Permit:
    """Leave to run a call once. Until it is finished, the log lists the call's outcome as unknown."""

    def __init__(
        self, session: Session, identity: dict[str, str], sent: dict[str, Any], verdict: Verdict
    ) -> None:
        self.verdict = verdict
        self.arguments = sent if verdict.arguments is None else verdict.arguments
        """What to run the tool with. They may hold values that the agent must not see."""
        self._session, self._identity = session, [identity]

    def finish(self, content: Any, *, is_error: bool = False, attachments: Sequence[Any] = ()) -> Passed:
        """Judges what the tool returned, or the text of its error."""
        try:
            identity = self._identity.pop()
        except IndexError:
            raise Error("this permit has been used") from None
        result = {"content": content, "attachments": list(attachments), "is_error": is_error}
        verdict = self._session.check({"type": "result", **identity, **result})
        if not verdict:
            return Passed(verdict.message, verdict)
        changed = verdict.to_dict()
        return Passed(changed.get("content", content), verdict, changed.get("attachments", attachments))


def open_session(booth: "Booth") -> Session | None:
    """The innermost session of this booth that a `with` has opened."""
    return next((session for session in reversed(_open.get()) if session.booth is booth), None)


def required_session(booth: "Booth") -> Session:
    """There is no default, which would mix one user's data and approvals with another's."""
    session = open_session(booth)
    if session is None:
        raise Error(
            "no session is open; call this inside `with booth.session(…):`, "
            "and open the session again in each new thread"
        )
    return session
