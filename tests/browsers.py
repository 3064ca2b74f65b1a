"""A real browser. Its tests are skipped without a Chromium on the PATH, unless HSIMAP_REQUIRE_BROWSER is set."""

import os
import shutil

import pytest
from playwright.sync_api import sync_playwright

CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
WITHOUT_GPU = "--disable-gpu"  # drawing on an emulated one is slow
#: Chromium loads parts of its own window as web pages, which costs more than a test does. A new page also gets no new
#: process. This list replaces Playwright's, so its second line repeats those that keep the browser off the network.
WITHOUT_EXTRAS = (
    "--disable-features=WebUIOmniboxPopup,WebUIOmniboxAimPopup,WebUIOmniboxFullPopup,InitialWebUI,WebUIReloadButton,"
    "AimEnabled,HttpsUpgrades,LensOverlay,MediaRouter,NetworkTimeServiceQuerying,OptimizationHints,PreconnectToSearch,"
    "PreloadTopChromeWebUI,BackForwardCache,PaintHolding,RenderDocument,SpareRendererForSitePerProcess"
)


@pytest.fixture(scope="module")
def browser():
    if CHROMIUM is None:
        if os.environ.get("HSIMAP_REQUIRE_BROWSER"):
            pytest.fail("needs Chromium")
        pytest.skip("needs Chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=[*OFFLINE, WITHOUT_GPU, WITHOUT_EXTRAS])
