"""Every route of the OpenAPI description, for each scope and for no key at all."""

import itertools

import pytest
from shop import ANA, PLANTED, POLICY, READ, check, refund

SCOPES = ["agent", "backend", "reviewer", "auditor", "admin", "monitor"]
PUBLIC = [*SCOPES, None]
CHECKERS = ["agent", "backend", "admin"]
REVIEWERS = ["reviewer", "admin"]
AUDITORS = ["auditor", "admin"]
MONITORS = ["monitor", *AUDITORS]
TICKET_READERS = ["agent", "backend", "reviewer", *AUDITORS]
EVALUATION = {
    "subject": {"type": "identity", "id": "ana"},
    "action": {"name": "tools/call"},
    "resource": {"type": "tool", "id": "get_order"},
}
# Who may, and the body to send.
ROUTES = {
    "POST /v1/check": (CHECKERS, READ),
    "POST /v1/check/batch": (CHECKERS, {"events": [READ]}),
    "POST /v1/parameters": (CHECKERS, {"tools": ["get_order"]}),
    "POST /access/v1/evaluation": (CHECKERS, EVALUATION),
    "POST /access/v1/evaluations": (CHECKERS, {"evaluations": [EVALUATION]}),
    "GET /v1/approvals": (TICKET_READERS, None),
    "GET /v1/approvals/{id}": (TICKET_READERS, None),
    "POST /v1/approvals/{id}/approve": (REVIEWERS, {}),
    "POST /v1/approvals/{id}/deny": (REVIEWERS, {}),
    "POST /v1/approvals/{id}/confirm": (CHECKERS, {"approves": True}),
    "GET /v1/sessions": (REVIEWERS, None),
    "POST /v1/sessions/{id}/clear": (REVIEWERS, None),
    "GET /v1/audit": (AUDITORS, None),
    "GET /v1/audit/{id}": (AUDITORS, None),
    "GET /v1/audit/export": (AUDITORS, None),
    "GET /v1/audit/verify": (AUDITORS, None),
    "GET /v1/keys": (["admin"], None),
    "POST /v1/keys": (["admin"], {"name": "new", "scope": "monitor"}),
    "POST /v1/keys/{id}/revoke": (["admin"], None),
    "GET /v1/policy": (MONITORS, None),
    "GET /metrics": (MONITORS, None),
    "GET /health": (PUBLIC, None),
    "GET /ready": (PUBLIC, None),
    "GET /.well-known/authzen-configuration": (PUBLIC, None),
    "GET /.well-known/oauth-protected-resource": (PUBLIC, None),
}
numbers = itertools.count()


@pytest.fixture(scope="module")
def clients(serve_module):
    """Each key is ana's, so that only its scope differs."""
    server = serve_module(POLICY, "--oidc-issuer", "https://127.0.0.1:1", "--oidc-audience", "toolbooth")
    keyed = {scope: server.as_(scope, "--role", "support", name="ana") for scope in SCOPES}
    return keyed | {None: server.client()}


def id_for(path, clients):
    """The id of something new, on which the route succeeds."""
    backend, session = clients["backend"], f"chat-{next(numbers)}"
    bob = {"principal": ANA | {"id": "bob"}, "session": session}
    if path.endswith("/confirm"):
        return check(backend, {"tool": "tip"}, session=session)["approval_id"]
    if path.endswith(("/approve", "/deny")):
        return check(backend, refund(), **bob)["approval_id"]
    if path.startswith("/v1/approvals"):
        return check(backend, refund(), session=session)["approval_id"]
    if path.startswith("/v1/sessions"):
        check(backend, {"type": "input", "text": PLANTED}, **bob)
        return session
    if path.startswith("/v1/keys"):
        return clients["admin"].post("/v1/keys", json={"name": "old", "scope": "monitor"}).json()["id"]
    return check(backend)["id"]


def test_no_route_is_left_out(clients):
    paths = clients[None].get("/openapi.json").json()["paths"]
    assert {f"{method.upper()} {path}" for path in paths for method in paths[path]} == set(ROUTES)


@pytest.mark.parametrize("route", ROUTES)
def test_a_route_serves_only_its_scopes(route, clients):
    (method, path), (allowed, body) = route.split(), ROUTES[route]
    statuses = {}
    for scope, client in clients.items():
        url = path.format(id=id_for(path, clients)) if "{id}" in path else path
        response = client.request(method, url, json=body)
        statuses[scope] = response.status_code
        assert response.is_success or response.json()["error"]["code"] in ("unauthorized", "forbidden")
    assert statuses == {scope: 200 if scope in allowed else 403 if scope else 401 for scope in clients}
