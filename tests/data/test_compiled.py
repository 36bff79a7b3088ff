import subprocess
import sys

LOOPS = """
from typing import NamedTuple
from infobound.data.compiled import exact
from inner import inner

class {name}(NamedTuple):
    value: float

@exact
def outer(box):
    return inner(box.value)

print(outer({name}(1.0)), len(outer.stats.cache_hits))
"""
INNER = "from infobound.data.compiled import exact\n@exact\ndef inner(x):\n    return x + {step}\n"


def test_cached_code_is_reused_but_never_after_an_upgrade(tmp_path):
    def run(name, step):
        (tmp_path / "loops.py").write_text(LOOPS.format(name=name))
        (tmp_path / "inner.py").write_text(INNER.format(step=step))
        return again()

    def again():
        command = [sys.executable, "-B", "-c", "import loops"]
        ran = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        return ran.stdout.strip() or ran.stderr

    assert run("Box", 1) == "2.0 0"
    assert again() == "2.0 1"
    (tmp_path / "inner.py").write_text(INNER.format(step=2))
    assert again() == "3.0 0"
    assert run("Renamed", 2) == "3.0 0"
