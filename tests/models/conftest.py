"""One server and one scripted model for each module, and a principal for each test."""

import pytest

pytest.register_assert_rewrite("desk", "sdk_agents")

from desk import POLICY, Desk  # noqa: E402
from scripted_model import Model  # noqa: E402
from sdk_agents import APIS  # noqa: E402


@pytest.fixture(scope="module")
def shared_model():
    model = Model()
    yield model
    model.close()


@pytest.fixture
def model(shared_model):
    shared_model.script.clear()
    shared_model.requests.clear()
    return shared_model


@pytest.fixture(scope="module")
def proxy(serve_module, shared_model):
    keys = {"OPENAI_API_KEY": "provider-key", "ANTHROPIC_API_KEY": "provider-key"}
    server = serve_module(POLICY, *shared_model.flags(), env=keys)
    return server, server.key("shop", "backend")


@pytest.fixture(params=APIS, ids=lambda api: api.__name__.lower())
def api(request):
    return request.param


@pytest.fixture(params=[False, True], ids=["whole", "streamed"])
def streams(request):
    return request.param


@pytest.fixture
def desk(proxy, model, api, streams):
    """The test runs for each API, streamed and not. Parametrizing `api` or `streams` narrows that."""
    return Desk(*proxy, model, api, streams)
