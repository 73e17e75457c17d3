"""Frames with categories, dates, identifiers and gaps go straight in, and come back out."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import deepbelief as db

rng = np.random.default_rng(0)
SITE = rng.choice(["north", "south", "east"], 300)
TABLE = pd.DataFrame(
    {
        "sample_id": np.arange(300),
        "site": SITE,
        "load": np.where(SITE == "north", 900, 100) + 10 * rng.standard_normal(300),
        "heat": rng.standard_normal(300),
        "open": SITE != "east",
        "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 60, 300), "D"),
    }
)
GAPS = TABLE.assign(
    load=TABLE["load"].mask(np.arange(300) % 7 == 0),
    site=TABLE["site"].mask(np.arange(300) % 7 == 1),
)
LABEL = np.where(SITE == "south", "bad", "good")


@pytest.fixture(scope="module")
def classifier():
    return db.DBNClassifier(quality="fast", random_state=0).fit(GAPS, LABEL)


def test_a_raw_table_is_learned(classifier):
    assert classifier.columns_.kinds == [
        "ignore",
        "category",
        "number",
        "number",
        "category",
        "date",
    ]
    assert classifier.score(TABLE, LABEL) > 0.98


def test_columns_match_by_name(classifier):
    wanted = classifier.predict_proba(GAPS)
    messy = GAPS.iloc[:, :0:-1].assign(extra="x", site=" " + GAPS["site"].str.upper() + ".")
    np.testing.assert_array_equal(classifier.predict_proba(messy.rename(columns=str.title)), wanted)
    np.testing.assert_array_equal(classifier.predict_proba(pl.from_pandas(GAPS)), wanted)
    with pytest.raises(ValueError, match="lacks columns that the model needs: 'heat'"):
        classifier.predict(GAPS.drop(columns="heat"))


def test_unseen_categories_work_and_odd_cells_do_not(classifier):
    assert set(classifier.predict(TABLE.assign(site="west"))) <= {"bad", "good"}
    odd = TABLE.astype({"load": object})
    odd.loc[4, "load"] = "broken"
    with pytest.raises(ValueError, match="'load' has 'broken' in row 5"):
        db.DBNClassifier().fit(odd, LABEL)
    with pytest.raises(ValueError, match="'heat' has an infinity in row 1"):
        classifier.predict(TABLE.assign(heat=np.inf))


@pytest.mark.parametrize(
    "model",
    [
        db.RBM(12, n_epochs=300, learning_rate=0.02),
        db.NADE(32, n_orderings=1, n_epochs=80),
        db.BernoulliMixture(8),
    ],
    ids=lambda model: type(model).__name__,
)
def test_imputing_sampling_and_scoring_in_the_users_values(model, tmp_path):
    model.set_params(random_state=0).fit(GAPS).save(tmp_path / "model")
    model = db.load(tmp_path / "model")
    filled = model.impute(GAPS)
    pd.testing.assert_frame_equal(filled.mask(GAPS.isna()), GAPS)
    gaps = GAPS.isna()
    assert (filled["site"] == SITE)[gaps["site"]].mean() > 0.9
    assert (filled["load"] - TABLE["load"])[gaps["load"]].abs().mean() < 100
    assert isinstance(model.impute(pl.from_pandas(GAPS.head(9))), pl.DataFrame)

    samples = model.sample(200, random_state=0)
    assert list(samples) == list(TABLE) and samples["day"].dtype.kind == "M"
    assert set(samples["site"]) == set(SITE) and samples["open"].dtype == bool
    assert ((samples["load"] > 500) == (samples["site"] == "north")).mean() > 0.9
    assert (
        model.score_samples(TABLE.head(9).assign(site="west")).max()
        < model.score_samples(TABLE).min()
    )


def test_a_value_outside_a_named_unit_names_its_column():
    frame = pd.DataFrame({"a": [0, 1, 1], "b": [0, 2, 1]})
    with pytest.raises(ValueError, match="'b' has the value 2, outside the range of its bernoulli"):
        db.RBM(visible="bernoulli").fit(frame)
    with pytest.raises(ValueError, match="'a' has the value 0, outside the range of its spin"):
        db.RBM(visible={"a": "spin"}).fit(frame)
    with pytest.raises(ValueError, match="'a' has the value 0, outside the range of its spin"):
        db.RBM(visible="spin").fit(pd.DataFrame({"a": [-1, 0, 1]}))


def test_pixels_are_scaled_together():
    images = rng.integers(0, 256, (50, 6, 6)).astype("u1")
    images[:, 0, 0] //= 8
    images[0, 1, :2] = 0, 255
    rows = images.reshape(50, -1)
    for model in (
        db.RBM(2, n_epochs=1, random_state=0),
        db.DBNRegressor([2], n_epochs=1, n_networks=1, random_state=0),
    ):
        np.testing.assert_allclose(
            model.fit(images, np.arange(50)).coding_.encode(rows), rows / 255, atol=1e-6
        )


def test_models_that_cannot_fit_in_memory_are_refused_at_once():
    with pytest.raises(ValueError, match=r"would need .* GiB"):
        db.DBNClassifier([10**11], random_state=0).fit(TABLE, LABEL)
    with pytest.raises(ValueError, match="'code' has 1,500 categories"):
        db.NADE().fit(pd.DataFrame({"code": [f"c{i % 1500}" for i in range(3000)]}))


def test_unlabelled_rows_may_bring_new_categories():
    model = db.DBNClassifier(quality="fast", random_state=0)
    model.fit(TABLE[:100], LABEL[:100], X_unlabeled=TABLE[100:].replace({"site": {"east": "west"}}))
    assert model.score(TABLE, LABEL) > 0.9


def test_a_third_value_in_a_two_valued_column_counts_as_missing():
    table = TABLE[["open", "load"]].replace({"open": {True: "yes", False: "no"}})
    model = db.DBN([3, 2], n_epochs=2, random_state=0).fit(table)
    for transformer in (model, model.layers_[0]):
        unseen, missing = (transformer.transform(table.assign(open=x)) for x in ("maybe", None))
        np.testing.assert_array_equal(unseen, missing)


def test_a_generative_model_does_not_invent_an_empty_column():
    with pytest.raises(ValueError, match="'heat' has no values"):
        db.NADE().fit(TABLE.assign(heat=np.nan))
