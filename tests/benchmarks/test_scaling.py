"""Every public call and command has a case in benchmarks.scaling, and each case runs what it says."""

import inspect
import sys
from operator import attrgetter

import pytest
from typer.main import get_command

import infobound as ib
from benchmarks.cases import CASES
from benchmarks.cases.base import Call, Command
from benchmarks.cases.commands import write_inputs
from benchmarks.scaling import time_command
from infobound.cli.app import app
from infobound.cli.main import main

CALLS = [case for case in CASES.values() if isinstance(case, Call)]
COMMANDS = [case for case in CASES.values() if isinstance(case, Command)]
# The library calls these itself, to print, save and certify.
HOOKS = {
    *("assumptions", "files", "record", "sections", "text"),
    *("candidate_section", "plane_section", "winner", "withheld", "divergence_problem"),
}
# Users make these, or write one like them, and only the library calls their methods.
INPUTS = {"CategoricalChannel", "GaussianChannel", "Decoded", "Scores"}
PROTOCOLS = {"Model"}


def public_calls():
    """By name. An inherited method is the same object in each class, so one case covers it."""
    for prefix, module in (("", ib), ("bayes.", ib.bayes), ("neural.", ib.neural)):
        for name in set(module.__all__) - PROTOCOLS:
            found = getattr(module, name)
            if inspect.isfunction(found):
                yield prefix + name, found
            elif inspect.isclass(found) and not issubclass(found, Exception):
                if not issubclass(found, ib.Result):
                    yield prefix + name, found
                if name not in INPUTS:
                    yield from ((f"{prefix}{name}.{each}", method) for each, method in own_methods(found))


def own_methods(kind):
    for name, method in inspect.getmembers(kind, inspect.isfunction):
        public = not name.startswith("_") and name not in HOOKS
        abstract = getattr(method, "__isabstractmethod__", False)
        if public and not abstract and method.__module__.startswith("infobound"):
            yield name, method


def command_names(group):
    for name, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from (f"{name} {inner}" for inner in command_names(command))
        else:
            yield name


def test_every_public_call_has_a_case():
    timed = {attrgetter(name)(ib) for case in CALLS for name in case.calls}
    public = dict(public_calls())
    assert {"compress", "Compression.check", "bayes.model_posterior", "neural.distill"} <= public.keys()
    assert sorted(name for name, call in public.items() if call not in timed) == []


def test_every_command_has_a_case():
    with pytest.raises(SystemExit):
        main(["--version"])  # The commands register when the entry point runs.
    names = list(command_names(get_command(app)))
    assert "reproduce rates" in names
    assert [name for name in names if not any(f"{c.line} ".startswith(f"{name} ") for c in COMMANDS)] == []


@pytest.mark.long
@pytest.mark.parametrize("case", CALLS, ids=attrgetter("title"))
def test_a_case_makes_the_calls_that_it_names(case, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    call, entered = case.prepare(case.size), set()
    sys.setprofile(lambda frame, *_: entered.add(frame.f_code))
    try:
        call()
    finally:
        sys.setprofile(None)
    named = {name: attrgetter(name)(ib) for name in case.calls}
    functions = {name: each.__init__ if inspect.isclass(each) else each for name, each in named.items()}
    assert [name for name, each in functions.items() if inspect.unwrap(each).__code__ not in entered] == []


@pytest.mark.long
@pytest.mark.parametrize("case", COMMANDS, ids=attrgetter("line"))
def test_a_command_runs_on_the_inputs_that_its_case_makes(case, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    size = case.size and min(case.size, 10_000)
    write_inputs(case, size)
    assert min(time_command(case, size)) > 0
