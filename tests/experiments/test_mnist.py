import gzip
import hashlib
import json
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
import pytest
from sklearn.datasets import load_digits

from infobound import InputError
from infobound.cli.main import main
from infobound.experiments import datasets
from infobound.experiments.datasets import CHECKSUMS, load_mnist


def idx(array):
    return (
        bytes([0, 0, 8, array.ndim])
        + np.array(array.shape, ">u4").tobytes()
        + array.astype(np.uint8).tobytes()
    )


@pytest.fixture
def folder(tmp_path):
    """The bundled digits, laid out like MNIST."""
    digits = load_digits()
    images, labels = digits.images * 15.9, digits.target
    (tmp_path / "data").mkdir()
    for name, array in zip(
        CHECKSUMS, (images[:1400], labels[:1400], images[1400:], labels[1400:]), strict=True
    ):
        (tmp_path / "data" / f"{name}.gz").write_bytes(gzip.compress(idx(array)))
    return tmp_path / "data"


@pytest.fixture
def requests(folder, tmp_path, monkeypatch):
    """Makes a loopback server of ``folder`` the mirror, and lists what it is asked for."""
    asked = []

    class Handler(SimpleHTTPRequestHandler):
        def log_request(self, *_):
            asked.append(self.path)

    with HTTPServer(("127.0.0.1", 0), partial(Handler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        sums = {
            n: hashlib.sha256(gzip.decompress((folder / f"{n}.gz").read_bytes())).hexdigest()
            for n in CHECKSUMS
        }
        monkeypatch.setattr(datasets, "MIRROR", f"http://127.0.0.1:{server.server_port}/")
        monkeypatch.setattr(datasets, "CHECKSUMS", sums)
        monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield asked
        server.shutdown()


def test_the_download_is_cached_and_a_damaged_copy_is_replaced(requests, tmp_path):
    load_mnist()
    assert np.array_equal(load_mnist().test_labels, load_digits().target[1400:])
    assert len(requests) == 4
    (tmp_path / "cache/infobound/mnist/t10k-labels-idx1-ubyte.gz").write_bytes(b"damaged")
    assert load_mnist().training_images.dtype == bool
    assert requests[4:] == ["/t10k-labels-idx1-ubyte.gz"]


@pytest.mark.parametrize(
    ("served", "message"),
    [(gzip.compress(b"other"), "checksum"), (gzip.compress(b"other")[:-9], "cut short"), (None, "--data")],
    ids=["other", "short", "absent"],
)
def test_a_bad_download_is_refused_and_not_kept(requests, folder, tmp_path, served, message):
    path = folder / "train-images-idx3-ubyte.gz"
    path.write_bytes(served) if served else path.unlink()
    with pytest.raises(InputError, match=message):
        load_mnist()
    assert not (tmp_path / "cache").exists()


@pytest.mark.parametrize(
    ("content", "message"), [(b"text", "not an idx"), (idx(np.zeros(3)), "do not match")]
)
def test_a_bad_folder_is_refused(folder, content, message):
    with pytest.raises(InputError, match="holds no train-images"):
        load_mnist(folder.parent)
    (folder / "t10k-labels-idx1-ubyte").write_bytes(content)
    with pytest.raises(InputError, match=message):
        load_mnist(folder)


@pytest.mark.parametrize(("command", "figure"), [("mnist", 4), ("mnist-deterministic", 5)])
def test_the_experiment_runs_on_the_bundled_digits(folder, tmp_path, capsys, command, figure):
    options = f"--trials 2 --epochs 4 --floor 0.5 --json --data {folder} --out {tmp_path / 'out'}"
    with pytest.raises(SystemExit) as stop:
        main(["reproduce", command, *options.split()])
    assert not stop.value.code
    printed = json.loads(capsys.readouterr().out)
    rows = {row["rule"]: row for row in printed["summary"] if row["floor"] == 0.5}
    assert [rows[rule]["answered"] for rule in ("betting test", "conventional", "paper's test")] == [1, 1, 0]
    assert rows["betting test"]["full outage"] == 0
    assert len(printed["candidates"]) == 100
    assert "not the original MNIST" in printed["statement"]
    saved = {path.name for path in (tmp_path / "out").iterdir()}
    assert {"report.html", "figure-3.png", f"figure-{figure}-floor-0.5.png"} <= saved
