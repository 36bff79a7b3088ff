"""Run every benchmark, each in its own process. Arguments, such as --data DIR, are passed on."""

import pkgutil
import subprocess
import sys

import benchmarks

failed = []
for module in pkgutil.iter_modules(benchmarks.__path__):
    if module.name not in ("__main__", "timing"):
        print(f"\n## {module.name}", flush=True)
        if subprocess.run([sys.executable, "-m", f"benchmarks.{module.name}", *sys.argv[1:]]).returncode:
            failed.append(module.name)
sys.exit(f"Failed: {', '.join(failed)}" if failed else 0)
