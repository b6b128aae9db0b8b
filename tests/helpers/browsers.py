"""Starts the system's browsers, off the network. Only a server on this machine can be reached."""

import shutil

NAMES = ("chromium", "firefox")

_CHROMIUM_FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
_FIREFOX_PREFERENCES = {
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "network.dns.disabled": True,
    "network.proxy.type": 0,
    "network.trr.mode": 5,
}


def launch(playwright, name):
    """Return that browser, or None if it is not on the PATH."""
    if not (path := shutil.which(name)):
        return None
    if name == "chromium":
        return playwright.chromium.launch(executable_path=path, args=_CHROMIUM_FLAGS)
    # This channel speaks WebDriver BiDi, and so needs no build of Playwright's own.
    return playwright.firefox.launch(
        channel="moz-firefox", executable_path=path, firefox_user_prefs=_FIREFOX_PREFERENCES
    )
