"""Headless Chromium, for pages in local files."""

import shutil
from pathlib import Path

from selenium import webdriver
from selenium.webdriver.chrome.service import Service

# Resolves once the page has made its view and painted it.
SETTLED = """
const done = arguments[0];
const poll = () => document.querySelector(".view")
    ? requestAnimationFrame(() => requestAnimationFrame(() => done())) : setTimeout(poll, 5);
setTimeout(poll);
"""


def start(profile: Path) -> webdriver.Chrome:
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium") or "chromium"
    for flag in (
        "--headless",
        "--no-sandbox",  # It cannot be had as root, nor in most containers.
        "--disable-dev-shm-usage",
        "--disable-gpu",
        "--disable-background-networking",
        "--disable-component-update",
        "--host-resolver-rules=MAP * ~NOTFOUND",
        "--window-size=1280,900",
        f"--user-data-dir={profile}",
    ):
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    driver = webdriver.Chrome(service=Service(shutil.which("chromedriver")), options=options)
    driver.set_script_timeout(60)
    return driver


def settle(driver: webdriver.Chrome) -> None:
    driver.execute_async_script(SETTLED)


def visit(driver: webdriver.Chrome, page: Path, fragment: str = "") -> None:
    driver.get("about:blank")
    driver.get(page.resolve().as_uri() + fragment)
    settle(driver)
