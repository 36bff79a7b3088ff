"""Run every benchmark, each in its own process. Arguments, such as --data DIR, are passed on."""

import subprocess
import sys

from benchmarks import BENCHMARKS
from benchmarks.timing import data_folder

data_folder(__doc__)
failed = []
for name in BENCHMARKS:
    print(f"\n## {name}", flush=True)
    if subprocess.run([sys.executable, "-m", f"benchmarks.{name}", *sys.argv[1:]]).returncode:
        failed.append(name)
sys.exit(f"Failed: {', '.join(failed)}" if failed else 0)
