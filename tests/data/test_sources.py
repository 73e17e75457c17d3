import gzip
import hashlib
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image
from scipy import sparse

from deepbelief.data import datasets, images
from deepbelief.data.sources import load_data

X = np.arange(60, dtype=np.uint8).reshape(3, 4, 5)
Y = np.array([2, 0, 1], dtype=np.uint8)


def idx(array):
    return bytes([0, 0, 8, array.ndim]) + np.array(array.shape, ">u4").tobytes() + array.tobytes()


IDX_FILES = {
    "train-images-idx3-ubyte.gz": gzip.compress(idx(X)),
    "train-labels-idx1-ubyte.gz": gzip.compress(idx(Y)),
    "t10k-images-idx3-ubyte": idx(X[:2]),
    "t10k-labels-idx1-ubyte": idx(Y[:2]),
}


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("DEEPBELIEF_DATA", raising=False)
    monkeypatch.setenv("DEEPBELIEF_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(datasets, "DOWNLOADS", {})


def save_image(name, pixels):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(name)


def test_a_table_comes_whole():
    Path("t.csv").write_text("a,b\n1,x\n")
    data = load_data("t.csv")
    assert (list(data.X), data.y, data.is_images) == (["a", "b"], None, False)


def test_arrays_keep_shape_and_dtype():
    np.save("a.npy", X)
    np.savez("one.npz", X)
    np.savez("pair.npz", X=X, y=Y)
    for name in ("a.npy", "one.npz", "pair.npz"):
        assert_array_equal(load_data(name, "test").X, X, strict=True)
        assert load_data(name).is_images
    assert_array_equal(load_data("pair.npz").y, Y)


def test_parts():
    np.savez("a.npz", X_train=X, y_train=Y, X_valid=X[:1], y_valid=Y[:1], X_test=X[1:])
    train, test = load_data("a.npz"), load_data("a.npz", "test")
    assert [len(a) for a in (train.X, train.y, train.X_val, train.y_val)] == [3, 3, 1, 1]
    assert (len(test.X), test.y, test.X_val) == (2, None, None)


def test_sparse_stays_sparse():
    sparse.save_npz("s.npz", sparse.coo_array(X[0]))
    assert_array_equal(load_data("s.npz").X.toarray(), X[0])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ({"X_train": X}, "no test part"),
        ({"a": X, "b": Y}, "no test part"),
        ({"X": X, "y": Y[:2]}, "3 rows but labels of shape"),
        ({"X": X[:0]}, "needs rows"),
        ({"X": np.array([{}])}, "pickled objects are never loaded"),
        (
            {"format": "csr", "shape": [1, 2], "data": [1], "indices": [9], "indptr": [0, 1]},
            "not a sparse matrix",
        ),
    ],
)
def test_bad_arrays(content, message):
    np.savez("a.npz", **content)
    with pytest.raises(ValueError, match=message):
        load_data("a.npz", "test")


def test_idx_folder():
    for name, content in IDX_FILES.items():
        Path(name).write_bytes(content)
    assert_array_equal(load_data(".").X, X, strict=True)
    assert_array_equal(load_data(".", "test").y, Y[:2])
    Path("t10k-images-idx3-ubyte").write_bytes(idx(X)[:-1])
    with pytest.raises(ValueError, match="damaged"):
        load_data(".", "test")
    Path("t10k-images-idx3-ubyte").unlink()
    with pytest.raises(ValueError, match="no test part"):
        load_data(".", "test")


def test_image_folder():
    for name, pixels in zip(("cat/1.png", "cat/2.PNG", "dog/1.bmp"), X, strict=True):
        save_image(f"pets/{name}", pixels)
    Path("pets/cat/._1.png").touch()
    Path("pets/notes.txt").touch()
    data = load_data("pets")
    assert_array_equal(data.X, X, strict=True)
    assert data.y.tolist() == ["cat", "cat", "dog"]
    assert data.names == ["cat/1.png", "cat/2.PNG", "dog/1.bmp"]
    assert load_data("pets/cat").y is None
    assert load_data("pets/dog/1.bmp").X.shape == (1, 4, 5)
    save_image("pets/loose.png", X[0])
    with pytest.raises(ValueError, match=r"loose\.png lies outside"):
        load_data("pets")


