"""python -m doctools [--check] [PAGE ...]"""

import argparse
import sys
import time
from pathlib import Path

from doctools.examples import PAGES, has_examples, stale, update

parser = argparse.ArgumentParser(description="Run the pages' examples, and write their output in place.")
parser.add_argument("pages", nargs="*", type=Path, default=PAGES, help="by default, all")
parser.add_argument("--check", action="store_true", help="write nothing, and fail on a stale output")
arguments = parser.parse_args()

differences = []
for page in filter(has_examples, arguments.pages):
    start = time.process_time()
    if arguments.check:
        differences += stale(page)
    else:
        update(page)
    print(f"{page.name}: {time.process_time() - start:.1f} CPU seconds", flush=True)
sys.exit("\n".join(differences) or None)
