"""The benchmarks are all listed, and say where their data come from."""

import gzip
import math
from pathlib import Path

import pytest

import benchmarks
from benchmarks.power import laws
from benchmarks.public_data import ADULT, BANK, DATA_SETS, adult, tables

FOLDER = Path(benchmarks.__file__).parent
FIGURES = (FOLDER.parent / "docs/figures.md").read_text(encoding="utf-8")


def test_the_list_holds_exactly_the_modules_that_run():
    scripts = [path.stem for path in FOLDER.glob("*.py") if "if __name__ ==" in path.read_text("utf-8")]
    assert sorted(benchmarks.BENCHMARKS) == sorted(scripts)


def test_the_figures_name_every_benchmark_and_data_set():
    assert [name for name in benchmarks.BENCHMARKS if f"benchmarks.{name}" not in FIGURES] == []
    assert [each.name for each in DATA_SETS if each.credit not in FIGURES] == []


@pytest.mark.parametrize("given", [False, True])
def test_missing_data_are_skipped_with_their_source(given, tmp_path, capsys):
    assert tables(tmp_path if given else None, BANK) == {}
    said = capsys.readouterr().out
    assert all(part in said for part in ("Skipped", "--data", *BANK.files, BANK.credit, BANK.source))


def test_files_may_be_plain_or_gzipped(tmp_path):
    (tmp_path / "tables").mkdir()
    row = "1, " * 14 + ">50K"
    (tmp_path / "tables/adult.data").write_text(f"{row}\n")
    assert not ADULT.found(tmp_path, "it")
    (tmp_path / "tables/adult.test.gz").write_bytes(gzip.compress(f"|A title\n{row}.\n{row}.\n".encode()))
    assert ADULT.found(tmp_path, "it")
    assert [adult(tmp_path, test)[1].tolist() for test in (False, True)] == [[">50K"], [">50K"] * 2]


def test_the_laws_know_their_information():
    law = laws()["A tenth flipped, 2 × 2"]
    assert law.information == pytest.approx(math.log(2) + 0.9 * math.log(0.9) + 0.1 * math.log(0.1))
    assert law.sd == pytest.approx(0.3 * math.log(9))
