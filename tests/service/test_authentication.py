"""Keys from their making to their end, and tokens of an identity provider."""

import json
import subprocess
import time

import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from served import eventually
from shop import POLICY, READ, Peer, check

RSA, CURVE = rsa.generate_private_key(65537, 2048), ec.generate_private_key(ec.SECP256R1())


@pytest.fixture(scope="module")
def provider():
    def answer(request):
        about = {"issuer": peer.url, "jwks_uri": f"{peer.url}/keys"}
        return 200, json.dumps({"keys": peer.keys} if request.path == "/keys" else about).encode()

    with Peer(answer) as peer:
        peer.keys = [{"kty": "unknown"}, public(RSA, "RS256", "one"), public(CURVE, "ES256", "two")]
        yield peer


@pytest.fixture(scope="module")
def server(serve_module, provider):
    return serve_module(
        POLICY, "--oidc-issuer", provider.url, "--oidc-audience", "booth", "--oidc-attribute", "org.team"
    )


def public(key, algorithm, id):
    return jwt.get_algorithm_by_name(algorithm).to_jwk(key.public_key(), as_dict=True) | {"kid": id}


def token(provider, key=RSA, algorithm="RS256", kid="one", **changes):
    claims = {"iss": provider.url, "aud": "booth", "exp": int(time.time()) + 3600, "sub": "ana"}
    claims |= {
        "scope": "openid toolbooth:agent",
        "role": ["staff", "support"],
        "org": {"team": "blue"},
    } | changes
    claims = {name: value for name, value in claims.items() if value is not None}
    return jwt.encode(claims, key, algorithm, headers={"kid": kid})


def status(client):
    return client.post("/v1/check", json=READ).status_code


def test_a_key_is_shown_once_and_kept_nowhere(server):
    key = server.key("shown-once", "backend")
    assert status(server.client(key)) == 200
    assert server.client().post("/v1/check", json=READ, headers={"x-api-key": key}).status_code == 200
    seen = json.dumps([server.run("keys", "list"), server.run("audit", "export"), server.log()])
    assert "shown-once" in seen and "key_created" in seen and key[-48:] not in seen
    assert not [file for file in server.store.parent.iterdir() if key[-48:].encode() in file.read_bytes()]
    for wrong in (key[:-1] + "x", key[:-1], "tbk_" + "0" * 12 + key[16:], "x"):
        response = server.client(wrong).post("/v1/check", json=READ)
        assert response.status_code == 401 and response.headers["www-authenticate"].startswith("Bearer")


def test_a_revocation_by_another_process_reaches_every_node(server, serve):
    keys, other = [server.key("leaver", "backend") for _ in range(2)], serve(POLICY, store=server.store)
    clients = [node.client(key) for node in (server, other) for key in keys]
    assert list(map(status, clients)) == [200] * 4
    assert len(server.run("keys", "revoke", "leaver")) == 2
    eventually(lambda: list(map(status, clients)) == [401] * 4)


def test_an_admin_makes_and_revokes_keys_on_the_record(server):
    admin = server.as_("admin", name="root")
    made = admin.post("/v1/keys", json={"name": "bot", "scope": "agent", "role": "support"}).json()
    client = server.client(made["key"])
    assert check(client)["decision"] == "approved"
    admin.post(f"/v1/keys/{made['id']}/revoke").raise_for_status()
    assert status(client) == 401
    assert [
        key["revoked_at"] is None for key in admin.get("/v1/keys").json()["keys"] if key["name"] == "bot"
    ] == [False]
    assert admin.get("/v1/audit", params={"action": "key_revoked"}).json()["records"][0]["reviewer"] == "root"
    for wrong in [{"name": " "}, {"scope": "root"}, {"attributes": {"role": "officer"}}, {"expires": "-1h"}]:
        assert admin.post("/v1/keys", json={"name": "a", "scope": "agent"} | wrong).status_code == 400


def test_a_reviewers_role_that_the_policy_lacks_is_pointed_out(server):
    command = server.command("keys", "create", "typo", "--scope", "reviewer", "--role", "oficer")
    assert "officer" in subprocess.run(command, capture_output=True, text=True, check=True).stderr


def test_a_key_expires(server):
    client = server.as_("backend", "--expires", "1ms")
    assert "expired" in client.post("/v1/check", json=READ).text


