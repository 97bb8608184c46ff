"""Real Chromium and Firefox, kept off the network."""

import os

from harness import ROOT, need, tool
from selenium import webdriver
from selenium.webdriver.chrome.service import Service as ChromeService
from selenium.webdriver.firefox.service import Service as FirefoxService

BROWSERS = ["chromium", "firefox"]
GECKODRIVER = ROOT / "build/geckodriver/0.37.1/bin/geckodriver"

QUIET_CHROMIUM = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-dev-shm-usage",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost",
]
QUIET_FIREFOX = {
    "network.dns.disabled": True,
    "network.trr.mode": 5,  # no DNS over HTTPS either
    "network.proxy.type": 0,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "app.update.disabledForTesting": True,
    "app.normandy.enabled": False,
    "extensions.update.enabled": False,
    "extensions.systemAddon.update.enabled": False,
    "media.gmp-manager.updateEnabled": False,
    "datareporting.policy.dataSubmissionEnabled": False,
    "datareporting.healthreport.uploadEnabled": False,
    "datareporting.usage.uploadEnabled": False,
    "toolkit.telemetry.enabled": False,
    "browser.safebrowsing.malware.enabled": False,
    "browser.safebrowsing.phishing.enabled": False,
    "browser.region.update.enabled": False,
    "browser.region.network.url": "",
    "dom.push.connection.enabled": False,
    "services.settings.server": "data:,#remote-settings-dummy/v1",
}


def open_chromium(scheme):
    options = webdriver.ChromeOptions()
    options.binary_location = tool("chromium")
    for flag in QUIET_CHROMIUM + (["--no-sandbox"] if os.geteuid() == 0 else []):
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
    browser = webdriver.Chrome(service=ChromeService(tool("chromedriver")), options=options)
    features = [{"name": "prefers-color-scheme", "value": scheme}]
    browser.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": features})
    return browser


def open_firefox(scheme):
    need(GECKODRIVER.exists(), "geckodriver: run tests/fetch build")
    options = webdriver.FirefoxOptions()
    options.binary_location = tool("firefox-esr")
    options.add_argument("--headless")
    options.set_capability("moz:debuggerAddress", False)
    for name, value in QUIET_FIREFOX.items():
        options.set_preference(name, value)
    override = ["dark", "light"].index(scheme)
    options.set_preference("layout.css.prefers-color-scheme.content-override", override)
    # With this, Firefox ends itself rather than connect to another host.
    env = {**os.environ, "MOZ_DISABLE_NONLOCAL_CONNECTIONS": "1", "MOZ_CRASHREPORTER_DISABLE": "1"}
    service = FirefoxService(str(GECKODRIVER), log_path=os.devnull, env=env)
    return webdriver.Firefox(service=service, options=options)


def open_browser(name="chromium", scheme="light"):
    browser = {"chromium": open_chromium, "firefox": open_firefox}[name](scheme)
    browser.set_window_size(1280, 900)
    return browser
