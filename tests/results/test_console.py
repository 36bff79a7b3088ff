import io
import sys

import numpy as np
import pytest

import infobound as ib
from infobound.cli.main import main
from infobound.results.console import for_console


def console(monkeypatch, encoding):
    """Make standard output refuse what the encoding lacks; returns a function that reads it."""
    stream = io.TextIOWrapper(io.BytesIO(), encoding, write_through=True)
    monkeypatch.setattr(sys, "stdout", stream)
    return lambda: stream.buffer.getvalue().decode(encoding)


@pytest.mark.parametrize(
    ("encoding", "shown"),
    [
        ("utf-8", "I ≥ 1 − δ, λ × é, Αθήνα, 中"),
        ("cp1252", r"I >= 1 - delta, lambda × é, \u0391\u03b8\u03ae\u03bd\u03b1, \u4e2d"),
        ("ascii", r"I >= 1 - delta, lambda x \xe9, \u0391\u03b8\u03ae\u03bd\u03b1, \u4e2d"),
    ],
)
def test_only_what_the_console_lacks_is_spelled_out(monkeypatch, encoding, shown):
    console(monkeypatch, encoding)
    assert for_console("I ≥ 1 − δ, λ × é, Αθήνα, 中") == shown


def test_results_print_on_a_windows_console_and_keep_their_signs_elsewhere(monkeypatch):
    rng = np.random.default_rng(0)
    y = rng.integers(0, 2, 300)
    bound, posterior = ib.mutual_information(y, y), ib.tempered_posterior(y + rng.normal(size=300), y)
    printed = console(monkeypatch, "cp1252")
    print(bound, [bound], posterior, posterior.risk_certificate())
    assert "I(T;Y) >= " in printed()
    assert "\\u" not in printed()
    assert "≥" in bound.to_dict()["statement"]


def test_help_prints_on_a_windows_console(monkeypatch):
    printed = console(monkeypatch, "cp1252")
    with pytest.raises(SystemExit) as ended:
        main(["distill", "--help"])
    assert ended.value.code == 0
    assert "--rate-weight lambda" in printed()
