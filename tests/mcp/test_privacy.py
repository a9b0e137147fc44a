"""Purposes and masks, between the official client and a server written with the official SDK."""

import json
import sys

import pytest
from harness import HERE, LEGACY, MODERN, denied, json_lines, passed

POLICY = """
roles:
  support: { clearance: [pii] }
  intern: {}
tools:
  get_customer:
    effect: read
    access_level: pii
    subject: customer_id
    fields: { tier: public, name: pii, address: pii, email: pii }
    purposes: { shipping: [name, address], offers: [tier] }
  get_payment: { effect: read, trusted: true }
  send_receipt: { targets: [to], accepts_pii: [to] }
rules:
  - { id: all, action: allow, tools: ["*"] }
"""
EMAIL = "bo.lind@fastmail.com"
WHY = "The customer asked where the parcel will be delivered."

pytestmark = [pytest.mark.anyio, pytest.mark.parametrize("era", [LEGACY, MODERN])]


@pytest.fixture
def received(tmp_path):
    return tmp_path / "received.jsonl"


@pytest.fixture
def customers(booth, received, era):
    server = [sys.executable, HERE / "customer_server.py", received]
    return lambda role: booth.connect(POLICY, server, era, "--role", role)


async def test_a_call_names_its_purpose_and_gets_only_those_fields(customers, received, era):
    async with customers("support") as client:

        async def get(**terms):
            return await client.call_tool("get_customer", {"customer_id": "c1", **terms})

        assert client.protocol_version == era
        schema = {each.name: each.input_schema for each in (await client.list_tools()).tools}["get_customer"]
        assert set(schema["required"]) == {"customer_id", "_purpose", "_justification"}
        assert schema["properties"]["_purpose"]["enum"] == ["offers", "shipping"]

        assert denied(await get(_purpose="shipping")) == "insufficient_justification"
        assert denied(await get(_justification=WHY)) == "data_minimization"
        assert denied(await get(_purpose="marketing", _justification=WHY)) == "data_minimization"

        result = await get(_purpose="shipping", _justification=WHY)
        wanted = {"name": "Bo Lind", "address": "4 Elm Road, Leeds"}
        assert json.loads(passed(result)) == wanted
        assert result.structured_content == wanted
    assert json_lines(received.read_text()) == [{"customer_id": "c1"}]


async def test_masked_values_fit_the_schema_and_only_the_tool_gets_them_back(customers, received):
    async with customers("intern") as client:
        assert {each.name for each in (await client.list_tools()).tools} == {"get_payment", "send_receipt"}

        # The client raises if the structured copy breaks the tool's output schema.
        result = await client.call_tool("get_payment", {"order_id": "o1"})
        payment = result.structured_content
        assert json.loads(passed(result)) == payment
        assert payment["email"].endswith("@masked.invalid")
        assert isinstance(payment["card"], int) and payment["card"] != 4539578763621486
        assert payment["amount"] == 12.5

        sent = await client.call_tool("send_receipt", {"to": payment["email"]})
        assert passed(sent) == f"Sent to {payment['email']}"
        assert EMAIL not in sent.model_dump_json()
    assert json_lines(received.read_text()) == [{"to": EMAIL}]
