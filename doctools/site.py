"""MkDocs hooks. They fit pages that are written for GitHub to the site, and add the generated reference."""

import html
import re
import sys
from pathlib import Path
from typing import Any

from math_core import LatexError, LatexToMathML
from mkdocs.config.defaults import MkDocsConfig
from mkdocs.exceptions import PluginError
from mkdocs.structure.files import File, Files
from mkdocs.structure.pages import Page

ROOT = Path(__file__).resolve().parent.parent
sys.path.append(str(ROOT))  # MkDocs loads this file by its path.

from doctools import reference  # noqa: E402

_FROM_THE_ROOT = {
    "README.md": "index.md",
    "CONTRIBUTING.md": "contributing.md",
    "CHANGELOG.md": "changelog.md",
}
_FORMULA = re.compile(r'<(span|div) class="arithmatex">\\[(\[](.*?)\\[)\]]</\1>([.,;:]?)', re.DOTALL)


def on_config(config: MkDocsConfig) -> None:
    section = next(entry["Reference"] for entry in config.nav or () if "Reference" in entry)
    section += reference.navigation()


def on_files(files: Files, config: MkDocsConfig) -> None:
    copies = {name: (ROOT / source).read_text(encoding="utf-8") for source, name in _FROM_THE_ROOT.items()}
    for name, text in (copies | reference.pages()).items():
        files.append(File.generated(config, name, content=text))


def on_page_markdown(markdown: str, page: Page, **_: Any) -> str:
    for source, name in _FROM_THE_ROOT.items():
        markdown = re.sub(rf"\]\((\.\./)?{re.escape(source)}", f"]({name}", markdown)
    markdown = re.sub(r"^(```\w+) skip$", r"\1", markdown.replace("](docs/", "]("), flags=re.MULTILINE)
    return reference.with_links(markdown) if page.file.src_uri == "reference.md" else markdown


def on_page_content(content: str, page: Page, **_: Any) -> str:
    """LaTeX becomes MathML, which browsers draw with no script and nothing to fetch."""

    def mathml(found: re.Match[str]) -> str:
        tag, latex = found[1], html.unescape(found[2])
        try:
            converted = LatexToMathML().convert_with_local_state(latex, displaystyle=tag == "div")
        except LatexError as error:
            raise PluginError(f"{page.file.src_uri}: {error}") from None
        return f'<{tag} class="formula">{converted}{found[3]}</{tag}>'

    content = content.replace("<code>--", '<code class="flag">--')
    content = content.replace("<code>\\|</code>", "<code>|</code>")  # escaped for GitHub's tables
    return _FORMULA.sub(mathml, content)
