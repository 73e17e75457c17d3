"""Files of every format version still open, and give the outputs that they gave when written.

Running this file as a script writes the files of the current version, if there are none yet.
"""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import deepbelief as db
from deepbelief.persistence.archive import FORMAT_VERSION

FOLDER = Path(__file__).parent
ROW = np.arange(60)
Y = np.array(["a", "b", "c"])[ROW % 3]
COUNTS = ROW[:, None] % [2, 3, 5, 7]
IMAGES = (ROW[:, None, None] * np.arange(16) * np.arange(16)[:, None] % 251).astype("u1")
TABLE = pd.DataFrame({"u": np.sin(ROW), "v": 1e3 * np.cos(ROW), "kind": Y[::-1], "flag": ROW % 2})
DATED = TABLE.assign(
    day=pd.date_range("2024-01-01", periods=60, freq="5h", tz="Asia/Tokyo"),
    open=ROW % 3 == 0,
    count=(ROW**2 % 50).astype(float),
    serial=ROW,
)
GAPS = TABLE.assign(u=TABLE["u"].mask(ROW % 4 == 0))


def cases():
    quick, layers = (
        {"n_epochs": 2, "random_state": 0},
        [db.RBM(3, init=db.DenoisingAutoencoder()), 2, 2],
    )
    network = db.DBNClassifier(layers, skips=[(0, 2)], n_networks=2, **quick)
    return {
        "rbm": (db.RBM(3, **quick), TABLE, None),
        "autoencoder": (db.DenoisingAutoencoder(3, **quick), TABLE, None),
        "dbn": (db.DBN(layers, skips=[(0, 2)], **quick), TABLE, None),
        "classifier": (network, TABLE, Y),
        "regressor": (db.DBNRegressor([3], n_networks=2, **quick), TABLE, ROW),
        "prior": (db.PriorKnowledgeClassifier(network, prior_estimator=network), TABLE, Y),
        "nade_table": (db.NADE(3, n_orderings=2, **quick), TABLE, None),
        "nade_dated": (db.NADE(3, n_orderings=1, **quick), DATED, None),
        "named_units": (db.DBNClassifier([db.RBM(3, visible="gaussian")], **quick), GAPS, Y),
        "annealed": (db.RBM(24, **quick), np.hstack([COUNTS % 2] * 6), None),
        "nade_binary": (db.NADE(3, n_orderings=2, **quick), COUNTS % 2, None),
        "made": (db.MADE(3, n_orderings=2, **quick), TABLE, None),
        "mixture": (db.BernoulliMixture(2, **quick), TABLE, None),
        "docnade": (db.DocNADE(3, **quick), COUNTS, None),
        "supdocnade": (
            db.SupDocNADEClassifier(3, visual_words=db.VisualWords(4), **quick),
            IMAGES,
            Y,
        ),
    }


def outputs(model, X):
    methods = (
        "predict_proba" if hasattr(model, "classes_") else "predict",
        "transform",
        "score_samples",
    )
    return np.column_stack([getattr(model, m)(X[:6]) for m in methods if hasattr(model, m)])


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
@pytest.mark.parametrize("name", cases())
def test_old_files(version, name):
    model = db.load(FOLDER / f"v{version}" / f"{name}.safetensors")
    wanted = np.load(FOLDER / f"v{version}" / "outputs.npz")[name]
    np.testing.assert_allclose(outputs(model, cases()[name][1]), wanted, rtol=1e-4, atol=1e-5)


def test_format_1_keeps_its_partition_function_and_its_types():
    assert db.load(FOLDER / "v1/annealed.safetensors").log_partition() == pytest.approx(
        np.load(FOLDER / "v1/outputs.npz")["partition"]
    )
    model = db.load(FOLDER / "v1/nade_dated.safetensors")
    rows = model.sample(20, random_state=0)
    assert [dtype.kind for dtype in rows.dtypes] == list("ffOfMbff")
    assert (rows["count"] % 1 == 0).all() and rows["serial"].isna().all()
    assert model.impute(DATED.assign(day=DATED["day"].shift()))["day"].dtype == DATED["day"].dtype


def test_format_1_gains_the_stages_of_its_history():
    def stages(name):
        return {entry["stage"] for entry in db.load(FOLDER / f"v1/{name}.safetensors").history_}

    assert stages("regressor") == {"layer 0", "fine-tuning"}
    assert stages("nade_binary") == stages("rbm") == {"training"}


@pytest.mark.parametrize("name", cases())
def test_a_migrated_model_is_saved_whole(name, tmp_path):
    old = db.load(FOLDER / f"v1/{name}.safetensors")
    old.save(tmp_path / "new")
    new, X = db.load(tmp_path / "new"), cases()[name][1]
    assert vars(new).keys() == vars(old).keys()
    np.testing.assert_array_equal(outputs(new, X), outputs(old, X))


if __name__ == "__main__":
    folder, results = FOLDER / f"v{FORMAT_VERSION}", {}
    folder.mkdir()
    for name, (model, X, y) in cases().items():
        results[name] = outputs(model.fit(X, y), X)
        model.save(folder / f"{name}.safetensors")
    np.savez(folder / "outputs.npz", **results)
