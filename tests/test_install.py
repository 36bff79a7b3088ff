"""The package installs and runs outside the checkout, without torch, and where nothing can be written."""

import os
import shutil
import subprocess
import sys

import pytest

from doctools.examples import PAGES, ROOT

NEED_AN_EXTRA = {"distillation.md", "embeddings.md", "neural.md"}


def run(*command, cwd, env=None):
    return subprocess.run([str(word) for word in command], cwd=cwd, env=env, capture_output=True, text=True)


def follow(pages, python, folder):
    """Run the pages' examples with that Python, which cannot see the checkout's source."""
    shutil.copytree(ROOT / "doctools", folder / "doctools", dirs_exist_ok=True)
    followed = run(python, "-m", "doctools", "--check", *pages, cwd=folder)
    print(followed.stdout)
    assert (followed.returncode, followed.stderr) == (0, "")


@pytest.mark.long
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_a_fresh_environment_runs_the_demo_and_the_manual(source, tmp_path, monkeypatch):
    monkeypatch.delenv("PYTHONPATH", raising=False)
    run(sys.executable, "-m", "venv", "env", cwd=tmp_path).check_returncode()
    # Python 3.11's own pip takes a URL with extras only if it has a host.
    tools, url = tmp_path / "env/bin", ROOT.as_uri().replace("file://", "git+file://localhost")
    if source == "wheel":
        run(tools / "pip", "wheel", "--no-deps", ROOT, cwd=tmp_path).check_returncode()
        url = next(tmp_path.glob("infobound-*.whl")).as_uri()
    run(tools / "pip", "install", url, cwd=tmp_path).check_returncode()
    demo = run(tools / "infobound", "demo", "--out", "demo", cwd=tmp_path)
    assert demo.stdout.startswith("Certified:")
    assert "Warning" not in demo.stderr
    assert (tmp_path / "demo/report.html").exists()
    for absent in ("torch", "xgboost"):
        assert run(tools / "python", "-c", f"import {absent}", cwd=tmp_path).returncode == 1
    hint = run(tools / "python", "-c", "import infobound as ib; ib.neural.variational_ib", cwd=tmp_path)
    assert "'neural' extra" in hint.stderr
    follow([page for page in PAGES if page.name not in NEED_AN_EXTRA], tools / "python", tmp_path)

    with_extras, pins = f"infobound[text,faiss] @ {url}", ROOT / "constraints.txt"
    run(tools / "pip", "install", "--constraint", pins, with_extras, cwd=tmp_path).check_returncode()
    follow([page for page in PAGES if page.name in NEED_AN_EXTRA], tools / "python", tmp_path)


def test_compiled_code_runs_from_a_read_only_install_without_a_home(tmp_path):
    """Files stand where Numba would make its folders. Unlike permissions, they also stop root."""
    shutil.copytree(ROOT / "src", tmp_path / "site", ignore=shutil.ignore_patterns("__pycache__"))
    for package in list(tmp_path.rglob("__init__.py")):
        package.with_name("__pycache__").touch()
    (tmp_path / "home").touch()
    places = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], str(tmp_path / "home"))
    program = (
        "import infobound.decoders.boosting.boost; from infobound.solvers.simd import exp; print(exp(0.0))"
    )
    ran = run(sys.executable, "-c", program, cwd=tmp_path / "site", env=os.environ | places)
    assert (ran.stdout, ran.stderr) == ("1.0\n", "")
