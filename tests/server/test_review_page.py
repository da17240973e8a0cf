"""The review page, in a real browser."""

import io
import shutil
import zipfile

import pytest

from malsieve.store.labels import Labels
from malsieve.store.sightings import Sightings

sync_api = pytest.importorskip("playwright.sync_api")
expect = sync_api.expect
expect.set_options(timeout=120_000)

HOSTILE = "<img src=x onerror=alert(1)>\u202e"


@pytest.fixture(scope="module")
def page(serving, launchers):
    chromium = shutil.which("chromium") or pytest.skip("needs chromium")
    with serving("--learn") as server, sync_api.sync_playwright() as playwright:
        for name, program in launchers.items():
            server.http.post("/scan", params={"name": name + HOSTILE}, content=program.read_bytes())
        browser = playwright.chromium.launch(executable_path=chromium)
        page = browser.new_page()
        page.server, faults = server, []
        page.on("pageerror", lambda error: faults.append(error))
        page.on("request", lambda request: request.url.startswith(server.url) or faults.append(request.url))
        yield page
        browser.close()
    assert faults == []


def test_a_dropped_file_shows_its_verdict_members_and_reasons(page):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as writer:
        writer.writestr("fine.txt", "fine")
        writer.writestr(HOSTILE, "bad-marker")
    page.goto(page.server.url)
    dropped = page.evaluate_handle(
        """bytes => {
            const transfer = new DataTransfer();
            transfer.items.add(new File([new Uint8Array(bytes)], "a.zip"));
            return transfer;
        }""",
        list(archive.getvalue()),
    )
    page.dispatch_event("#drop", "drop", {"dataTransfer": dropped})
    expect(page.locator("#report .badge")).to_have_text(["malicious", "malicious", "clean"])
    expect(page.locator("#report")).to_contain_text("<img src=x onerror=alert(1)>\\u{202e}")
    expect(page.locator("#report")).to_contain_text("yara: Marker: $a at 0x0")


def test_the_queue_by_keyboard_then_adapt_and_roll_back(page):
    page.goto(page.server.url)
    page.fill("#token", page.server.token)
    page.press("#token", "Enter")
    expect(page.locator("#queue [aria-current=true]")).to_contain_text("<img")
    page.keyboard.type("mjkuc")
    expect(page.locator("#queue .badge")).to_have_text(["clean"])
    assert [label.answer for label in Labels(page.server.home).all()] == ["clean"]

    page.click("#adapt")
    expect(page.locator("#status")).to_contain_text("waiting")
    for seen in Sightings(page.server.home).paths():
        Labels(page.server.home).set([(seen, "clean", "")])
    page.click("#adapt")
    expect(page.locator("#status")).to_contain_text("pe-starter@1: live")
    assert page.server.http.get("/health").json()["layers"]["pe-starter"].startswith("1")
    page.click("#rollback")
    expect(page.locator("#status")).to_have_text("Rolled back to pe-starter@shipped.")
