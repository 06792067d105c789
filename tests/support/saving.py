"""Files as people save, edit and damage them."""

import os
import re
import warnings

import pytest

import floorplan_env as fe

HABITS = {
    "bom": lambda text: "\ufeff" + text,
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "comments": lambda text: "# é\n\n" + text.replace("\n", " # Width\n\n  "),
    "tabs": lambda text: text.replace(" ", "\t "),
    "nbsp": lambda text: text.replace(" ", "\xa0"),
    "tight": lambda text: re.sub(" ?: ", ":", text).replace(" /", "/"),
    "unended": lambda text: text.rstrip(),
}


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new), "utf-8")
    return path


def resave(folder, change):
    for path in folder.iterdir():
        path.write_bytes(change(path.read_text()).encode())


def refused(path, message):
    """Expect an error that names the file, says `message` and has a remedy."""
    return pytest.raises(fe.FloorplanError, match=f"^(?=.*; ){re.escape(f'{path}: {message}')}")


def silent_cuts(path, read):
    """What is lost by each cut of the file that changes `read()`, with no error or warning."""
    text, whole, lost = path.read_text(), read(), []
    path.write_text(text)
    for length in reversed(range(len(text))):
        os.truncate(path, len(text[:length].encode()))
        with warnings.catch_warnings(action="error", category=fe.FloorplanWarning):
            try:
                if read() != whole:
                    lost.append(text[length:])
            except (fe.FloorplanError, fe.FloorplanWarning):
                pass
    path.write_text(text)
    return lost[::-1]
