"""Verdicts, and the exceptions that carry them."""

from typing import Any, Generic, Literal, TypeVar

from ._native import Error
from ._values import decode

Decision = Literal["approved", "denied", "requires_confirmation"]
T = TypeVar("T")


class _Member(Generic[T]):
    """An attribute that is read from the verdict's JSON."""

    def __init__(self, absent: Any = None) -> None:
        self._absent = absent

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, verdict: "Verdict | None", owner: type) -> T:
        member: Any = self if verdict is None else verdict.to_dict().get(self._name, self._absent)
        return member


class Verdict:
    """The answer to an event. It is true only if the event is approved.

    Its attributes are the keys of a verdict on any other front. One that does not apply is None or empty.
    """

    __slots__ = ("_members", "_text", "decision")

    id = _Member[str]()
    reason_code = _Member[str]()
    reason = _Member[str]()
    """Why, for the operator. It may quote rules and arguments."""
    message = _Member[str]()
    """Safe to show to the agent or the end user."""
    policy_rule_cited = _Member[str | None]()
    risk_factors = _Member[list[str]]()
    confirmation_prompt = _Member[str | None]()
    policy_version = _Member[str]()
    policy_digest = _Member[str]()
    approval_id = _Member[str | None]()
    user_may_confirm = _Member[bool](False)
    arguments = _Member[dict[str, Any] | None]()
    """What to give the tool in place of what was sent. It must not reach the agent."""
    is_edited = _Member[bool](False)
    content = _Member[Any]()
    attachments = _Member[list[Any] | None]()
    text = _Member[str | None]()
    data_sensitivity = _Member[str | None]()
    minimization_applied = _Member[bool](False)
    injection_detected = _Member[bool](False)
    confidence = _Member[float | None]()
    injections = _Member[list[dict[str, Any]] | None]()
    flows = _Member[list[dict[str, Any]] | None]()
    rule_audit = _Member[dict[str, Any] | None]()
    selection = _Member[dict[str, Any] | None]()

    def __init__(self, decision: Decision, text: bytes) -> None:
        self.decision = decision
        self._text = text

    def __bool__(self) -> bool:
        return self.decision == "approved"

    def __repr__(self) -> str:
        return f"<Verdict {self.decision} ({self.reason_code}) {self.id}>"

    def to_dict(self) -> dict[str, Any]:
        """The verdict as `toolbooth check --json` prints it."""
        # Most callers read only the decision, so the rest is parsed on demand.
        if not hasattr(self, "_members"):
            self._members: dict[str, Any] = decode(self._text)
        return self._members


class Refused(Error):
    """Something did not pass. The exception's text is safe to show to the agent."""

    def __init__(self, verdict: Verdict) -> None:
        super().__init__(verdict)
        self.verdict = verdict
        if verdict.reason_code == "invalid_event":
            # It is the programmer's to fix. A note shows in a traceback, and not in the text.
            self.add_note(verdict.reason)

    def __str__(self) -> str:
        verdict = self.verdict
        return f"toolbooth: {verdict.decision} ({verdict.reason_code}). {verdict.message}"


class Denied(Refused):
    """The call may not run."""


class Held(Refused):
    """The call waits for a person. Once they approve, the same call runs once."""

    @property
    def approval_id(self) -> str:
        """Its ticket in the review queue."""
        return self.verdict.approval_id or ""


class Withheld(Refused):
    """The tool ran, but what it returned or raised may not reach the agent."""


class ToolError(Error):
    """Stands in for a tool's own exception, whose text had to be masked or cut."""
