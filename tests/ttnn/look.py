"""Prints the text of pages of a served ttnn-visualizer, as headless Chromium shows them.

Usage: look.py ADDRESS PAGE...

ADDRESS has PAGE where a page's path goes. With SCREENSHOTS=FOLDER, each page is also saved there.
"""

import os
import shutil
import sys
import tempfile
import time

from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By
from selenium.webdriver.support.wait import WebDriverWait

# What shows that a page has its data, and what to click for more.
LANDMARKS = {
    "operations/": (".tensor-item", None),
    "tensors": ("[data-index]", "button:has([data-icon=expand-all])"),
}
CRASH = "Unexpected Application Error"


def look(driver, address, page):
    landmark, more = LANDMARKS[page.rstrip("0123456789")]
    driver.get(address.replace("PAGE", page))
    try:
        WebDriverWait(driver, 60, 0.2).until(
            lambda _: driver.find_elements(By.CSS_SELECTOR, landmark) or CRASH in driver.page_source
        )
        if more:
            driver.execute_script("document.querySelector(arguments[0]).click()", more)
        time.sleep(float(os.environ.get("PAUSE", "0.5")))
    finally:
        if folder := os.environ.get("SCREENSHOTS"):
            driver.save_screenshot(f"{folder}/{page.replace('/', '-')}.png")
    print(f"== {page}", driver.find_element(By.TAG_NAME, "body").text, sep="\n")
    for entry in driver.get_log("browser"):
        if "TypeError" in entry["message"]:
            sys.exit(f"{page}: {entry['message']}")


with tempfile.TemporaryDirectory() as profile:
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    flags = "--headless --no-sandbox --disable-dev-shm-usage --disable-gpu --window-size=1500,1300"
    flags += " --disable-background-networking --disable-component-update --no-proxy-server"
    rules = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
    options.arguments.extend([*flags.split(), rules, f"--user-data-dir={profile}"])
    options.set_capability("goog:loggingPrefs", {"browser": "SEVERE"})
    with webdriver.Chrome(service=Service(shutil.which("chromedriver")), options=options) as chrome:
        for each in sys.argv[2:]:
            look(chrome, sys.argv[1], each)
