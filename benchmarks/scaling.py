"""CPU time and peak memory of every public call and command, at one and at ten times the size.

Each case gets a fresh process, on one thread. A call is timed after a first run has loaded what it needs; a
command is timed whole, start-up included. Memory is the process's peak, data and libraries included.
"""

import contextlib
import multiprocessing
import os
import resource
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from benchmarks.cases import CASES
from benchmarks.cases.base import Command
from benchmarks.cases.commands import write_inputs
from benchmarks.timing import arguments, cpu_seconds

QUICK = 0.5
"""A call that takes less, in seconds, is run again, and its lesser time counts."""
# A process inherits its parent's peak memory, so a command is started by this small one.
_LAUNCHER = """
import resource, subprocess, sys
status = subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL).returncode
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(used.ru_utime + used.ru_stime, used.ru_maxrss)
sys.exit(status)
"""


def _megabytes(peak):
    return peak / (2**20 if sys.platform == "darwin" else 2**10)


def sizes(case):
    return (case.size, 10 * case.size) if case.size else (None,)


def time_call(title):
    case, runs = CASES[title], []
    for size in sizes(case):
        call = case.prepare(size)
        if not runs:
            call()
        seconds = cpu_seconds(call, 1)[0]
        peak = _megabytes(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
        runs.append((min(seconds, cpu_seconds(call, 1)[0]) if seconds < QUICK else seconds, peak))
    return runs


def time_command(command, size):
    line = [sys.executable, "-c", _LAUNCHER, sys.executable, "-m", "infobound", *command.arguments(size)]
    ended = subprocess.run(line, capture_output=True, text=True)
    if ended.returncode not in (0, 4):  # A check may be undecided.
        raise RuntimeError(f"Exit status {ended.returncode}. {ended.stderr}")
    seconds, peak = map(float, ended.stdout.split())
    return seconds, _megabytes(peak)


def _in_folder(folder, function, *given):
    with contextlib.chdir(folder):
        return function(*given)


def in_fresh_process(folder, function, *given):
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(
        ["benchmarks.cases", "infobound.compression.compress", "matplotlib.figure"]
    )
    with ProcessPoolExecutor(1, context) as pool:
        return pool.submit(_in_folder, folder, function, *given).result()


def measure(case):
    """Seconds and megabytes at each size."""
    with tempfile.TemporaryDirectory() as folder:
        if not isinstance(case, Command):
            return in_fresh_process(folder, time_call, case.title)
        runs = []
        for size in sizes(case):
            place = Path(tempfile.mkdtemp(dir=folder))
            in_fresh_process(place, write_inputs, case, size)
            runs.append(_in_folder(place, time_command, case, size))
        return runs


def row(case, runs):
    if not case.size:
        return f"| {case.title} | | {runs[0][0]:.3f} | | | {runs[0][1]:.0f} |"
    (small, _), (large, peak) = runs
    return f"| {case.title} | {case.size:,} | {small:.3f} | {large:.3f} | {large / small:.1f} | {peak:.0f} |"


def main():
    parser = arguments(__doc__)
    parser.add_argument("words", nargs="*", help="run only the cases whose titles hold one of these")
    words, failed = parser.parse_args().words, []
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
    print("| Case | N | Seconds | At 10 N | Ratio | MB at 10 N |\n|---|--:|--:|--:|--:|--:|")
    for title, case in CASES.items():
        if words and not any(word in title for word in words):
            continue
        try:
            print(row(case, measure(case)), flush=True)
        except Exception as error:  # One case, such as one whose model cannot be fetched, stops no other.
            print(f"{title} failed: {error!r}", file=sys.stderr, flush=True)
            failed.append(title)
    sys.exit(f"Failed: {', '.join(failed)}" if failed else 0)


if __name__ == "__main__":
    main()
