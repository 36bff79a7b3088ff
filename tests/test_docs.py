"""The docs' examples run, their links resolve, and the reference is complete."""

import re

import pytest

import infobound as ib
from doctools.comparison import difference
from doctools.examples import PAGES, ROOT, has_examples, stale, update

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


SHOWN = """Certified: these 8 segments keep at least 95%, wrong with probability at most 0.05.
That is an estimated 0.176 nats.
tier  rate  rule
0     0.61  age ≤ 29
1     0.28  plan is basic
2     0.05  otherwise
"""


@pytest.mark.parametrize(
    ("before", "after", "is_stale"),
    [
        ("0.176", "0.181", False),
        ("8 segments keep", "9 segments\nkeep", False),
        ("0.61  age ≤ 29\n1     0.28  plan is basic", "0.28  plan is basic\n1     0.61  age ≤ 29", False),
        ("0.176", "0.3", True),
        ("95%", "90%", True),
        ("most 0.05", "most 0.01", True),
        ("keep at least", "keep", True),
        ("Certified", "Nothing certified", True),
        ("nats.", "nats.\nNote: one more line.", True),
        ("rate", "mean", True),
        ("1     0.28  plan is basic\n2     0.05  otherwise\n", "", True),
    ],
)
def test_a_stale_output_is_told_from_other_last_digits(before, after, is_stale):
    assert bool(difference(SHOWN.replace(before, after), SHOWN, 'floor="95%"')) == is_stale


def test_outputs_and_pictures_are_written_in_place(tmp_path):
    page = tmp_path / "page.md"
    code = "```python\nfrom matplotlib.figure import Figure\nprint(2 + 2)\nFigure((1, 1))\n```\n"
    rest = "\n![A figure](figure.png)\n\n```python skip\nnot run\n```\n\n```console\n$ infobound --version\n"
    page.write_text(f"{code}{rest}old\n```\n", "utf-8")
    assert [line.split(":")[1] for line in stale(page)] == ["1", "13"]
    update(page)
    assert page.read_text("utf-8") == f"{code}\n```text\n4\n```\n{rest}infobound {ib.__version__}\n```\n"
    assert (tmp_path / "figure.png").read_bytes().startswith(b"\x89PNG")
    assert stale(page) == []


def test_a_missing_page_or_anchor_is_noticed(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("# A `share`, of δ\n[a](#a-share-of-δ) [b](page.md#gone) [c](gone.md) `x[0](y)`", "utf-8")
    assert broken_links(page) == ["page.md#gone", "gone.md"]


def test_the_reference_names_everything_public():
    reference = (ROOT / "docs/reference.md").read_text(encoding="utf-8")
    assert [name for name in ib.__all__ if f"`{name}" not in reference] == []
