"""An extension of the reference's reader, Griffe: a class's page also shows what its bases document."""

from typing import Any

import griffe


def _attributes(cls: griffe.Class) -> list[griffe.DocstringSectionAttributes]:
    sections = cls.docstring.parsed if cls.docstring else []
    return [each for each in sections if isinstance(each, griffe.DocstringSectionAttributes)]


def _inherit_attributes(cls: griffe.Class) -> None:
    entries: dict[str, griffe.DocstringAttribute] = {}
    for section in (section for each in (cls, *cls.mro()) for section in _attributes(each)):
        for entry in section.value:
            entries.setdefault(entry.name, entry)
    if own := _attributes(cls):
        own[0].value = [*entries.values()]
    elif cls.docstring and entries:
        cls.docstring.parsed.append(griffe.DocstringSectionAttributes([*entries.values()]))


class Inheritance(griffe.Extension):
    def on_class(self, *, cls: griffe.Class, **_: Any) -> None:
        _inherit_attributes(cls)
        for name, member in cls.members.items():
            written = (base.members[name].docstring for base in cls.mro() if name in base.members)
            member.docstring = member.docstring or next(filter(None, written), None)
