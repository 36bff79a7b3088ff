"""Bring the certificate of a folder from an earlier format up to the current one.

The folder itself is never rewritten. To change what a saved entry means or where it lies, append a step
here, which raises the format's version, and add a folder of the new format to the tests. An entry that is
merely new needs no step, as long as its field's default suits older folders.
"""

from collections.abc import Callable
from typing import Any

Certificate = dict[str, Any]


def _name_metrics(certificate: Certificate) -> Certificate:
    """Format 1 told a requirement's metric and label by the name that it printed."""
    for each in certificate.get("requirements", ()):
        name = each["name"]
        each["metric"] = "information" if each["unit"] else name.removesuffix("@10")
        several = sum(bool(other["unit"]) for other in certificate["requirements"]) > 1
        each["label"] = name[len("I(T;") : -1] if several else None
        if each.get("share"):  # a percentage only set the floor, and the number was what was certified
            each["after"] = f" ({100 * each['share']:g}% of the estimated {each['reference']:.4g})"
            each["caveat"] = (
                "The percentage only set the floor: what is certified is the number, not the share."
            )
    return certificate


def _list_groups(certificate: Certificate) -> Certificate:
    """Format 1 knew at most one column of groups."""
    if reading := certificate.get("reading"):
        reading["groups"] = [reading["groups"]] if reading.get("groups") else []
    return certificate


def _from_format_1(certificate: Certificate) -> Certificate:
    return _list_groups(_name_metrics(certificate))


STEPS: list[Callable[[Certificate], Certificate]] = [_from_format_1]
"""The first turns format 1 into format 2, and so on."""


def current_format() -> int:
    return len(STEPS) + 1


def upgraded(certificate: Certificate) -> Certificate:
    for step in STEPS[certificate["format_version"] - 1 :]:
        certificate = step(certificate)
    return certificate
