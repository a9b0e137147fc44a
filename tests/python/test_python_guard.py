"""The decorator."""

import asyncio
import inspect
import re
from decimal import Decimal

import pydantic
import pytest
from toolbooth import Denied, Error, Held, ToolError, Withheld

CARD = "4111 1111 1111 1111"


@pytest.fixture(params=["sync", "async"])
def tool(request, shop):
    """Guards a function as it is or as a coroutine, and lets the test call either in the same way."""

    def guard(function, **options):
        if request.param == "sync":
            return shop.booth.guard(**options)(function)

        async def coroutine(*args, **kwargs):
            return function(*args, **kwargs)

        coroutine.__name__, coroutine.__signature__ = function.__name__, inspect.signature(function)
        guarded = shop.booth.guard(**options)(coroutine)
        assert inspect.iscoroutinefunction(guarded)
        return lambda *args, **kwargs: asyncio.run(guarded(*args, **kwargs))

    return guard


def test_only_an_approved_call_runs(shop, tool):
    @tool
    def refund(order, amount=500):
        shop.ran.append((order, amount))
        return object()

    @tool
    def wipe():
        shop.ran.append("wipe")

    with shop.session():
        with pytest.raises(Denied, match="Ask an administrator"):
            wipe()
        with pytest.raises(Held) as held:
            refund("A1")
        assert shop.ran == []
        shop.reviewer.approve(held.value.approval_id, "lead")
        with pytest.raises(Withheld, match="invalid_event") as withheld:
            refund(order="A1", amount=500)
        assert "has no JSON form" in withheld.value.__notes__[0] and "JSON" not in str(withheld.value)
        with pytest.raises(Held):
            refund("A1")
    assert shop.ran == [("A1", 500)]


def test_a_reviewers_edit_keeps_the_types(shop, tool):
    class Order(pydantic.BaseModel):
        id: str

    @tool
    def refund(order, amount, note=None, **extra):
        shop.ran.append((order, amount, note, extra))

    with shop.session():
        with pytest.raises(Held) as held:
            refund(Order(id="A1"), Decimal("500.10"), "late", rush=True)
        edit = {"order": {"id": "A2"}, "amount": Decimal("50.10"), "tag": "b"}
        shop.reviewer.approve(held.value.approval_id, "lead", arguments=edit)
        refund(Order(id="A1"), Decimal("500.10"), "late", rush=True)
    assert shop.ran == [(Order(id="A2"), Decimal("50.10"), None, {"tag": "b"})]


def test_the_agent_gets_placeholders_and_the_tool_real_values(shop, tool):
    @tool
    def get_order(order):
        return {"buyer": "buyer@mail.example", "total": Decimal("0.10000000000000000001")}

    @tool
    def send_email(to):
        shop.ran.append(to)

    with shop.session("guest"):
        order = get_order("A1")
        assert "buyer@" not in order["buyer"] and order["total"] == Decimal("0.10000000000000000001")
        send_email(order["buyer"])
    assert shop.ran == ["buyer@mail.example"]


def test_a_result_is_cut_to_its_purpose_or_withheld(shop, tool):
    def get_customer(id):
        return {"name": "Test Buyer", "address": "4 Mill Lane", "card": CARD}

    why = "The user asked where the parcel goes"
    with shop.session():
        with pytest.raises(Denied, match="insufficient_justification"):
            tool(get_customer)("c7")
        cut = {"name": "Test Buyer", "address": "4 Mill Lane"}
        assert tool(get_customer)("c7", _justification=why, _purpose="shipping") == cut
        assert tool(get_customer, justification=why, purpose="shipping")("c7") == cut
        with pytest.raises(Withheld, match="bulk_export"):
            tool(lambda: [{"id": 1}, {"id": 2}, {"id": 3}], name="list_orders")()


def test_an_error_is_judged_and_counts_as_a_failure(shop, tool):
    @tool
    def verify(problem):
        if problem:
            raise LookupError(problem)

    change_address = tool(lambda: "changed", name="change_address")
    with shop.session():
        with pytest.raises(LookupError, match="wrong code"):
            verify("wrong code")
        with pytest.raises(ToolError) as masked:
            verify(f"no account has the card {CARD}")
        assert CARD not in str(masked.value) and masked.value.__context__ is None
        with pytest.raises(Held):
            change_address()
        verify("")
        assert change_address() == "changed"


def test_methods_and_ignored_parameters(local):
    class Desk:
        @local.booth.guard(ignore=["connection"])
        def cancel(self, connection, order, *reasons):
            """Cancels an order."""

    with local.session(), pytest.raises(Held):
        Desk().cancel(object(), "A1", "late")
    assert local.booth.tickets()[0]["arguments"] == {"order": "A1", "reasons": ["late"]}
    assert (Desk.cancel.__doc__, list(inspect.signature(Desk().cancel).parameters)[0]) == (
        "Cancels an order.",
        "connection",
    )


def test_misuse_is_an_error_and_runs_nothing(local):
    with pytest.raises(Error, match="no session is open"):
        local.booth.guard(name="get_order")(lambda: local.ran.append(1))()
    with pytest.raises(TypeError, match="generator"):
        local.booth.guard(lambda: (yield))
    with pytest.raises(TypeError, match=re.escape("`conection`")):
        local.booth.guard(ignore=["conection"])(lambda connection: None)
    assert local.ran == []


def test_tasks_keep_their_own_sessions(local):
    @local.booth.guard
    async def get_order():
        return "Sent by buyer@mail.example"

    async def chat(role):
        with local.booth.session(role, principal={"id": role, "role": role}):
            await asyncio.sleep(0)
            return "buyer@" in await get_order()

    async def both():
        return await asyncio.gather(chat("support"), chat("guest"))

    assert asyncio.run(both()) == [True, False]
