"""Chromium and Firefox, and a status page behind the real listener. `-k chromium` picks one."""

import os
import re
from contextlib import closing
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect, sync_playwright

from monitor.config.service import Web
from monitor.daemon.server import App, Listener
from monitor.views.gauges.exposition import Exposition
from testbed.servers import free_port, require
from tests.views import made_up

QUIET_CHROMIUM = [
    *("--disable-gpu", "--disable-quic", "--no-first-run"),
    *("--disable-background-networking", "--disable-component-update", "--disable-sync"),
]
# Playwright itself switches off updates, telemetry and safe browsing.
QUIET_FIREFOX = {
    "services.settings.server": "data:,#remote-settings-dummy/v1",
    "network.captive-portal-service.enabled": False,
    "network.trr.mode": 5,  # no DNS over HTTPS
    "network.dns.disabled": True,  # the tests use no host name
    "dom.push.connection.enabled": False,
    "browser.region.network.url": "",
    "browser.newtabpage.enabled": False,
    "extensions.systemAddon.update.enabled": False,
    "media.gmp-manager.updateEnabled": False,
}
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module", params=["chromium", "firefox"])
def browser(request):
    with sync_playwright() as playwright:
        if request.param == "chromium":
            yield playwright.chromium.launch(
                executable_path=require("chromium"), args=QUIET_CHROMIUM
            )
        else:
            yield playwright.firefox.launch(
                channel="moz-firefox",  # an unpatched Firefox, driven by WebDriver BiDi
                executable_path=require("firefox-esr"),
                firefox_user_prefs=QUIET_FIREFOX,
                # Without this, a release build ignores `services.settings.server`.
                env={**os.environ, "MOZ_REMOTE_SETTINGS_DEVTOOLS": "1"},
            )


@pytest.fixture
def page(browser):
    """A tab that must see no error, no refusal by the page's own policy, and no request to another host."""
    faults = []
    with browser.new_context() as context:
        tab = context.new_page()
        tab.on("pageerror", lambda error: faults.append(error))
        tab.on(
            "console",
            lambda line: (
                re.search("Content.Security.Policy", line.text) and faults.append(line.text)
            ),
        )
        own = ("http://127.0.0.1:", "file:", "data:")
        tab.on("request", lambda request: request.url.startswith(own) or faults.append(request.url))
        yield tab
    assert not faults


@pytest.fixture
def site():
    """`site.show(EVALUATION…)` sets what the daemon knows."""
    history, address = made_up.History(made_up.snapshot()), f"127.0.0.1:{free_port()}"

    def show(*evaluations, **fields):
        live = {"last_success": datetime.now(UTC), "interval": timedelta(seconds=1)}
        site.snapshot = made_up.snapshot(
            *(made_up.view(each, **live) for each in evaluations), **fields
        )
        history.models = site.snapshot.models

    app = App(Web(), lambda: site.snapshot, Exposition(), history, lambda: True, lambda: None)
    with closing(Listener(address, app, None)) as listener:
        site = SimpleNamespace(url=f"http://{address}", show=show, close=listener.close)
        yield site
