"""The official conformance suite: whatever a server passes by itself, it passes behind the proxy."""

import collections
import json
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import ALLOW_ALL, CONFORMING, HERE, LEGACY, MODERN, NODE, PACKAGES, PATIENCE, behind, listening

# The proxy answers with one JSON document where it can, so it has no stream to number or take up again.
ONLY_FOR_STREAMS = {
    "server-sse-disconnect-resume",
    "server-sse-priming-event",
    "server-sse-retry-field",
    "server-sse-streams-functional",
}


def run_suite(url, folder, *choice):
    """How often each check of each scenario had each status."""
    command = [NODE, PACKAGES / "conformance/dist/index.js", "server", "--url", url, "-o", folder, *choice]
    subprocess.run(command, capture_output=True, timeout=5 * PATIENCE)
    statuses = collections.defaultdict(collections.Counter)
    for file in folder.glob("*/checks.json"):
        # The folder is named server-SCENARIO-TIME.
        scenario = file.parent.name.removeprefix("server-").rsplit("-", 6)[0]
        for check in json.loads(file.read_text()):
            statuses[check["status"]][scenario, check["id"]] += 1
    return statuses


def shortfall(direct, proxied):
    """The checks that pass less often, or fail more often, behind the proxy."""
    lost = {check for check in direct["SUCCESS"] - proxied["SUCCESS"] if check[1] not in ONLY_FOR_STREAMS}
    return lost | set(proxied["FAILURE"] - direct["FAILURE"]) | set(proxied["WARNING"] - direct["WARNING"])


@pytest.fixture(scope="module")
def runs(serve_module, tmp_path_factory):
    """The suite's results by revision and route, and a way to run one scenario again."""

    def run(era, route, *choice):
        folder = tmp_path_factory.mktemp("conformance")
        choice = [*choice, "--spec-version", era, "--force"] if choice else ["--requirements", era]
        if route == "direct":
            return run_suite(upstream, folder, *choice)
        service, key = services[route]
        with listening([NODE, HERE / "bearer.js", f"{service.url}/mcp", key]) as url:
            return run_suite(url, folder, *choice)

    def start(*options):
        service = serve_module(ALLOW_ALL, *options)
        return service, service.key("suite", "agent")

    with listening([*CONFORMING, "http"]) as upstream, ThreadPoolExecutor(3) as pool:
        services = {
            "http": start("--mcp", f"fixture={upstream}"),
            "stdio": start(*behind("fixture", CONFORMING), "--mcp-max-sessions", "8"),
        }
        # Over stdio the older revision would start a Python for each of its 33 scenarios.
        cases = [
            (MODERN, "direct"),
            (MODERN, "http"),
            (MODERN, "stdio"),
            (LEGACY, "direct"),
            (LEGACY, "http"),
        ]
        yield dict(zip(cases, pool.map(lambda case: run(*case), cases), strict=True)), run


@pytest.mark.parametrize(("era", "route"), [(LEGACY, "http"), (MODERN, "http"), (MODERN, "stdio")])
def test_the_proxy_passes_whatever_the_server_passes(runs, era, route):
    results, run = runs
    direct, proxied = results[era, "direct"], results[era, route]
    assert direct["SUCCESS"].total() >= {LEGACY: 80, MODERN: 180}[era], direct["FAILURE"]
    print({status: (direct[status].total(), proxied[status].total()) for status in ["SUCCESS", "FAILURE"]})
    # Some checks allow half a second, which a busy machine can miss.
    missing = shortfall(direct, proxied)
    for _ in range(3):
        for scenario in {scenario for scenario, _ in missing}:
            still = shortfall(direct, run(era, route, "--scenario", scenario))
            missing = {check for check in missing if check[0] != scenario or check in still}
    assert missing == set()
