"""The examples in docstrings and docs run, and the docs' links lead somewhere."""

import doctest
import importlib
import re

import pytest

from support.paths import ROOT

DOCS = ROOT / "docs"
# `make docs` writes index.md and reference/, and checks the links to them and every anchor.
GUIDES = sorted(page for page in DOCS.glob("*.md") if page.name != "index.md")
PAGES = [ROOT / "README.md", *GUIDES]
EXAMPLE = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)
WITH_DOCTESTS = [
    ".".join(path.relative_to(top).with_suffix("").parts)
    for top in (ROOT, ROOT / "agents", ROOT / "benchmarks")
    for path in sorted(top.glob("floorplan_*/**/*.py"))
    if ">>> " in path.read_text()
]


@pytest.mark.parametrize("module", WITH_DOCTESTS)
def test_docstrings(module, folder):
    failed, tried = doctest.testmod(importlib.import_module(module))
    assert (failed, tried > 0) == (0, True)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if EXAMPLE.search(page.read_text())], ids=lambda p: p.name
)
def test_examples(page, folder):
    code = "\n".join(EXAMPLE.findall(page.read_text()))
    assert "assert " in code, "each page checks what its examples claim"
    exec(compile(code, page.name, "exec"), {"__name__": "example"})


def test_links():
    links = [
        page.parent / target
        for page in PAGES
        for target in re.findall(r"\]\((?!http|reference/)([^)#]+)", page.read_text())
    ]
    assert [link for link in links if not link.exists()] == []
    assert set(GUIDES) <= set(links)


def test_every_page_is_in_the_sites_menu():
    menu = (ROOT / "zensical.toml").read_text()
    assert [page.name for page in GUIDES if f'"{page.name}"' not in menu] == []
