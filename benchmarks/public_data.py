"""The public data that the benchmarks read from the --data folder: whose they are, and where to get them.

Each file may be plain or gzipped. None is part of this project, and nothing here downloads one.
"""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

UCI = "https://archive.ics.uci.edu/dataset"
ADULT_COLUMNS = (
    "age work fnlwgt education years marital occupation relationship race sex gain loss hours country income"
)


@dataclass(frozen=True)
class DataSet:
    name: str
    files: tuple[str, ...]
    credit: str
    terms: str
    source: str

    def __str__(self):
        return f"{self.name} ({self.credit}; {self.terms}): {', '.join(self.files)}, from {self.source}"

    def paths(self, folder):
        """Of the files that are there."""
        forms = ([folder / name, folder / f"{name}.gz"] for name in self.files)
        return [path for form in forms if (path := next(filter(Path.is_file, form), None))]

    def found(self, folder, part):
        """Whether the folder has every file. If not, says that ``part`` is skipped, and what it needs."""
        if folder is not None and len(self.paths(folder)) == len(self.files):
            return True
        print(f"Skipped {part}. It needs, under --data, {self}", flush=True)
        return False


ADULT = DataSet(
    "Adult", ("tables/adult.data", "tables/adult.test"), "Becker and Kohavi", "CC BY 4.0", f"{UCI}/2/adult"
)
BANK = DataSet(
    "Bank", ("tables/bank-full.csv",), "Moro and Cortez", "cite the authors", f"{UCI}/222/bank+marketing"
)
BIKES = DataSet(
    "Bikes", ("tables/hour.csv",), "Fanaee-T and Gama", "cite the authors", f"{UCI}/275/bike+sharing+dataset"
)
MUSHROOMS = DataSet(
    "Mushrooms", ("tables/agaricus-lepiota.data",), "Schlimmer", "cite the author", f"{UCI}/73/mushroom"
)
BANKING77 = DataSet(
    "Banking77",
    ("banking77/train.csv", "banking77/test.csv"),
    "Casanueva and others, PolyAI",
    "CC BY 4.0",
    "https://github.com/PolyAI-LDN/task-specific-datasets",
)
MNIST = DataSet(
    "MNIST",
    tuple(
        f"mnist/{part}-{kind}-ubyte" for part in ("train", "t10k") for kind in ("images-idx3", "labels-idx1")
    ),
    "LeCun, Cortes and Burges",
    "CC BY-SA 3.0",
    "https://ossci-datasets.s3.amazonaws.com/mnist/",
)
STS = DataSet(
    "STS-B",
    tuple(f"stsb/stsb-en-{part}.csv" for part in ("train", "dev", "test")),
    "Cer, Diab, Agirre, Lopez-Gazpio and Specia",
    "scores CC BY-SA 4.0, texts as their sources allow",
    "https://github.com/PhilipMay/stsb-multi-mt",
)
MARCO = DataSet(
    "MS MARCO",
    ("msmarco/msmarco_eng.json",),
    "Bajaj and others, Microsoft",
    "non-commercial research only",
    "https://microsoft.github.io/msmarco/ (docs/text-experiments.md shows how to build the file)",
)
DATA_SETS = (ADULT, BANK, BIKES, MUSHROOMS, BANKING77, MNIST, STS, MARCO)


def adult(folder, test=False):
    """The test file has a title line, and a full stop after each label."""
    rows = pd.read_csv(
        ADULT.paths(folder)[test], names=ADULT_COLUMNS.split(), skipinitialspace=True, comment="|"
    )
    return rows.drop(columns="income"), rows.income.str.rstrip(".")


def bank(folder):
    rows = pd.read_csv(*BANK.paths(folder), sep=";")
    return rows.drop(columns="y"), rows.y


def bikes(folder):
    """Without the two columns that add up to the label."""
    rows = pd.read_csv(*BIKES.paths(folder), parse_dates=["dteday"])
    return rows.drop(columns=["cnt", "casual", "registered"]), rows.cnt


def mushrooms(folder):
    rows = pd.read_csv(*MUSHROOMS.paths(folder), header=None).add_prefix("x")
    return rows.drop(columns="x0"), rows.x0


def banking77(folder):
    """The columns text and category, for the 10,003 training texts and then the 3,080 others."""
    return pd.concat(map(pd.read_csv, BANKING77.paths(folder)), ignore_index=True)


_TABLES: dict[DataSet, Callable] = {ADULT: adult, BANK: bank, BIKES: bikes, MUSHROOMS: mushrooms}


def tables(folder, *wanted):
    """The columns and label of each wanted table that is there, by name. Says which are skipped."""
    return {each.name: _TABLES[each](folder) for each in wanted if each.found(folder, "a table")}
