import contextlib
import os

import pytest
import requests
from playwright.sync_api import expect, sync_playwright

from oneply.bench.browser import chromium, served

PATIENCE = 180_000  # Milliseconds. Only a failing test waits this long.


@pytest.fixture(scope="session")
def url():
    with served("stockfish:depth=4", "random") as address:
        yield address


@pytest.fixture(scope="session")
def http():
    with requests.Session() as session:
        session.trust_env = False  # No proxy.
        yield session


@contextlib.contextmanager
def firefox(program):
    # A proxy that nothing listens on keeps it off the network. Loopback is exempt from proxies.
    offline = {"network.proxy.type": 1} | {
        f"network.proxy.{kind}{field}": value
        for kind in ("http", "ssl")
        for field, value in (("", "127.0.0.1"), ("_port", 9))
    }
    options = {"channel": "moz-firefox", "executable_path": program, "firefox_user_prefs": offline}
    with sync_playwright() as driver, driver.firefox.launch(**options) as browser:
        yield browser


@pytest.fixture
def page(url):
    """In Chromium, or in $FIREFOX. Fails the test if the page throws an error or leaves loopback. All seeds are 0."""
    expect.set_options(timeout=PATIENCE)
    with firefox(os.environ["FIREFOX"]) if "FIREFOX" in os.environ else chromium() as browser:
        context = browser.new_context(viewport={"width": 1280, "height": 800}, base_url=url, has_touch=True)
        faults = []
        context.set_default_timeout(PATIENCE)
        context.add_init_script("crypto.getRandomValues = (array) => array")
        context.on("weberror", lambda event: faults.append(event.error))
        context.on("request", lambda request: "//127.0.0.1:" in request.url or faults.append(request.url))
        yield context.new_page()
    assert faults == []
