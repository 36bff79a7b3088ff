"""The package installs and runs outside the checkout, without torch."""

import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent


def run(*command, cwd):
    return subprocess.run([str(word) for word in command], cwd=cwd, capture_output=True, text=True)


@pytest.mark.long
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_a_fresh_environment_runs_the_demo(source, tmp_path):
    run(sys.executable, "-m", "venv", "env", cwd=tmp_path).check_returncode()
    tools, package = tmp_path / "env/bin", f"git+{ROOT.as_uri()}"
    if source == "wheel":
        run(tools / "pip", "wheel", "--no-deps", ROOT, cwd=tmp_path).check_returncode()
        package = next(tmp_path.glob("infobound-*.whl"))
    run(tools / "pip", "install", package, cwd=tmp_path).check_returncode()
    assert run(tools / "infobound", "demo", "--out", "demo", cwd=tmp_path).stdout.startswith("Certified:")
    assert (tmp_path / "demo/report.html").exists()
    assert run(tools / "python", "-c", "import torch", cwd=tmp_path).returncode == 1
    hint = run(tools / "python", "-c", "import infobound as ib; ib.neural.variational_ib", cwd=tmp_path)
    assert "'neural' extra" in hint.stderr
