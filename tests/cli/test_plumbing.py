import subprocess
import sys

import numpy as np
import pytest
import typer

from infobound import __version__
from infobound.cli import main as entry
from infobound.cli.inputs import read_inputs
from infobound.cli.options import File, TableFlags, Target, bundled, parse_floor
from infobound.cli.output import print_json, print_sections, progress_bar
from infobound.data.errors import InputError, MissingExtraError, NotCertifiedError
from infobound.results.page import Section

TABLE = "Id;Size;Town, area;shop;day;notes;Y\n" + "".join(
    f"{i};{i},5;t{i % 3};s{i % 4};2024-01-{i + 1:02};;{i % 2 if i != 7 else ''}\n" for i in range(1, 20)
).replace("9;9,5", "nine;9,5", 1)


@pytest.fixture
def file(tmp_path):
    (tmp_path / "table.csv").write_text(TABLE)
    return tmp_path / "table.csv"


@pytest.fixture
def run(monkeypatch):
    """Run one function as the whole command line, and return its exit status."""

    def call(command, *arguments):
        app = typer.Typer(pretty_exceptions_enable=False)
        app.command()(command)
        monkeypatch.setattr(entry, "app", app)
        monkeypatch.setattr(sys, "excepthook", sys.excepthook)
        with pytest.raises(SystemExit) as stop:
            entry.main(list(map(str, arguments)))
        return stop.value.code

    return call


def test_help_and_version_import_nothing_heavy():
    for flag, text in (("--help", "reproduce"), ("--version", __version__)):
        command = [sys.executable, "-X", "importtime", "-m", "infobound", flag]
        done = subprocess.run(command, capture_output=True, text=True, check=True)
        imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
        assert text in done.stdout
        assert not imported & {"numpy", "pandas", "pyarrow", "scipy", "sklearn", "torch", "matplotlib"}


@pytest.mark.parametrize(
    ("error", "status", "message"),
    [
        (InputError("Bad."), 2, "Error: Bad.\n"),
        (MissingExtraError("Install it."), 2, "Error: Install it.\n"),
        (PermissionError(13, "Permission denied", "a.csv"), 2, "Error: Permission denied: a.csv.\n"),
        (NotCertifiedError("Nothing."), 3, "Error: Nothing.\n"),
        (KeyboardInterrupt(), 130, ""),
    ],
)
def test_errors_become_a_sentence_and_a_status(run, capsys, error, status, message):
    def command():
        raise error

    assert run(command) == status
    assert capsys.readouterr() == ("", message)


def test_a_bundle_of_flags_reaches_the_reader(run, file, capsys):
    got = []

    @bundled
    def command(file: File, target: Target, flags: TableFlags):
        got.append(read_inputs(file, target, flags, aside="DAY"))

    flags = [
        "--drop",
        "id,notes",
        "--groups",
        " shop",
        "--drop-missing",
        "--target-type",
        "class",
        "--header",
    ]
    assert run(command, file, "--target", "y", *flags) == 0
    [data] = got
    assert list(data.X.columns) == ["Size", "Town, area"]
    assert (data.target, data.y.dtype.name, data.reading["target"]) == ("Y", "category", ["Y"])
    assert len(data.X) == len(data.y) == len(data.groups) == len(data.aside) == 18
    assert (data.X["Size"][6], data.aside[6].day) == (8.5, 9)
    out, err = capsys.readouterr()
    assert not out
    assert "Read 19 rows" in err
    assert "Dropped 1 of 19 rows" in err


@pytest.mark.parametrize(
    ("target", "flags", "message"),
    [
        ("sise", {}, "did you mean 'Size'"),
        ("size", {"drop": ["zzz"]}, "no column 'zzz'"),
        ("y", {"drop": ["id"]}, "data row 7.*--drop-missing"),
        ("size", {}, "'nine' in data row 9"),
        ("notes", {}, "blank in every row"),
        ("size", {"keep": ["size"]}, "no column left"),
        ("size", {"groups": ["size"]}, "is the target"),
        ("shop", {"keep": ["size"], "target_type": "numeric"}, "numbers only"),
    ],
)
def test_bad_choices_of_columns(file, target, flags, message):
    with pytest.raises(InputError, match=message):
        read_inputs(file, target, TableFlags(**flags))


def test_columns_by_position_and_with_a_comma(file):
    data = read_inputs(file, "1", TableFlags(keep=["town, area"], groups=["0"]))
    assert (data.target, list(data.X.columns), data.groups.Id[8]) == ("Size", ["Town, area"], "nine")


def test_a_vector_is_named_as_a_whole(tmp_path):
    np.savez(tmp_path / "a.npz", u=np.eye(3), v=np.eye(3), w=np.eye(3))
    data = read_inputs(tmp_path / "a.npz", "v", TableFlags(drop=["w"]))
    assert (data.y.shape, data.vectors) == ((3, 3), {"u": list(data.X.columns)})


def test_floors():
    assert [parse_floor(text) for text in ("0.5", " 90%", None)] == [0.5, "90%", None]
    with pytest.raises(InputError, match="--floor"):
        parse_floor("most")


@pytest.mark.parametrize("terminal", ["0", "1"])
def test_users_text_is_only_text(capsys, monkeypatch, terminal):
    monkeypatch.setenv("TTY_COMPATIBLE", terminal)
    name = "[/bold]\x1b[31m"
    with progress_bar() as progress:
        progress(name, 1, 2)
    print_sections([Section(name, name, [{name: name, "n": 1234}])])
    out, err = capsys.readouterr()
    assert out.count("[/bold]\\x1b[31m") == 4
    assert "1,234" in out
    assert "[/bold]\\x1b[31m" in err


def test_json_is_strict():
    with pytest.raises(ValueError, match="JSON"):
        print_json({"a": float("nan")})
