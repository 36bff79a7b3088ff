"""The docs' examples run, their links resolve, and the reference is complete."""

import re

import pytest

import infobound as ib
from doctools.examples import PAGES, ROOT, has_examples, stale

FENCED = re.compile(r"^ *```.*?^ *```", re.DOTALL | re.MULTILINE)


def prose(page):
    return FENCED.sub("", page.read_text(encoding="utf-8"))


def anchors(page):
    """As GitHub names them."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def broken_links(page):
    outside_code = re.sub(r"`[^`]*`|\$\$[^$]*\$\$|\$[^$\n]*\$", "", prose(page))
    broken = []
    for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", outside_code):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(link)
    return broken


@pytest.mark.parametrize("page", [*filter(has_examples, PAGES)], ids=lambda page: page.name)
def test_examples_print_what_the_page_shows(page):
    assert stale(page) == [], "`make examples` writes the outputs again"


@pytest.mark.parametrize(
    "page", [*PAGES, ROOT / "CONTRIBUTING.md", ROOT / "CHANGELOG.md"], ids=lambda page: page.name
)
def test_links_and_their_anchors_resolve(page):
    assert broken_links(page) == []


def test_a_missing_page_or_anchor_is_noticed(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("# A `share`, of δ\n[a](#a-share-of-δ) [b](page.md#gone) [c](gone.md) `x[0](y)`", "utf-8")
    assert broken_links(page) == ["page.md#gone", "gone.md"]


def test_the_reference_names_everything_public():
    reference = (ROOT / "docs/reference.md").read_text(encoding="utf-8")
    assert [name for name in ib.__all__ if f"`{name}" not in reference] == []
