"""Schemathesis sends what the OpenAPI description allows, and what it does not.

For a long run: SCHEMATHESIS="--phases examples,coverage,fuzzing,stateful --max-examples 100" pytest -s …
"""

import os
import subprocess
import sys

import pytest
from shop import ANA, POLICY, check, refund

CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
DEPTH = os.environ.get("SCHEMATHESIS", "--phases examples,fuzzing --max-examples 10 --seed 1").split()
# Only a backend gets past the principals that are made up.
PATHS = {"backend": "^/(v1/check|access)", "admin": "^/(?!v1/check|access)"}


@pytest.mark.parametrize("scope", PATHS)
def test_no_request_is_a_server_error(serve, scope, tmp_path):
    server = serve(POLICY)
    check(server.as_("backend"), refund(), principal=ANA)
    command = [sys.executable, "-m", "schemathesis.cli", "run", f"{server.url}/openapi.json", *DEPTH]
    command += ["--header", f"Authorization: Bearer {server.key('tester', scope)}", "--checks", CHECKS]
    command += ["--include-path-regex", PATHS[scope], "--suppress-health-check", "all"]
    command += ["--request-timeout", "600", "--no-color"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, env=server.env)
    print(done.stdout, done.stderr)
    assert done.returncode == 0
    assert server.client().get("/ready").status_code == 200
