"""The paths for data larger than memory, with the limit lowered so that small data takes them."""

import mmap
import tempfile

import numpy as np
import pandas as pd
import pytest
from joblib.externals.loky import get_reusable_executor
from scipy import sparse
from sklearn.dummy import DummyClassifier
from sklearn.model_selection import GridSearchCV

import deepbelief as db
from deepbelief.coding.schema.summary import Summary
from deepbelief.data import arrays
from deepbelief.data.sources import load_data
from deepbelief.rows import storage
from deepbelief.rows import views as rows
from deepbelief.selection import search
from deepbelief.training import feed

rng = np.random.default_rng(0)
TABLE = pd.DataFrame(
    {
        "serial": np.arange(300) + 2**60,
        "heat": np.where(rng.random(300) < 0.1, np.nan, rng.normal(size=300)).astype("f"),
        "count": pd.array(rng.choice([0, 1, 2, None], 300), dtype="Int64"),
        "site": rng.choice(["north", "south"], 300),
        "day": pd.date_range("2024-01-01", periods=300),
    }
)


@pytest.fixture
def shrink(monkeypatch):
    def apply(*modules):
        for module in modules:
            monkeypatch.setattr(module, "MEMORY_CELLS", 100)
        monkeypatch.setattr(rows, "BLOCK_CELLS", 2000)

    return apply


def is_mapped(array):
    while isinstance(array, np.ndarray):
        array = array.base
    return isinstance(array, mmap.mmap)


def test_large_data_is_shuffled_in_runs_that_mix(shrink, monkeypatch):
    shrink(feed)
    monkeypatch.setattr(feed, "RUN_CELLS", 100)
    order = feed.shuffled(51_203, 10, np.random.default_rng(0))
    assert np.array_equal(np.sort(order), np.arange(51_203))
    assert len(np.unique(order[:5000] // 10)) <= feed.WINDOW_RUNS + 2
    # Rows that were sorted by class are not, in any batch.
    early = (order[:51_200] < 25_600).reshape(-1, 200).mean(1)
    assert np.abs(early - 0.5).max() < 0.2


@pytest.mark.parametrize("index", [[], ["serial"]])
def test_a_large_parquet_file_reads_the_same_from_disk(index, shrink, tmp_path):
    (TABLE.set_index(index) if index else TABLE).to_parquet(tmp_path / "t.parquet")
    usual = load_data(tmp_path / "t.parquet").X
    shrink(storage)
    large = load_data(tmp_path / "t.parquet").X
    pd.testing.assert_frame_equal(large, usual)
    assert all(is_mapped(large[name].to_numpy()) for name in ("heat", "count", "day"))


def test_other_processes_get_a_table_that_is_on_disk(shrink, tmp_path, monkeypatch):
    TABLE.to_parquet(tmp_path / "t.parquet")
    (temporary := tmp_path / "temporary").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(temporary))
    shrink(storage)
    X = load_data(tmp_path / "t.parquet").X
    # Large enough for joblib to pass it in a file.
    matrix = storage.to_disk(np.arange(300_000.0).reshape(1000, 300), "d").T
    get_reusable_executor().shutdown()  # Workers that exist keep their folder.
    for data, total in ((X, lambda X: X["heat"].sum()), (matrix, lambda X: X[:, 7].sum())):
        grid = GridSearchCV(DummyClassifier(), {}, cv=2, error_score="raise")
        grid.set_params(scoring=lambda _, X, y, total=total: float(total(X)))
        with search.workers(2, None):
            grid.fit(data, TABLE["site"])
        assert 2 * grid.best_score_ == pytest.approx(total(data), rel=1e-4)
    get_reusable_executor().shutdown()
    assert not [path for path in temporary.rglob("*") if path.is_file()]


def test_a_stack_learns_the_same_from_disk_with_nothing_held(shrink):
    y, weights = TABLE["site"][:200], np.arange(200) % 5

    def probabilities():
        model = db.DBNClassifier([6, 5], n_networks=1, n_epochs=2, adversarial_radius=0)
        model.set_params(layers__n_epochs=1, random_state=0)
        model.fit(TABLE[:200], y, sample_weight=weights, X_unlabeled=TABLE[200:])
        return model.predict_proba(TABLE), is_mapped(model.columns_.cells(TABLE))

    usual, mapped = probabilities()
    assert not mapped
    shrink(storage, rows)
    streamed, mapped = probabilities()
    assert mapped
    np.testing.assert_allclose(streamed, usual, atol=1e-5)


def test_narrow_rows_are_computed_from_few_wide_ones_at_a_time(shrink):
    shrink()
    wide, sizes = rng.random((300, 400)), []
    narrow = rows.Computed(lambda part: sizes.append(part.size) or part[:, :2], 2, wide)
    np.testing.assert_array_equal(narrow[10:], wide[10:, :2])
    assert max(sizes) <= 4 * rows.BLOCK_CELLS


def test_a_large_npy_file_is_mapped(shrink, tmp_path):
    np.save(tmp_path / "x.npy", values := rng.random((50, 4)))
    shrink(arrays)
    found = load_data(tmp_path / "x.npy").X
    assert is_mapped(found) and np.array_equal(found, values)


def test_a_full_disk_is_refused_beforehand(monkeypatch):
    monkeypatch.setattr(storage.shutil, "disk_usage", lambda _: type("Usage", (), {"free": 9}))
    with pytest.raises(OSError, match="TMPDIR"):
        storage.to_disk(np.ones((5, 5)), "d")


def test_sparse_columns_are_summarised_as_dense_ones(shrink):
    shrink()
    dense = rng.choice([0, 0, 0, 1, -2, 0.5, np.nan], (900, 8))
    dense[:, 0], dense[:, 1], dense[:, 2], dense[:, 3] = 0, 3, np.nan, dense[:, 3] > 0
    ours, theirs = Summary.of(sparse.csr_array(dense)), Summary.of(dense)
    for name in ("low", "high", "n_missing", "at_bounds"):
        np.testing.assert_array_equal(getattr(ours, name), getattr(theirs, name))
    np.testing.assert_array_equal(ours.sample(np.array([5, 1])), theirs.sample(np.array([5, 1])))