@pytest.mark.parametrize("signer", [(RSA, "RS256", "one"), (CURVE, "ES256", "two")], ids=["rsa", "curve"])
def test_a_tokens_claims_give_the_principal_and_scope(server, provider, signer):
    client = server.client(token(provider, *signer))
    principal = server.run("audit", "show", check(client)["id"])[0]["event"]["principal"]
    assert principal == {"id": "ana", "role": "support", "team": "blue", "self_reported": True}
    assert client.post("/v1/check", json=READ | {"principal": {"id": "bob"}}).status_code == 403
    assert client.get("/v1/keys").status_code == 403
    assert server.client(token(provider, *signer, scope="toolbooth:admin")).get("/v1/keys").status_code == 200


@pytest.mark.parametrize(
    "fault",
    [
        {"exp": 1},
        {"exp": None},
        {"nbf": 2**33},
        {"aud": "another"},
        {"aud": None},
        {"iss": "https://another.example"},
        {"iss": None},
        {"sub": None},
        {"key": ec.generate_private_key(ec.SECP256R1()), "algorithm": "ES256", "kid": "two"},
        {"key": "a" * 32, "algorithm": "HS256"},
        {"key": None, "algorithm": "none"},
    ],
    ids=lambda fault: "-".join(fault),
)
def test_a_faulty_token_is_refused(server, provider, fault):
    assert status(server.client(token(provider, **fault))) == 401


def test_a_token_gets_no_scope_by_default(server, provider):
    assert status(server.client(token(provider, scope="openid admin"))) == 403


def test_a_new_signing_key_is_fetched(server, provider):
    assert status(server.client(token(provider))) == 200
    provider.keys.append(public(CURVE, "ES256", "three"))
    client = server.client(token(provider, CURVE, "ES256", "three"))
    eventually(lambda: status(client) == 200)


def test_groups_give_scopes(serve, provider):
    flags = ["--oidc-scope-claim", "realm.groups", "--oidc-scope", "Audit team=auditor"]
    server = serve(POLICY, "--oidc-issuer", provider.url, "--oidc-audience", "booth", *flags)
    assert (
        server.client(token(provider, realm={"groups": ["Audit team"]})).get("/v1/audit").status_code == 200
    )
    assert status(server.client(token(provider))) == 403
    challenge = server.client().get("/v1/audit").headers["www-authenticate"]
    assert server.client().get(challenge.split('"')[1]).json()["authorization_servers"] == [provider.url]


def test_an_mcp_client_learns_which_scope_to_ask_for(server):
    about = server.client().get("/.well-known/oauth-protected-resource").json()
    assert about["scopes_supported"] == ["toolbooth:agent"]


def test_an_address_that_is_not_verified_names_nobody(serve, provider):
    flags = ["--oidc-issuer", provider.url, "--oidc-audience", "booth", "--oidc-name-claim", "email"]
    server = serve(POLICY, *flags)
    tokens = [token(provider, email="a@b.example", email_verified=flag) for flag in (True, False, "false")]
    assert [status(server.client(each)) for each in tokens] == [200, 401, 401]


def test_with_a_provider_only_the_first_start_prints_a_link(serve, provider):
    first = serve(POLICY)
    eventually(lambda: "link=" in first.output())
    again = serve(POLICY, "--oidc-issuer", provider.url, "--oidc-audience", "booth", store=first.store)
    eventually(lambda: again.output().count("\n") > 1)
    assert "link=" not in again.output()


def test_a_provider_that_is_down_lets_nobody_in(serve):
    with Peer(lambda request: 500) as down:
        server = serve(POLICY, "--oidc-issuer", down.url, "--oidc-audience", "booth")
        assert status(server.client(token(down))) == 503
        assert status(server.as_("backend")) == 200


def test_a_token_signs_in_to_the_console(server, provider):
    for scope, page in [("reviewer", 200), ("agent", 303)]:
        browser = server.client()
        browser.post("/console/sign-in", data={"key": token(provider, scope=f"toolbooth:{scope}")})
        assert browser.get("/console").status_code == page


def test_a_refusal_that_may_leave_the_body_unread_says_that_the_connection_ends(server):
    assert server.client().post("/v1/check", json=READ).headers["connection"] == "close"
    assert "connection" not in server.as_("backend").post("/v1/check", json=READ).headers
