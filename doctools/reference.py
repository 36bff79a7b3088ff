"""The generated reference: a page for each public name, and one with the help of every command."""

import io
import json
import os
import re
from collections.abc import Iterator
from contextlib import redirect_stdout, suppress
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any
from unittest.mock import patch

import griffe
from typer.main import get_command

from infobound.cli.app import app
from infobound.cli.main import main

_PACKAGES = ("infobound", "infobound.bayes", "infobound.neural")
_FOR_SUBCLASSES = {"title", "kind", "opening", "sections", "record", "files", "restore", "from_dict", "text"}
"""Shown on the page of `Result` alone."""


@cache
def public() -> dict[str, Any]:
    """Each public name with its package. They are read from the source, so that no extra is needed."""
    source = griffe.load("infobound", search_paths=[Path(__file__).parent.parent / "src"])
    found = {}
    for package in _PACKAGES:
        for name in sorted(import_module(package).__all__, key=str.lower):
            member = source.modules_collection[f"{package}.{name}"]
            if not member.is_module:
                found[f"{package}.{name}"] = member
    return found


def _file(path: str) -> str:
    """Some names differ by case alone, which not every file system can tell apart."""
    return f"api/{path.lower()}{'-class' * public()[path].is_class}.md"


def _shown_members(cls: Any) -> list[str]:
    """Its methods and properties. The class's own docstring describes its other attributes."""
    hidden = set() if cls.name == "Result" else _FOR_SUBCLASSES
    return [
        name
        for name, member in cls.all_members.items()
        if not name.startswith("_")
        and name not in hidden
        and (member.is_function or "property" in member.labels)
    ]


def _page(path: str) -> str:
    thing, options = public()[path], {}
    if thing.is_class:
        members = _shown_members(thing)
        is_result = any(base.name == "Result" for base in thing.mro())  # which users never build
        options = {"members": members, "inherited_members": members, "merge_init_into_class": not is_result}
    return f"::: {path}\n    options: {json.dumps(options)}\n"


def _help(words: tuple[str, ...]) -> str:
    with (
        patch.dict(os.environ, COLUMNS="100"),
        redirect_stdout(io.StringIO()) as printed,
        suppress(SystemExit),
    ):
        main([*words, "--help"])
    return f"```text\n{printed.getvalue()}```\n"


def _commands(group: Any, words: tuple[str, ...] = ()) -> Iterator[tuple[str, ...]]:
    for name, command in sorted(getattr(group, "commands", {}).items()):
        yield (*words, name)
        yield from _commands(command, (*words, name))


def _commands_page() -> str:
    parts = ["# Commands\n", _help(())]  # which also registers the commands
    for words in _commands(get_command(app)):
        parts += [f"{'#' * (1 + len(words))} {' '.join(words)}\n", _help(words)]
    return "\n".join(parts)


def pages() -> dict[str, str]:
    return {"commands.md": _commands_page()} | {_file(path): _page(path) for path in public()}


def navigation() -> list[dict[str, Any]]:
    sections: dict[str, list[dict[str, str]]] = {package: [] for package in _PACKAGES}
    for path in public():
        package, _, name = path.rpartition(".")
        sections[package].append({name: _file(path)})
    return [{"Commands": "commands.md"}, *({package: entries} for package, entries in sections.items())]


def with_links(markdown: str) -> str:
    """Each public name in backticks links to its page."""

    def link(found: re.Match[str]) -> str:
        path = f"infobound.{found[1]}"
        return f"[{found[0]}]({_file(path)})" if path in public() else found[0]

    return re.sub(r"`([\w.]+)`", link, markdown)
