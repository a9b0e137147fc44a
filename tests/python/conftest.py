"""Booths over shop.policy.yaml. A test that takes `shop` runs both in this process and against a server."""

import json
import subprocess
from dataclasses import dataclass, field
from pathlib import Path

import pytest
from served import TOOLBOOTH
from toolbooth import Booth

POLICY = Path(__file__).with_name("shop.policy.yaml")


@dataclass
class Shop:
    booth: Booth
    reviewer: Booth
    store: Path
    name: str
    policy: Path = POLICY
    ran: list = field(default_factory=list)

    def session(self, role="support", **options):
        return self.booth.session(self.name, principal={"id": "ana", "role": role}, **options)

    def command(self, *words):
        line = [TOOLBOOTH, *words, "--store", self.store, "--json"]
        output = subprocess.run(line, capture_output=True, text=True, check=True).stdout
        return [json.loads(row) for row in output.splitlines()]


@pytest.fixture
def local(tmp_path):
    booth = Booth(POLICY, tmp_path / "log.db")
    return Shop(booth, booth, tmp_path / "log.db", "chat")


@pytest.fixture(scope="module")
def shop_server(serve_module):
    server = serve_module(POLICY)
    return server, server.key("app", "backend"), server.key("lead", "reviewer")


@pytest.fixture
def remote(shop_server, request):
    server, backend, reviewer = shop_server
    return Shop(
        Booth.remote(server.url, backend), Booth.remote(server.url, reviewer), server.store, request.node.name
    )


@pytest.fixture(params=["local", "remote"])
def shop(request):
    return request.getfixturevalue(request.param)
