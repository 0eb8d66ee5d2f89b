"""The service's own page, in headless Chromium."""

import shutil

import pytest
from reading import note, tiny_flags

from testbed.service import serving

pytestmark = pytest.mark.long

LINES = ["<script>alert(7)</script>", "<b>The ferry leaves at seven</b>"]


def test_a_dropped_file_shows_its_boxes_and_its_text_as_text(tmp_path, monkeypatch):
    from selenium import webdriver
    from selenium.webdriver.support.wait import WebDriverWait

    monkeypatch.setenv("SE_OFFLINE", "true")
    note(LINES, size=32).save(tmp_path / "note.png")
    (tmp_path / "<i>bad.png").write_text("no picture")
    options = webdriver.ChromeOptions()
    for flag in (
        "headless",
        "no-sandbox",
        "window-size=1200,640",
        "host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    ):
        options.add_argument(f"--{flag}")
    driver = webdriver.ChromeService(shutil.which("chromedriver"))
    with serving(*tiny_flags(), "--token=open-sesame") as service, webdriver.Chrome(options, driver) as browser:

        def all_of(selector):
            return browser.find_elements("css selector", selector)

        def wait_for(words):
            WebDriverWait(browser, 120).until(lambda _: words in all_of("#status")[0].text)

        browser.get(service.url)
        all_of("#file")[0].send_keys(str(tmp_path / "note.png"))
        wait_for("needs its token")
        all_of("#token")[0].send_keys("open-sesame\t")
        wait_for("2 lines")
        assert all_of(".text")[0].text.splitlines() == LINES
        assert (len(all_of("polygon")), all_of("main script, main b")) == (2, [])
        browser.save_screenshot(tmp_path / "page.png")

        all_of("#file")[0].send_keys(str(tmp_path / "<i>bad.png"))
        wait_for("<i>bad.png: the picture is not a picture")
