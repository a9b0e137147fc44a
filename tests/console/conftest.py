"""A real Chromium, and a service with keys for each kind of person."""

import shutil

import pytest

pytest.register_assert_rewrite("console_shop")

from console_shop import POLICY, Shop  # noqa: E402
from playwright.sync_api import expect, sync_playwright  # noqa: E402
from served import PATIENCE  # noqa: E402

expect.set_options(timeout=PATIENCE * 500)


# Playwright holds the thread's event loop while it runs, and other folders' tests need that.
@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    assert chromium, "the console's tests need `chromium` on PATH; on Debian: apt-get install chromium"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def visit(browser):
    """Opens a page with cookies of its own. A script error or a breach of the CSP fails the test."""
    contexts, faults = [], []

    def note(message):
        if "Content Security Policy" in message.text:
            faults.append(message.text)

    def open_page(address, key=None, **options):
        contexts.append(browser.new_context(**options))
        contexts[-1].set_default_timeout(PATIENCE * 500)
        page = contexts[-1].new_page()
        page.on("pageerror", lambda error: faults.append(error.message))
        page.on("console", note)
        page.goto(address)
        if key:
            page.get_by_label("Key").fill(key)
            page.get_by_role("button", name="Sign in").click()
            expect(page.get_by_role("button", name="Sign out")).to_be_visible()
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert not faults


@pytest.fixture
def shop(serve):
    return Shop(serve(POLICY))
