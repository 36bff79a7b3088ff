"""Each fault listed beside this file breaks a guarantee, so some test must fail once it is put in.

An entry gives a ``file`` of the package, the ``text`` to find in it once, the ``fault`` that replaces it,
and the ``tests`` that should notice. Add one for every new certificate, and run `make test-mutants`.
"""

import os
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PACKAGE = ROOT / "src/infobound"
MUTANTS = {
    name: mutant
    for listing in sorted(Path(__file__).parent.glob("*.toml"))
    for name, mutant in tomllib.loads(listing.read_text(encoding="utf-8")).items()
}


def test_every_fault_can_still_be_put_in():
    sources = {name: (PACKAGE / each["file"]).read_text(encoding="utf-8") for name, each in MUTANTS.items()}
    assert [name for name, each in MUTANTS.items() if sources[name].count(each["text"]) != 1] == []


@pytest.mark.mutant
@pytest.mark.parametrize("name", MUTANTS)
def test_the_tests_notice(name, tmp_path):
    mutant = MUTANTS[name]
    changed = shutil.copytree(PACKAGE, tmp_path / "infobound") / mutant["file"]
    source = changed.read_text(encoding="utf-8")
    changed.write_text(source.replace(mutant["text"], mutant["fault"]), encoding="utf-8")
    run = subprocess.run(
        [sys.executable, "-m", "pytest", "-qx", "--tb=line", "-p", "no:cacheprovider", mutant["tests"]],
        cwd=ROOT,
        env={**os.environ, "PYTHONPATH": str(tmp_path)},
        capture_output=True,
        text=True,
    )
    assert run.returncode == pytest.ExitCode.TESTS_FAILED, run.stdout
    # A crash would show only that the fault is badly written.
    assert "AssertionError" in run.stdout or ": assert " in run.stdout or "DID NOT RAISE" in run.stdout