def test_images_of_mixed_size_depth_and_colour():
    save_image("a.png", np.full((2, 3), 0x8000, dtype=np.uint16))
    save_image("b.png", np.zeros((4, 4, 4), dtype=np.uint8))
    deep, transparent = load_data(".").X
    assert_array_equal(deep, np.full((2, 3, 3), 0x8000, dtype=np.uint16), strict=True)
    assert_array_equal(transparent, np.full((4, 4, 3), 65535))


def test_train_and_test_folders_are_parts_not_classes():
    save_image("train/cat/1.png", X[0])
    save_image("test/dog/1.png", X[1])
    assert [load_data(".", part).y.tolist() for part in ("train", "test")] == [["cat"], ["dog"]]


def test_unreadable_images(monkeypatch):
    Path("a.png").write_text("not a picture")
    with pytest.raises(ValueError, match=r"a\.png is damaged"):
        load_data(".")
    monkeypatch.setattr(images, "find_spec", lambda name: None)
    with pytest.raises(ValueError, match=r"deepbelief\[images\]"):
        load_data(".")


def test_digits_are_split_by_class():
    train, test = load_data("digits"), load_data("Digits", "test")
    assert (train.X.shape, test.X.shape) == ((1347, 8, 8), (450, 8, 8))
    np.testing.assert_allclose(np.bincount(train.y) / 3, np.bincount(test.y), atol=1)
    assert not {image.tobytes() for image in train.X} & {image.tobytes() for image in test.X}


def test_a_path_wins_over_the_data_folder_which_wins_over_a_built_in_set(monkeypatch):
    Path("sets").mkdir()
    np.savez("sets/digits.npz", X_train=X)
    monkeypatch.setenv("DEEPBELIEF_DATA", "sets")
    assert len(load_data("digits").X) == 3
    Path("digits").write_text("a\n1\n")
    assert len(load_data("digits").X) == 1


@pytest.mark.parametrize(("name", "message"), [("usps", "OpenML"), ("typo.csv", "one of digits")])
def test_absent_sets(name, message):
    with pytest.raises(FileNotFoundError, match=message):
        load_data(name)


@pytest.fixture
def server(monkeypatch):
    site = SimpleNamespace(files=dict(IDX_FILES), requests=[])

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            site.requests.append(self.path)
            content = site.files.get(self.path[1:])
            self.send_response(404 if content is None else 200)
            self.end_headers()
            self.wfile.write(content or b"")

    with HTTPServer(("127.0.0.1", 0), Handler) as http:
        threading.Thread(target=http.serve_forever, args=(0.01,), daemon=True).start()
        checksums = {name: hashlib.sha256(data).hexdigest() for name, data in IDX_FILES.items()}
        address = f"http://127.0.0.1:{http.server_port}/"
        datasets.DOWNLOADS["toy"] = datasets.Download(address, checksums)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield site
        http.shutdown()


def test_downloads_are_cached_and_mended(server):
    assert_array_equal(load_data("toy").X, X)
    assert_array_equal(load_data("toy", "test").y, Y[:2])
    assert len(server.requests) == 4
    Path("cache/toy/train-images-idx3-ubyte.gz").write_bytes(b"damaged")
    assert_array_equal(load_data("toy").X, X)
    assert len(server.requests) == 5


@pytest.mark.parametrize(("content", "message"), [(b"other", "checksum"), (None, "status 404")])
def test_failed_downloads_leave_nothing(server, content, message):
    server.files["train-images-idx3-ubyte.gz"] = content
    with pytest.raises(OSError, match=message):
        load_data("toy")
    assert not list(Path("cache/toy").iterdir())
