import errno
import json
import os
import shutil
from concurrent.futures import ThreadPoolExecutor, wait
from itertools import count

import numpy as np
import pytest

from infobound.data.errors import InputError
from infobound.files.folder import check_free, pack_arrays, read_folder, write_folder
from infobound.files.upgrades import current_format
from infobound.files.writing import atomic_file

OLD = {"report.html": b"old", "model/weights": b"old weights", "stale/file": b"old"}
NEW = {"report.html": b"new", "model/weights": b"new weights", "fresh": b"new"}


@pytest.fixture
def folder(tmp_path):
    write_folder(tmp_path / "out", {"kind": "old", "floor": 0.5}, OLD)
    return tmp_path / "out"


def contents(path):
    saved = read_folder(path)
    return saved.certificate["kind"], {name: saved.read(name) for name in saved.names}


def edit_certificate(folder, change):
    certificate = json.loads((folder / "certificate.json").read_text())
    change(certificate)
    (folder / "certificate.json").write_text(json.dumps(certificate))


def test_round_trip(tmp_path, folder):
    files = {"a.npz": pack_arrays({"w": np.eye(2)}), "copy": folder / "model"}
    write_folder(tmp_path / "a" / "b", {"kind": "k", "names": {2: "é", 10: (1, 2)}}, files)
    saved = read_folder(tmp_path / "a" / "b")
    np.testing.assert_array_equal(saved.arrays("a.npz")["w"], np.eye(2))
    assert saved.read("copy/weights") == b"old weights"
    assert (saved.certificate["format_version"], saved.certificate["versions"]["numpy"]) == (
        current_format(),
        np.__version__,
    )
    with pytest.raises(InputError, match="holds no other"):
        saved.read("other")


def test_nothing_is_pickled():
    with pytest.raises(InputError, match="Python objects"):
        pack_arrays({"a": np.array([{}])})


def test_force_replaces_the_result_and_nothing_else(folder):
    (folder / "model" / "mine.txt").write_text("mine")
    with pytest.raises(InputError, match="--force"):
        write_folder(folder, {"kind": "new"}, NEW)
    with pytest.raises(InputError, match="not part of the earlier result"):
        write_folder(folder, {"kind": "new"}, {"model/mine.txt": b""}, force=True)
    assert contents(folder) == ("old", OLD)
    write_folder(folder, {"kind": "new"}, NEW, force=True)
    assert contents(folder) == ("new", NEW)
    assert (folder / "model" / "mine.txt").read_text() == "mine"
    assert sorted(os.listdir(folder)) == ["certificate.json", "fresh", "model", "report.html"]


@pytest.mark.parametrize("name", ["thesis.txt", "certificate.json"])
def test_other_folders_and_files_are_never_replaced(tmp_path, name):
    (tmp_path / name).write_text("{}")
    for path in (tmp_path, tmp_path / name, tmp_path / name / "below"):
        with pytest.raises(InputError, match="choose"):
            check_free(path, force=True)


