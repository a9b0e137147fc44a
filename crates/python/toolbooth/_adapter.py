"""What the adapters for agent frameworks have in common."""

import contextlib
import hashlib
import threading
from collections.abc import Mapping
from typing import Any, Generic, TypeVar

from ._native import StoreError, encode
from ._session import Permit, Session
from ._verdict import Held, Withheld

T = TypeVar("T")

# Blocks of content that the engine cannot read.
MEDIA = ("image", "image_url", "audio", "input_audio", "video", "file")
MAX_PARKED = 4096


class Parked(Generic[T]):
    """Values that wait between two callbacks of one call. Those of abandoned runs are dropped in time."""

    def __init__(self) -> None:
        self._values: dict[tuple[bytes, str], T] = {}
        self._lock = threading.Lock()

    def put(self, session: Session, call_id: str, value: T) -> None:
        with self._lock:
            self._values[_owner(session), call_id] = value
            if len(self._values) > MAX_PARKED:
                del self._values[next(iter(self._values))]

    def take(self, session: Session, call_id: str) -> T | None:
        with self._lock:
            return self._values.pop((_owner(session), call_id), None)


def identify(tool: str, arguments: object, given_id: str) -> str:
    """An id that a resumed call keeps. The model's own will not do: some start at `call_0` in every turn."""
    return f"{given_id[:200]}:{hashlib.sha256(encode([tool, arguments])).hexdigest()[:16]}"


def authorize(
    session: Session, tool: str, arguments: Mapping[str, Any], call_id: str, *, user_approves: bool
) -> Permit:
    """Like `Session.authorize`. The user's yes counts only where the policy asks the user."""
    try:
        return session.authorize(tool, arguments, call_id=call_id)
    except Held as held:
        if not (user_approves and held.verdict.user_may_confirm):
            raise
        confirm(session, held, approves=True)
    return session.authorize(tool, arguments, call_id=call_id)


def confirm(session: Session, held: Held, *, approves: bool) -> None:
    """If a reviewer was quicker or the store is down, the call's next verdict says so."""
    with contextlib.suppress(StoreError):
        session.confirm(held.approval_id, approves)


def with_parameters(schema: Mapping[str, Any], added: Mapping[str, Any]) -> dict[str, Any]:
    """A tool's JSON Schema, with further required parameters."""
    required = dict.fromkeys([*schema.get("required", ()), *added])
    return {**schema, "properties": {**schema.get("properties", {}), **added}, "required": list(required)}


def judge_blocks(permit: Permit, blocks: list[Any], *, is_error: bool) -> list[Any]:
    """Judges a result that is a list of content blocks. Raises Withheld."""
    if permit.verdict.minimization_applied:
        # A picture of a record would get around cutting it to the fields asked for.
        blocks = [block for block in blocks if not _is_media(block)]
    parts = [block["text"] if _is_text(block) else block for block in blocks if not _is_media(block)]
    passed = permit.finish(parts[0] if parts else None, attachments=parts[1:], is_error=is_error)
    if not passed.verdict:
        raise Withheld(passed.verdict)
    judged = iter([passed.content, *passed.attachments])

    def put_back(block: Any) -> Any:
        return {"type": "text", "text": next(judged)} if _is_text(block) else next(judged)

    return [block if _is_media(block) else put_back(block) for block in blocks]


def with_edit_notice(permit: Permit, content: Any) -> Any:
    """Tells the agent if a reviewer changed its arguments, so that it does not report the wrong ones."""
    if not permit.verdict.is_edited:
        return content
    if isinstance(content, list) and any(_is_text(block) or _is_media(block) for block in content):
        return [{"type": "text", "text": permit.verdict.message}, *content]
    return f"{permit.verdict.message}\n\n{content if isinstance(content, str) else encode(content).decode()}"


def _is_text(block: Any) -> bool:
    return isinstance(block, dict) and block.get("type") == "text" and isinstance(block.get("text"), str)


def _is_media(block: Any) -> bool:
    """A record that merely has such a `type` is not media, and must be judged."""
    if not isinstance(block, dict) or block.get("type") not in MEDIA:
        return False
    sources = {"url", "base64", "data", "source", "file", "file_id", "file_data", "file_url", *MEDIA}
    framing = {"type", "id", "mime_type", "source_type", "detail", "filename", "cache_control"}
    return bool(block.keys() & sources) and block.keys() <= sources | framing


def _owner(session: Session) -> bytes:
    return encode([session._common.get("principal"), session._common.get("session")])
