"""Fixtures for every test that needs the service."""

import pytest

pytest.register_assert_rewrite("served")

from served import Server  # noqa: E402


def starter(tmp_path_factory):
    servers = []

    def start(policy, *flags, **options):
        servers.append(Server(tmp_path_factory.mktemp("serve"), policy, *flags, **options))
        return servers[-1]

    yield start
    for server in servers:
        server.stop()
    assert not [server.log() for server in servers if "internal error" in server.log()]


@pytest.fixture
def serve(tmp_path_factory):
    """Starts servers: `serve(policy, *flags, env={...}, store=other.store)`."""
    yield from starter(tmp_path_factory)


@pytest.fixture(scope="module")
def serve_module(tmp_path_factory):
    """The same, for servers that last as long as the module."""
    yield from starter(tmp_path_factory)