def test_the_working_directory_can_hold_the_result(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_folder(".", {"kind": "old"}, OLD)
    write_folder(".", {"kind": "new"}, NEW, force=True)
    assert contents(".") == ("new", NEW)


def test_a_stop_at_any_step_leaves_one_whole_result(tmp_path, folder, monkeypatch):
    """Before each change to the disk, copy the folder as a kill would leave it."""
    states, numbers = [], count()

    def after_a_copy(call):
        def wrapped(*arguments, **keywords):
            states.append(shutil.copytree(folder, tmp_path / str(next(numbers))))
            return call(*arguments, **keywords)

        return wrapped

    with monkeypatch.context() as patch:
        for name in ("fsync", "rename", "replace", "unlink", "rmdir"):
            patch.setattr(os, name, after_a_copy(getattr(os, name)))
        write_folder(folder, {"kind": "new"}, NEW, force=True)
    found = [contents(state) for state in states]
    assert all(result in (("old", OLD), ("new", NEW)) for result in found)
    assert {kind for kind, _ in found} == {"old", "new"}
    for state in states:
        write_folder(state, {"kind": "third"}, OLD, force=True)


def test_a_full_disk_leaves_the_earlier_result(tmp_path, folder, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    before = sorted(tmp_path.rglob("*"))
    monkeypatch.setattr(os, "fsync", full)
    for path in (folder, tmp_path / "fresh"):
        with pytest.raises(OSError, match="No space"):
            write_folder(path, {"kind": "new"}, NEW, force=True)
    assert contents(folder) == ("old", OLD)
    assert sorted(tmp_path.rglob("*")) == before


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda f: edit_certificate(f, lambda c: c.update(floor=0.9)), "certificate.json has changed"),
        (lambda f: edit_certificate(f, lambda c: c["checksums"].pop("report.html")), "has changed"),
        (lambda f: edit_certificate(f, lambda c: c.update(format_version=current_format() + 1)), "newer"),
        (lambda f: edit_certificate(f, lambda c: c.pop("checksums")), "damaged"),
        (lambda f: (f / "certificate.json").write_text('{"kind'), "not valid JSON"),
        (lambda f: (f / "certificate.json").write_text("[]"), "damaged"),
        (lambda f: (f / "certificate.json").unlink(), "no certificate.json"),
        (lambda f: (f / "model/weights").write_bytes(b"old weighty"), "model/weights has changed"),
        (lambda f: (f / "model/weights").unlink(), "model/weights is missing"),
        (shutil.rmtree, "not a folder"),
    ],
)
def test_damage_is_named(folder, damage, message):
    damage(folder)
    with pytest.raises(InputError, match=message):
        read_folder(folder)


def test_the_layout_of_the_certificate_does_not_matter(folder):
    edit_certificate(folder, lambda certificate: None)
    assert contents(folder) == ("old", OLD)


@pytest.mark.parametrize(
    "name", ["../mine.txt", "{}/mine.txt", "a/../../mine.txt", "..\\mine.txt", "C:mine.txt"]
)
def test_names_stay_inside_the_folder(tmp_path, folder, name):
    name = name.format(tmp_path)
    (tmp_path / "mine.txt").write_text("mine")
    with pytest.raises(InputError, match="cannot be the name"):
        write_folder(tmp_path / "new", {"kind": "k"}, {name: b""})
    edit_certificate(folder, lambda certificate: certificate["checksums"].update({name: "0"}))
    with pytest.raises(InputError, match="outside the folder"):
        read_folder(folder)
    with pytest.raises(InputError, match="not an infobound result"):
        write_folder(folder, {"kind": "new"}, NEW, force=True)
    assert (tmp_path / "mine.txt").read_text() == "mine"


def test_a_linked_subfolder_is_not_emptied(tmp_path, folder):
    (folder / "model").rename(tmp_path / "moved")
    (folder / "model").symlink_to(tmp_path / "moved")
    write_folder(folder, {"kind": "new"}, {}, force=True)
    assert (tmp_path / "moved" / "weights").exists()


@pytest.mark.parametrize("paused_at", ["rename", "replace"])
def test_of_two_saves_at_once_one_is_refused(tmp_path, monkeypatch, paused_at):
    """The second runs just when the first has found the place free, and is about to commit."""

    def save(content):
        if paused_at == "rename":
            return write_folder(tmp_path / "out", {"kind": "k"}, {"file": content})
        with atomic_file(tmp_path / "out") as stream:
            stream.write(content)

    commit, second = getattr(os, paused_at), []

    def commit_late(*arguments):
        if not second:
            monkeypatch.setattr(os, paused_at, commit)
            second.append(pool.submit(save, b"second"))
            wait(second, timeout=0.3)
        commit(*arguments)

    monkeypatch.setattr(os, paused_at, commit_late)
    with ThreadPoolExecutor(1) as pool:
        save(b"first")
    with pytest.raises(InputError, match="already"):
        second[0].result()
    assert (tmp_path / ("out/file" if paused_at == "rename" else "out")).read_bytes() == b"first"
