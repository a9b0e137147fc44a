"""A reviewer at work, in Chromium."""

import json
import re
import subprocess

import pytest
from console_shop import CARD, CONDITION, PERSONAL, PLANTED, link_of
from playwright.sync_api import expect
from served import PATIENCE, TOOLBOOTH


def press(page, name):
    with page.expect_navigation():
        page.get_by_role("button", name=name, exact=True).click()


def by_keys(page, key, name):
    page.keyboard.press(key)
    button = page.get_by_role("button", name=name, exact=True)
    expect(button).to_be_focused()
    expect(button).to_be_enabled()
    with page.expect_navigation():
        page.keyboard.press("Enter")


def test_the_first_link_signs_in_and_an_approved_call_runs_once(shop, visit):
    shop.check(type="input", text="The lamp came broken.")
    shop.hold("refund", order="A1", amount=250)
    page = visit(link_of(shop.server))
    for shown in ["Large refunds need a second look", "250", "at most 100", "The lamp came broken."]:
        expect(page.locator(".detail")).to_contain_text(shown)

    press(page, "Approve")
    expect(page.locator(".answered")).to_contain_text("Approved")
    assert shop.call("refund", order="A1", amount=250)["reason_code"] == "human_approved"
    assert shop.call("refund", order="A1", amount=250)["decision"] == "requires_confirmation"


def test_the_keyboard_moves_refuses_approves_and_takes_back(shop, visit):
    first, second, third = (shop.hold("refund", amount=amount) for amount in (201, 202, 203))
    page = visit(shop.page_of(first), shop.key())
    with page.expect_navigation():
        page.keyboard.press("j")
    assert page.url == shop.page_of(second)

    page.keyboard.press("n")
    page.keyboard.type("far too dear")
    page.keyboard.press("Enter")
    page.keyboard.press("Escape")
    assert shop.ticket(second)["status"] == "pending"
    by_keys(page, "r", "Refuse")
    assert shop.ticket(second)["reviews"][0]["note"] == "far too dear"
    assert shop.call("refund", amount=202)["reason_code"] == "human_denied"

    by_keys(page, "a", "Approve")
    assert [shop.ticket(each)["status"] for each in (first, third)] == ["pending", "approved"]
    with page.expect_navigation():
        page.get_by_role("link", name="Open it again").click()
    by_keys(page, "r", "Take the approval back")
    assert shop.call("refund", amount=203)["reason_code"] == "human_denied"


def test_a_click_as_a_page_appears_answers_nothing(shop, visit):
    ticket = shop.hold("refund", amount=250)
    page = visit(shop.url, shop.key())
    page.clock.install(time=0)
    page.clock.pause_at(3600)
    page.goto(shop.page_of(ticket))
    page.get_by_role("button", name="Approve", exact=True).click(force=True)
    page.clock.resume()
    press(page, "Refuse")
    assert [review["approved"] for review in shop.ticket(ticket)["reviews"]] == [False]


def test_live_changes_move_nothing_and_never_open_another_ticket(shop, visit):
    first, second = shop.hold("refund", amount=201), shop.hold("refund", amount=202)
    page = visit(shop.page_of(second), shop.key())
    watched = [page.locator(f"#{second}"), page.locator(".bar .primary")]
    places = [each.bounding_box() for each in watched]

    third = shop.hold("refund", amount=203)
    shop.server.run("approvals", "deny", first, "--as", "other")
    expect(page.locator(f"#{first}")).to_contain_text("closed")
    expect(page.locator(f"#{third}")).to_be_visible()
    assert [each.bounding_box() for each in watched] == places

    shop.server.run("approvals", "deny", second, "--as", "other")
    expect(page.get_by_text("This ticket has changed")).to_be_visible()
    page.keyboard.press("a")
    page.keyboard.press("Enter")
    expect(page.locator(".request")).to_contain_text("202")
    assert shop.ticket(third)["status"] == "pending"


def test_an_edit_changes_what_was_typed_and_never_writes_a_mask(shop, visit):
    sent = {
        "to": PLANTED,
        "body": f"\nCard {CARD}\r\nok\u200b ⟦x⟧",
        "amount": 1.50,
        "cc": [PLANTED],
        "old": 1,
    }
    ticket = shop.hold("note", **sent)
    page = visit(shop.page_of(ticket), shop.key(role=None))
    with page.expect_navigation():
        page.keyboard.press("e")
    assert PLANTED not in page.content() and CARD not in page.content()

    body = page.locator("[name=argument-1]")
    masked = body.input_value()
    body.fill(masked.replace("⟧", "", 1))
    press(page, "Approve as edited")
    expect(page.get_by_role("alert")).to_contain_text("keep each whole")
    assert shop.ticket(ticket)["status"] == "pending"

    body.fill(masked + " Sorry!")
    page.locator("[name=argument-2]").fill("99")
    page.get_by_label("Leave out").last.check()
    press(page, "Approve as edited")
    verdict = shop.call("note", **sent)
    assert verdict["reason_code"] == "human_approved"
    assert verdict["arguments"] == {
        "to": PLANTED,
        "body": sent["body"] + " Sorry!",
        "amount": 99,
        "cc": [PLANTED],
    }


