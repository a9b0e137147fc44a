"""The methods of the native `Engine`, over the HTTP API of `toolbooth serve`."""

import copy
import functools
import os
import uuid
from collections.abc import Mapping
from datetime import timedelta
from pathlib import Path
from typing import Any, get_args
from urllib.parse import quote, urlsplit

from ._native import Client, StoreError, encode
from ._values import decode
from ._verdict import Decision

MESSAGES = {
    "invalid_event": "This could not be read, so it was not passed on.",
    "guard_unavailable": "The guard is unavailable, so nothing was run. Try again shortly.",
}


class Remote:
    def __init__(self, url: str, key: str, timeout: float, ca_file: str | os.PathLike[str] | None) -> None:
        parts = urlsplit(url)
        if parts.scheme not in ("http", "https") or not parts.hostname or parts.username:
            raise ValueError("the server's address must be http://HOST or https://HOST, with no user name")
        if not key.strip():
            raise ValueError("the key is empty; make one with `toolbooth keys create`")
        self._url, self._timeout = url.rstrip("/"), timeout
        authorities = None if ca_file is None else Path(ca_file).read_bytes()
        is_local = parts.hostname in ("localhost", "127.0.0.1", "::1")
        self._new_client = functools.partial(Client, key, authorities, is_local)
        self._client = self._new_client()

    def afresh(self) -> "Remote":
        fresh = copy.copy(self)
        fresh._client = self._new_client()
        return fresh

    def check(self, event: object) -> tuple[Decision, bytes]:
        try:
            sent = event if isinstance(event, bytes) else encode(event)
        except TypeError as cause:
            return _denial(event, "invalid_event", cause)
        try:
            text, verdict = self._request("/v1/check", sent)
        except StoreError as cause:
            return _denial(event, "guard_unavailable", cause)
        if verdict.get("decision") not in get_args(Decision):
            return _denial(event, "guard_unavailable", "the server's answer is not a verdict")
        return verdict["decision"], text

    def parameters(self, tools: list[str]) -> bytes:
        return encode(self._request("/v1/parameters", encode({"tools": tools}))[1]["parameters"])

    def tickets(self) -> bytes:
        tickets: list[Any] = []
        after = "0"
        while after:
            page = self._request(f"/v1/approvals?limit=1000&after={quote(after)}")[1]
            tickets += page["approvals"]
            after = page["next"]
        return encode(tickets)

    def ticket(self, id: str, wait: float) -> bytes:
        return self._request(f"{_ticket(id)}?wait={wait:.3f}", patience=wait)[0]

    def review(
        self, id: str, approves: bool, reviewer: str, arguments: bytes | None, note: str | None
    ) -> bytes:
        answer = {"note": note} | ({} if arguments is None else {"arguments": decode(arguments)})
        return self._request(f"{_ticket(id)}/{'approve' if approves else 'deny'}", encode(answer))[0]

    def confirm(self, id: str, approves: bool, user: bytes) -> bytes:
        answer = {"approves": approves, "principal": decode(user)}
        return self._request(f"{_ticket(id)}/confirm", encode(answer))[0]

    def _request(
        self, path: str, body: bytes | None = None, patience: float = 0
    ) -> tuple[bytes, dict[str, Any]]:
        try:
            status, text = self._client.request(
                self._url + path, body, timedelta(seconds=self._timeout + patience)
            )
        except StoreError as cause:
            raise StoreError(f"{self._url} did not answer: {cause}") from None
        try:
            answer = decode(text)
        except ValueError:
            answer = None
        match status, answer:
            case 200, dict():
                return text, answer
            case _, {"error": {"message": message}}:
                raise StoreError(f"{self._url} answered {status}: {message}")
        raise StoreError(f"{self._url} answered {status}, and not as toolbooth does")


def _ticket(id: str) -> str:
    return f"/v1/approvals/{quote(id, safe='')}"


def _denial(event: object, code: str, cause: object) -> tuple[Decision, bytes]:
    """The verdict on an event that no engine has seen."""
    verdict = {
        "id": str(uuid.uuid4()),
        "decision": "denied",
        "reason_code": code,
        "reason": str(cause),
        "message": MESSAGES[code],
        "policy_rule_cited": None,
        "risk_factors": [code],
        "confirmation_prompt": None,
        "policy_version": "",
        "policy_digest": "",
    }
    match event.get("type") if isinstance(event, Mapping) else None:
        case "result":
            verdict["content"] = MESSAGES[code]
        case "reply":
            verdict["text"] = MESSAGES[code]
    return "denied", encode(verdict)
