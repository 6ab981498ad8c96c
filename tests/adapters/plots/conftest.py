import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

_FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


# Not for the whole session: Playwright runs an event loop of its own, which asynchronous tests cannot share.
@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("there is no chromium on the PATH")
    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=_FLAGS)


@pytest.fixture
def page(browser):
    """A tab that must end with no script error, no dialog, and no request to anywhere but its own origin."""
    page, faults, origins = browser.new_page(viewport={"width": 1300, "height": 900}), [], set()
    page.set_default_timeout(60_000)
    page.on("pageerror", lambda error: faults.append(error))
    page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
    page.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
    page.on("request", lambda request: origins.add(tuple(request.url.split("/")[:3])))
    yield page
    page.close()
    assert not faults
    assert len(origins) == 1
