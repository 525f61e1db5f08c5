"""The report and the manual in Chromium, as wide as a phone, and with no network."""

import shutil
import subprocess
import sys

import pytest
from playwright.sync_api import sync_playwright
from project import REPOSITORY

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not shutil.which("chromium"), reason="no browser"),
]
PHONE = 390


@pytest.fixture
def page():
    outside = []

    def only_files(route):
        if route.request.url.startswith("file:"):
            return route.continue_()
        outside.append(route.request.url)
        return route.abort()

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": PHONE, "height": 800}, offline=True)
        page.route("**/*", only_files)
        yield page
    assert outside == []


def test_the_report_fits_a_phone_and_a_link_opens_a_folded_figure(page, results):
    page.goto((results / "report.html").as_uri())
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE
    assert page.locator(".index").bounding_box()["width"] <= PHONE
    folded = page.locator("#figure-depth img")
    assert not folded.is_visible()
    page.locator('.index a[href="#figure-depth"]').first.click()
    folded.wait_for(state="visible")
    targets = "[...document.querySelectorAll('a[href^=\"#\"]')].map(a => a.hash.slice(1))"
    missing = f"{targets}.filter(id => !document.getElementById(decodeURIComponent(id)))"
    assert page.evaluate(missing) == []


def test_the_manual_sets_its_mathematics_and_links_its_pictures(page, tmp_path):
    build = [sys.executable, "-m", "sphinx", "--quiet", REPOSITORY / "docs", tmp_path]
    subprocess.run(build, check=True)
    for name in ("concepts", "claims", "sampled-fem"):
        page.goto((tmp_path / f"{name}.html").as_uri())
        formulas = page.locator("math[display=block]").all()
        assert formulas and page.locator("math msub, math msup").count()
        assert all("\\" not in formula.text_content() for formula in formulas)
        assert page.evaluate("document.documentElement.scrollWidth") <= PHONE
    page.goto((tmp_path / "index.html").as_uri())
    assert page.locator("article img").count() == page.locator("article a > img").count() > 4
