"""The whole journey in Chromium, by keyboard alone, with axe on every page at the widths of a desk and of a phone."""

import os
from pathlib import Path

import pytest

from tests import bundles
from tests.clinic.ward import ILL, PASSWORD, Person, ward
from tests.inference.replica import noise
from wardround.federation.status import Point
from wardround_clinic.accounts import setup_token
from wardround_clinic.site import SiteStudy

pytestmark = pytest.mark.skipif("WARDROUND_TEST_BROWSER" not in os.environ, reason="needs Chromium")
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
FOCUSED = """() => {
    const element = document.activeElement;
    const name = element.ariaLabel || element.labels?.[0]?.innerText || element.innerText || "";
    const marked = getComputedStyle(element).outlineStyle !== "none" || element.matches("[type^=date]");
    return element.matches("main, body") ? ["", true] : [name.trim(), marked];
}"""


class TwoStudies:
    """Something for the learning page to draw. The real site is tested without a browser."""

    def studies(self):
        history = [Point(stage=f"round {n}", scores={"loss": 1 / n, "auc": 1 - 0.3 / n}) for n in range(1, 7)]
        return [
            SiteStudy("a", "pneumonia", "What is sent.", "waiting for your approval", approvable=True, running=True),
            SiteStudy("b", "heart", "What is sent.", "round 6 of 9", done=0.6, history=history, running=True),
        ]

    def offer(self, *_):
        pass


class Keyboard:
    """Presses keys, and nothing else."""

    def __init__(self, page):
        self.page, self.faults = page, []
        self.axe = (Path(os.environ["WARDROUND_TEST_NODE_MODULES"]) / "axe-core" / "axe.min.js").read_text()
        page.on("pageerror", lambda error: self.faults.append(error))
        page.on("console", lambda said: "Content Security Policy" in said.text and self.faults.append(said.text))

    def reach(self, name):
        for _ in range(120):
            focused, marked = self.page.evaluate(FOCUSED)
            if focused.startswith(name):
                assert marked, f"{name} does not show that it has the focus"
                return
            self.page.keyboard.press("Tab")
        pytest.fail(f"Tab never reaches {name!r} on {self.page.url}")

    def type(self, name, text):
        self.reach(name)
        self.page.keyboard.type(text)

    def press(self, name, key="Space"):
        self.reach(name)
        self.page.keyboard.press(key)

    def go(self, name):
        self.reach(name)
        with self.page.expect_navigation():
            self.page.keyboard.press("Enter")

    def upload(self, data):
        with self.page.expect_file_chooser() as chooser:
            self.press("Image")
        chooser.value.set_files({"name": "IM0001", "mimeType": "application/octet-stream", "buffer": data})
        self.go("Make report")

    def sees(self, text):
        self.page.get_by_text(text).first.wait_for()

    def audit(self, text):
        self.sees(text)
        self.page.evaluate(self.axe)
        for width in (360, 1280):
            self.page.set_viewport_size({"width": width, "height": 800})
            found = self.page.evaluate("axe.run({resultTypes: ['violations'], preload: false})")["violations"]
            self.faults += [(text, width, one["id"], one["impact"], one["nodes"][0]["html"]) for one in found]
            if self.page.evaluate("document.documentElement.scrollWidth") > width:
                self.faults.append((text, width, "scrolls sideways"))


@pytest.fixture
def user():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=os.environ["WARDROUND_TEST_BROWSER"], args=QUIET)
        yield Keyboard(browser.new_page(locale="en-US"))
        browser.close()


def test_the_whole_journey_by_keyboard_with_no_accessibility_finding(tmp_path, inference, user):
    page = user.page
    with ward(tmp_path, TwoStudies(), set_up=False, inference_url=inference.url) as here:
        page.goto(here.url)
        user.audit("Set up this clinic")
        user.type("Setup token", setup_token(here.clinic))
        user.type("New password", PASSWORD)
        user.type("New password again", PASSWORD)
        user.go("Create administrator")

        user.go("Devices")
        user.type("Name", "bed-4")
        user.go("Add device")
        user.audit("The key of bed-4")
        key = page.inner_text("#secret")
        user.go("Patients")
        user.go("Add patient")
        user.audit("Add a patient")
        user.type("Name", "Synthetic patient 1")
        user.type("Record number", "SYN-1")
        user.type("Date of birth", "04121951")
        user.go("Save patient")
        user.go("Attach")

        user.go("Worklist")
        user.sees("No open alerts")
        Person(here.url).vitals(key, ILL)
        user.audit("NEWS2 of 9 (partial)")
        user.reach("Add X-ray")
        Person(here.url).vitals(key, {"on_oxygen": True})
        stranger = Person(here.url, cookies={"wardround": page.context.cookies()[0]["value"]})
        stranger.report(stranger.add_patient("SYN-2", name="x" * 200), model="heart", **{"column-0": 90})
        user.sees("2 open alerts")
        assert page.evaluate(FOCUSED)[0] == "Add X-ray"
        user.go("Add X-ray")
        user.audit("New report for")
        user.type("Notes", "<b>Cough</b>")
        user.upload(bundles.xray(True))
        user.audit("Probability of pneumonia")
        user.sees("<b>Cough</b>")
        assert page.evaluate("[...document.images].every((image) => image.naturalWidth)")
        assert page.is_visible(".heat")
        user.press("Heat map")
        assert not page.is_visible(".heat")
        user.press("normal", "ArrowRight")
        user.go("Save review")
        user.sees("Confirmed by a clinician")
        page.evaluate("() => { window.print = () => (document.body.dataset.printed = 'yes'); }")
        user.press("Print")
        assert page.get_attribute("body", "data-printed")

        user.go("Worklist")
        user.sees("Positive finding: pneumonia")
        user.go("Acknowledge")
        user.sees("3 open alerts, 2 not acknowledged")
        user.go("Close")
        user.sees("2 open alerts, 1 not acknowledged")
        user.go("New report")
        user.type("Name or record number", "syn-1")
        page.get_by_text("SYN-2").wait_for(state="detached")
        user.audit("Whom is the report for?")
        user.go("Synthetic patient 1")
        user.type("Model", "h")
        user.audit("cholesterol")
        user.type("age", "70")
        user.go("Make report")
        user.audit("Against or for disease")
        user.go("Synthetic patient 1")
        user.go("New report")
        user.type("Model", "p")
        user.sees("Synthetic chest phantoms")
        user.upload(noise())
        user.audit("No finding was made")
        user.go("Synthetic patient 1")
        user.audit("Range 90%")
        user.press("Compare report 4")
        user.press("Compare report 2")
        user.go("Compare ticked")
        user.audit("side by side")

        for link, text in (
            ("Reports", "Report 4"),
            ("Learning", "Round 6 of 9"),
            ("Admin", "Add an account"),
            ("Access record", "reviewed a report"),
            ("Settings", "Sun exposure"),
            ("admin", "Change your password"),
        ):
            user.go(link)
            user.audit(text)
        user.go("Patients")
        user.go("Synthetic patient 1")
        with page.expect_download() as download:
            user.press("Export", "Enter")
        assert download.value.suggested_filename == "patient-1.zip"
        user.go("Erase")
        user.type("Type the record number", "wrong")
        user.go("Erase for good")
        user.audit("Nothing was erased")
        user.type("Type the record number", "SYN-1")
        user.go("Erase for good")
        user.sees("has been erased")
        user.go("Sign out")
        user.audit("Sign in")
        user.type("User name", "admin")
        user.type("Password", PASSWORD)
        user.go("Sign in")
        user.sees("No open alerts")
        assert user.faults == []
    user.sees("The clinic cannot be reached")
