"""One game in the system's Firefox, which Marionette drives with no driver program."""

import shutil
import socket

import pytest
from marionette_driver import By, Wait
from marionette_driver.marionette import Marionette

from support.serving import serving

PATIENCE_SECONDS = 180
OFFLINE = {
    "app.normandy.enabled": False,
    "app.update.auto": False,
    "browser.region.network.url": "",
    "browser.safebrowsing.malware.enabled": False,
    "browser.safebrowsing.phishing.enabled": False,
    "datareporting.healthreport.uploadEnabled": False,
    "datareporting.policy.dataSubmissionEnabled": False,
    "datareporting.usage.uploadEnabled": False,
    "dom.push.connection.enabled": False,
    "extensions.update.enabled": False,
    "media.gmp-manager.updateEnabled": False,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "network.dns.disabled": True,  # whatever else would call home finds no host
    "network.proxy.type": 0,
    "network.trr.mode": 5,
    "toolkit.telemetry.enabled": False,
    "toolkit.telemetry.unified": False,
}


@pytest.fixture
def firefox(tmp_path):
    if not (path := shutil.which("firefox-esr")):
        pytest.skip("firefox-esr is not on the PATH")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    firefox = Marionette(
        app="fxdesktop",
        bin=path,
        port=port,
        headless=True,
        prefs=OFFLINE,
        workspace=str(tmp_path),
        gecko_log=str(tmp_path / "gecko.log"),
        startup_timeout=PATIENCE_SECONDS,
    )
    try:
        firefox.start_session()
        firefox.set_window_rect(width=1200, height=800)
        yield firefox
    finally:
        firefox.cleanup()


def shows(firefox, name, text):
    """Wait for an element's text, and for the server to have scored the moves."""
    script = """return document.querySelector("#scores[aria-busy=false]")
        && document.getElementById(arguments[0]).textContent"""
    Wait(firefox, PATIENCE_SECONDS).until(
        lambda _: firefox.execute_script(script, [name]) == text, message=f"#{name} is not {text!r}"
    )


def mouse(firefox):
    return firefox.actions.sequence("pointer", "mouse", {"pointerType": "mouse"})


def click_at(firefox, x, y):
    """At a point of Easy's die, in cells."""
    die = firefox.find_element(By.ID, "die").rect
    across = die["x"] + die["width"] * x / 20
    down = die["y"] + die["height"] * (1 - y / 20)
    mouse(firefox).pointer_move(round(across), round(down)).click().perform()


def test_a_game_by_mouse_and_keys_with_a_reload(firefox):
    with serving() as url:
        firefox.navigate(url)
        shows(firefox, "progress", "0 of 4 placed")
        click_at(firefox, 2, 1.5)
        click_at(firefox, 6.5, 1)
        shows(firefox, "progress", "2 of 4 placed")

        firefox.actions.sequence("key", "keys").send_keys("mh").perform()
        assert len(firefox.find_elements(By.CSS_SELECTOR, "#heat path")) > 5
        firefox.find_element(By.ID, "place").click()
        shows(firefox, "progress", "3 of 4 placed")
        firefox.find_element(By.CSS_SELECTOR, "[data-action=undo]").click()
        firefox.refresh()
        shows(firefox, "progress", "2 of 4 placed")

        click_at(firefox, 1.5, 5)
        click_at(firefox, 4, 4.5)
        shows(firefox, "own-score", "0.8811")
        shows(firefox, "best-score", "0.9451")
        shows(firefox, "result-hints", "1 hint")
        assert firefox.find_element(By.ID, "result").is_displayed()