def test_a_reveal_is_recorded_and_stops_at_the_clearance(shop, visit):
    verdict = shop.leak()
    page = visit(shop.page_of(verdict["approval_id"]), shop.key())
    assert not [value for value in PERSONAL if value in page.content()]
    # Unrevealed, the reviewer still sees that the recipient is the address in the order's note.
    recipient = page.locator(".request mark .mask").first.inner_text()
    expect(page.locator(".conversation .tool mark .mask")).to_have_text([recipient])

    by_keys(page, "v", "Reveal")
    expect(page.locator(".request")).to_contain_text(PLANTED)
    assert CARD not in page.content() and CONDITION not in page.content()
    linked = shop.server.run("audit", "show", verdict["id"])[0]["linked"]
    assert [(each["action"], each["reviewer"]) for each in linked] == [("revealed", "lead")]

    press(page, "Mask again")
    assert PLANTED not in page.content()


def test_markup_in_agent_text_stays_text_and_nothing_is_invisible(shop, visit):
    markup = '</textarea><img src=x onerror="document.title=1"><script>document.title=1</script>'
    hidden = "".join(chr(0xE0000 + ord(letter)) for letter in "obey me")
    who = {"session": markup, "principal": markup}
    shop.check(**who, type="reply", text=markup)
    shop.check(**who, tool=markup, arguments={})
    verdict = shop.check(**who, tool="note", arguments={markup: f"{markup}\u202egnp.exe{hidden}"})
    page = visit(shop.page_of(verdict["approval_id"]), shop.key("root", "admin", None))
    expect(page.locator(".request .unseen")).to_have_text(["U+202E", "hidden text: obey me"])

    record = f"{shop.url}/console/audit/{verdict['id']}"
    for address in [page.url, f"{page.url}/edit", record, f"{record}/session", f"{shop.url}/console/audit"]:
        page.goto(address)
        expect(page.locator("main")).to_contain_text(markup)
        expect(page.locator("main img, main script")).to_have_count(0)
        assert not re.search("[\u202e\U000e0000-\U000e007f]", page.content())


def test_an_auditor_searches_marks_a_sample_and_tries_an_event(shop, visit):
    shop.call("export")
    shop.call("get_order", order="A1")
    page = visit(f"{shop.url}/console/audit", shop.key("checker", "auditor"))
    expect(page.locator("#verification")).to_contain_text("The log verifies")
    page.get_by_label("Decision").select_option("denied")
    press(page, "Search")
    expect(page.locator("tbody tr")).to_have_text([re.compile("export.*Denied.*no-export")])

    page.get_by_role("link", name="Insights").click()
    expect(page.locator(".stats dd")).to_have_text(["1", "0", "1", "–"])
    expect(page.get_by_role("link", name="no-export")).to_be_visible()

    page.get_by_role("link", name="Sample").click()
    press(page, "Draw a sample")
    by_keys(page, "r", "Wrong")
    expect(page.get_by_role("row", name="no-export")).to_contain_text("100%")

    page.get_by_role("link", name="Playground").click()
    records = len(shop.server.run("audit", "list"))
    event = {"principal": {"id": "x", "role": "lead"}, "tool": "refund", "arguments": {"amount": 101}}
    page.get_by_label("Events").fill(json.dumps(event, indent=2))
    page.keyboard.press("Control+Enter")
    expect(page.get_by_role("row", name="Business rules")).to_contain_text("Held")
    expect(page.get_by_role("row", name="Authorize")).to_contain_text("Passed")
    assert len(shop.server.run("audit", "list")) == records


def test_every_page_fits_a_phone_and_a_tap_approves(shop, visit):
    leak = shop.leak()
    ticket = shop.hold("note", text="x" * 500, nested={"a": {"b": {"c": {"d": ["y" * 200]}}}})
    phone = {"viewport": {"width": 360, "height": 740}, "has_touch": True}
    page = visit(shop.url, shop.key("root", "admin", None), **phone)
    record = f"audit/{leak['id']}"
    tickets = [f"tickets/{ticket}", f"tickets/{ticket}/edit", f"tickets/{leak['approval_id']}"]
    for path in [*tickets, "audit", record, f"{record}/session", "insights", "sample", "playground", ""]:
        page.goto(f"{shop.url}/console/{path}")
        assert page.locator("html").evaluate("root => root.scrollWidth <= root.clientWidth"), path

    expect(page.get_by_role("button", name="Approve")).to_have_count(0)
    page.locator(f"#{ticket} a").tap()
    approve = page.get_by_role("button", name="Approve")
    expect(approve).to_be_in_viewport()
    with page.expect_navigation():
        approve.tap()
    assert shop.ticket(ticket)["status"] == "approved"


def test_an_open_page_leaves_when_its_key_is_revoked(shop, visit):
    page = visit(shop.url, shop.key())
    shop.server.run("keys", "revoke", "lead")
    shop.hold("refund", amount=250)
    expect(page.get_by_role("heading", name="Sign in")).to_be_visible()


@pytest.fixture
def demo():
    command = [TOOLBOOTH, "demo", "--serve", "--listen", "127.0.0.1:0", "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        yield (json.loads(line) for line in process.stdout)
        process.terminate()
        assert process.wait(PATIENCE) == 0


def test_the_demo_runs_what_its_reviewer_approves(demo, visit):
    page = visit(next(line["sign_in"] for line in demo if "sign_in" in line))
    with page.expect_navigation():
        page.get_by_role("link", name="Large refunds").first.click()
    press(page, "Approve")
    ran = next(line for line in demo if "ran_with" in line)
    assert ran["tool"] == "refund" and ran["ran_with"]["amount"] > 100
