"""Schemathesis sends what the OpenAPI description allows, and what it does not."""

import subprocess
import sys

import pytest
from shop import ANA, POLICY, check, refund

CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
OPERATIONS = {"backend": "^/(v1/check|access|v1/terms)", "admin": "^/(?!v1/check|access|v1/terms)"}


@pytest.mark.parametrize("scope", OPERATIONS)
def test_no_request_is_a_server_error(serve, scope, tmp_path):
    server = serve(POLICY)
    check(server.as_("backend"), refund(), principal=ANA)
    # Its own key must not be among those that it can list, and revoke.
    command = [sys.executable, "-m", "schemathesis.cli", "run", f"{server.url}/openapi.json"]
    command += ["--header", f"Authorization: Bearer {server.key('tester', scope)}", "--checks", CHECKS]
    command += ["--include-path-regex", OPERATIONS[scope], "--exclude-path", "/v1/approvals/{id}"]
    command += ["--phases", "examples,coverage,fuzzing", "--max-examples", "15", "--seed", "1"]
    command += ["--suppress-health-check", "all", "--request-timeout", "120", "--no-color"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, env=server.env)
    assert done.returncode == 0, done.stdout + done.stderr
    assert server.client().get("/ready").status_code == 200
