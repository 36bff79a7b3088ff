import json
import os
import shutil
import sqlite3
import subprocess
import tempfile
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
import pytest


@pytest.fixture
def save(tmp_path):
    def write(content, name="table.csv", encoding="utf-8"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode(encoding))
        return path

    return write


class Sqlite:
    dialect = "sqlite"

    def select(self, table, expressions):
        """The value of each expression in each row of an Arrow table, as one list for each expression."""

        def stored(value):
            return value if isinstance(value, int | float | None) else str(value)

        with closing(sqlite3.connect(":memory:")) as database:
            texts = [" TEXT" if pa.types.is_large_string(kind) else "" for kind in table.schema.types]
            fields = [name + text for name, text in zip(map(quoted, table.column_names), texts, strict=True)]
            database.execute(f"CREATE TABLE t ({', '.join(fields)})")
            rows = [[*map(stored, row.values())] for row in table.to_pylist()]
            database.executemany(f"INSERT INTO t VALUES ({', '.join('?' * len(fields))})", rows)
            try:
                return [[row[0] for row in database.execute(f"SELECT {e} FROM t")] for e in expressions]
            except sqlite3.Error as error:
                raise RuntimeError(error) from error


class Duckdb:
    dialect = "duckdb"

    def select(self, table, expressions):
        import duckdb

        with duckdb.connect(config={"autoinstall_known_extensions": False}) as database:
            database.execute("SET TimeZone = 'Pacific/Auckland'")
            database.register("t", table)
            try:
                return [
                    [r[0] for r in database.execute(f"SELECT {e} FROM t").fetchall()] for e in expressions
                ]
            except duckdb.Error as error:
                raise RuntimeError(error) from error


@dataclass
class Postgresql:
    """A throwaway cluster that listens only on a socket in its own folder."""

    programs: Path
    folder: Path
    dialect = "postgresql"

    def call(self, program, *arguments, script=None):
        # The server refuses to run as root.
        user = {"user": "nobody"} if os.geteuid() == 0 else {}
        settings = {name: value for name, value in os.environ.items() if not name.startswith("PG")}
        done = subprocess.run(
            [self.programs / program, *arguments],
            input=script,
            capture_output=True,
            encoding="utf-8",
            cwd=self.folder,
            env={**settings, "PGTZ": "Pacific/Auckland", "PGCLIENTENCODING": "UTF8"},
            **user,
        )
        if done.returncode:
            raise RuntimeError(done.stderr)
        return done.stdout

    @staticmethod
    def type_of(kind):
        if pa.types.is_timestamp(kind):
            return "timestamptz" if kind.tz else "timestamp"
        if pa.types.is_decimal(kind):
            return "numeric"
        names = {"bool": "boolean", "float": "real", "double": "float8", "date32[day]": "date"}
        return "bigint" if pa.types.is_integer(kind) else names.get(str(kind), "text")

    def select(self, table, expressions):
        fields = ", ".join(f"{quoted(field.name)} {self.type_of(field.type)}" for field in table.schema)
        rows = ", ".join(
            f"({at}, {', '.join('NULL' if v is None else quoted(str(v), chr(39)) for v in row.values())})"
            for at, row in enumerate(table.to_pylist())
        )
        script = f"CREATE TEMP TABLE t (place int, {fields}); INSERT INTO t VALUES {rows};\n" + "".join(
            f"SELECT to_json(array_agg(v ORDER BY place)) FROM (SELECT place, {e} AS v FROM t) AS found;\n"
            for e in expressions
        )
        flags = ["-XAtq", "-v", "ON_ERROR_STOP=1", "-h", self.folder, "-U", "tester", "postgres"]
        return [json.loads(line) for line in self.call("psql", *flags, script=script).splitlines()]


def quoted(text, mark='"'):
    return mark + text.replace(mark, 2 * mark) + mark


@pytest.fixture(scope="session")
def postgresql():
    places = [os.environ["PATH"], *map(str, Path("/usr/lib/postgresql").glob("*/bin"))]
    initdb = shutil.which("initdb", path=os.pathsep.join(places))
    if initdb is None:
        pytest.skip("PostgreSQL is not installed: on Debian, apt-get install postgresql")
    with tempfile.TemporaryDirectory() as folder:  # The path of a socket must be short.
        if os.geteuid() == 0:
            shutil.chown(folder, "nobody")
        server = Postgresql(Path(initdb).resolve().parent, Path(folder))
        server.call("initdb", "-D", "data", "-U", "tester", "-A", "trust", "-E", "UTF8", "--no-locale", "-N")
        server.call("pg_ctl", "start", "-D", "data", "-l", "log", "-o", f"-h '' -k {folder} -F")
        try:
            yield server
        finally:
            server.call("pg_ctl", "stop", "-D", "data", "-m", "immediate")


@pytest.fixture(
    params=["sqlite", *(pytest.param(n, marks=pytest.mark.long) for n in ("postgresql", "duckdb"))]
)
def database(request):
    if request.param == "postgresql":
        return request.getfixturevalue("postgresql")
    return Sqlite() if request.param == "sqlite" else Duckdb()
