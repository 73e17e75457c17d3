"""Columns that other people's frames hold: each is learned, matched and given back rightly."""

import datetime
import decimal
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import deepbelief as db
from deepbelief.coding.schema.columns import Columns

pytestmark = pytest.mark.filterwarnings("error::deepbelief.DataWarning")

N = 200
rng = np.random.default_rng(0)
U, V = rng.random(N), rng.random(N)
FLAG = U > 0.5


def classifier(**settings):
    quick = {"n_epochs": 30, "n_networks": 1, "pretrain": False, "random_state": 0}
    return db.DBNClassifier(**{"layers": [8]} | quick | settings)


def regressor(**settings):
    quick = {"n_epochs": 60, "n_networks": 1, "pretrain": False, "random_state": 0}
    return db.DBNRegressor([16], **quick | settings)


def density(**settings):
    return db.BernoulliMixture(2, n_epochs=20, random_state=0, **settings)


def only_warning(call, *arguments):
    with warnings.catch_warnings(record=True, action="always") as caught:
        call(*arguments)
    (warning,) = [each for each in caught if each.category is db.DataWarning]
    assert warning.filename == __file__ and "\n" not in str(warning.message)
    return str(warning.message)


def test_the_training_spelling_decides_where_new_text_proves_nothing():
    grams = rng.integers(10_000, 50_000, N) / 10
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 300, N), "D")
    german = [f"{value:,.1f}".translate(str.maketrans(",.", ".,")) for value in grams]
    model = regressor().fit(pd.DataFrame({"weight": german, "day": days.strftime("%d/%m/%Y")}), U)
    typed = model.predict(pd.DataFrame({"weight": [4500.0], "day": [pd.Timestamp("2024-03-04")]}))
    assert model.predict(pd.DataFrame({"weight": ["4.500"], "day": ["04/03/2024"]})) == typed
    american = pd.DataFrame({"weight": ["4,500", "4,100.5"], "day": ["03/04/2024", "03/30/2024"]})
    assert model.predict(american)[0] == pytest.approx(typed[0])


@pytest.mark.parametrize("other", [(0, 1), (0.0, 1.0), ("FALSE", "true"), ("no", "Yes")])
def test_true_and_false_match_however_they_are_said(other):
    frames = [
        pd.DataFrame({"flag": FLAG, "v": V}),
        pd.DataFrame({"flag": np.array(other)[1 * FLAG], "v": V}),
    ]
    for trained, given in (frames, frames[::-1]):
        model = classifier().fit(trained, FLAG)
        assert_array_equal(model.predict_proba(given), model.predict_proba(trained))


def test_labels_that_say_true_and_false_match_too():
    from deepbelief.selection.evaluation import evaluate

    model = classifier().fit(U[:, None], FLAG, X_val=U[:, None], y_val=1 * FLAG)
    assert evaluate(model, U[:, None], 1 * FLAG)["accuracy"] == model.score(U[:, None], FLAG)


@pytest.mark.parametrize(
    "make",
    [
        lambda a, b, order: pa.table({"a": a, "b": b}).select(order),
        lambda a, b, order: pl.DataFrame({"a": a, "b": b})[:, order].lazy(),
        lambda a, b, order: pd.DataFrame({0: a, 1: b}).iloc[:, order],
        lambda a, b, order: pd.DataFrame({400: a, 410: b}).iloc[:, order],
    ],
)
def test_any_frame_matches_by_name(make):
    model = classifier().fit(make(U, V, [0, 1]), FLAG)
    assert_array_equal(model.predict_proba(make(U, V, [1, 0])), model.predict_proba(np.c_[U, V]))


def test_other_whole_number_names_are_not_matched_by_position():
    model = classifier().fit(pd.DataFrame({400: U, 410: V}), FLAG)
    with pytest.raises(ValueError, match="lacks columns that the model needs: 410"):
        model.predict(pd.DataFrame({400: U, 420: V}))


MINUTES = (U * 1400).astype(int)


@pytest.mark.parametrize(
    ("name", "cells", "kind"),
    [
        ("month", [f"{1950 + m // 120}-{m // 10 % 12 + 1:02}" for m in MINUTES], "date"),
        ("start", [f"{m // 60:02}.{m % 60:02}.00" for m in MINUTES], "time"),
        ("start", [datetime.time(m // 60, m % 60) for m in MINUTES], "time"),
        ("took", [f"{m // 60}h {m % 60}m" for m in MINUTES], "duration"),
        ("engine", [f"{600 + m} CC" for m in MINUTES], "number"),
        ("age", [f"{m // 15:02}" for m in MINUTES], "number"),
        ("departure", [f"{m // 60:02}{m % 60 // 10}0" for m in MINUTES], "number"),
        ("count", np.r_[2**63 - 1, MINUTES[1:] // 10], "number"),
        ("reynolds_number", (U * 1e9).astype(int), "number"),
        ("nanoseconds", (1.7e18 + U * 1e16).astype(int), "number"),
    ],
)
def test_columns_that_carry_information_are_learned(name, cells, kind):
    X = pd.DataFrame({name: cells, "v": V})
    model = regressor().fit(X[:150], U[:150])
    assert model.columns_.kinds[0] == kind and model.score(X[150:], U[150:]) > 0.9


def test_what_is_left_out_is_named_once():
    X = pd.DataFrame(
        {"order_no": range(N), "name": [f"p{i}x" for i in range(N)], "u": U, "notes": None}
    )
    model = db.PriorKnowledgeClassifier(classifier(), prior_estimator=classifier())
    message = only_warning(model.fit, X, FLAG)
    assert "identifiers: 'order_no', 'name' (columns=" in message and "empty: 'notes'" in message
    assert "'u'" not in message and model.score(X[["u"]], FLAG) > 0.9


def test_the_cell_that_made_text_of_a_column_is_named():
    X = pd.DataFrame({"mileage": [f"{m % 50} kmpl" for m in MINUTES[1:]] + ["17 km/kg"]})
    assert "'mileage' because of '17 km/kg'" in only_warning(classifier().fit, X, FLAG)


def test_codes_keep_their_zeros_and_their_last_digits():
    accounts = 123456789012345678 + 1 * FLAG
    X = pd.DataFrame({"zip": np.where(V > 0.5, "02139", "94110"), "account": accounts})
    assert classifier().fit(X, FLAG).score(X.astype({"zip": int, "account": str}), FLAG) == 1
    drawn = density().fit(X).sample(50, 0)
    assert set(drawn["zip"]) == set(X["zip"]) and set(drawn["account"]) == set(accounts)


def test_units_convert_or_are_refused():
    model = regressor().fit(pd.DataFrame({"w": [f"{m} g" for m in MINUTES], "share": 100 * V}), U)
    assert model.predict(pd.DataFrame({"w": ["0.7 kg"], "share": 15})) == model.predict([[700, 15]])
    with pytest.raises(ValueError, match="'7 km' in row 1, which is not a number of g"):
        model.predict(pd.DataFrame({"w": ["7 km"], "share": 15}))
    with pytest.raises(ValueError, match="'share' has per cent signs"):
        model.predict(pd.DataFrame({"w": 700, "share": ["20", "20", "15%"]}))
    with pytest.raises(ValueError, match="'T' in row 1"):
        model.predict(pd.DataFrame({"w": [700], "share": "T"}))
    filled = (
        density()
        .fit(pd.DataFrame({"w": ["5 kg", "5 kg"]}))
        .impute(pd.DataFrame({"w": ["5000 g", None]}))
    )
    assert filled["w"].tolist() == ["5000 g", "5 kg"]


def test_one_dissenting_column_does_not_change_how_the_others_are_read():
    columns, _ = Columns.learn(pd.DataFrame({"a": ["0,5"], "q": ["1"], "km": ["4.500"]}))
    new = pd.DataFrame({"a": ["0,5", "0,7"], "q": ["1", "2.5"], "km": ["4.500", "3.200"]})
    assert columns.cells(new)[0, 2] == columns.cells(new[:1])[0, 2] == 4500


def test_declaring_zero_missing_spares_no_and_false():
    X = pd.DataFrame({"sex": ["F", "M"], "open": [False, True], "n": [0, 70], "w": ["N", "S"]})
    assert np.isnan(Columns.learn(X, missing=[0])[1][0]).tolist() == [False, False, True, False]
    assert np.isnan(Columns.learn(X, missing=["N"])[1][0]).tolist() == [False, False, False, True]


OZONE = np.where(V < 0.3, -200, np.round(10 + 70 * U, 1))


def test_a_common_outlying_value_is_its_own_case():
    X, y = pd.DataFrame({"ozone": OZONE}), np.where(V < 0.3, 0.5, U)
    model = regressor(coding="linear", n_epochs=200)
    assert "-200 in 'ozone'" in (message := only_warning(model.fit, X, y)) and "missing=" in message
    assert model.score(X, y) > 0.95
    ends = np.where(
        V < 0.3, "9999-12-31", [f"2024-{1 + m % 12:02}-{1 + m % 28:02}" for m in MINUTES]
    )
    for column in (ends, np.where(V < 0.3, ends, "2025-06-30")):
        assert "9999-12-31 in 'ends'" in only_warning(model.fit, pd.DataFrame({"ends": column}), y)


def test_a_density_gives_such_a_value_its_share_and_stays_normalised():
    only_warning((model := density()).fit, np.c_[OZONE])
    drawn = model.sample(2000, 0)[:, 0]
    assert (drawn == -200).mean() == pytest.approx((V < 0.3).mean(), abs=0.04)
    assert drawn[drawn != -200].min() > -60 and 35 < model.impute([[np.nan]])[0, 0] < 55
    line = np.linspace(-100, 200, 3001)[:, None]
    with warnings.catch_warnings(action="ignore"):
        mass = np.exp(model.score_samples(line)).sum() * 0.1 + np.exp(model.score([[-200]]))
    assert mass == pytest.approx(1, abs=0.002)


@pytest.mark.parametrize(
    "values",
    [np.where(V < 0.8, 0, 1000 + U), np.minimum(U, 0.7), 10.0 ** (MINUTES % 4), MINUTES % 5 - 1],
    ids=["zeros", "a ceiling", "doses", "from -1"],
)
def test_ordinary_common_values_are_not_special(values):
    assert density().fit(np.c_[values, V]).columns_.profile.special == {}


@pytest.mark.parametrize(
    "container", [np.asarray, pd.DataFrame, lambda X: pd.DataFrame(X).astype(str)]
)
def test_a_declared_value_is_a_gap_then_and_later(container):
    X, gaps = np.c_[OZONE, U], np.c_[np.where(OZONE < 0, np.nan, OZONE), U]
    model = density(missing=[-200]).fit(container(X))
    assert_array_equal(model.score_samples(container(X)), density().fit(gaps).score_samples(gaps))
    assert np.asarray(model.impute(container(X)), float).min() >= 0


@pytest.mark.parametrize("width", [31, 32, 60])
def test_survey_answers_are_categories_however_many(width):
    answers = np.random.default_rng(0).integers(1, 6, (N, width))
    assert (
        db.RBM(2, n_epochs=1, random_state=0).fit(answers).coding_.units.mask("categorical").all()
    )
    assert not classifier(n_epochs=1).fit(answers, FLAG).coding_.shared


def test_bins_are_given_when_they_are_asked_for():
    pixels = np.random.default_rng(0).integers(0, 2, (N, 36)) * (255 - MINUTES[:, None] % 50)
    assert classifier(n_epochs=1).fit(pixels, FLAG).coefs_[0].shape[0] == 36
    assert classifier(n_epochs=1, coding="bins").fit(pixels, FLAG).coefs_[0].shape[0] >= 72


TIMES = pd.Timestamp("2024-03-01", tz="Europe/Berlin") + pd.to_timedelta(MINUTES, "h")
TYPED = pd.DataFrame(
    {
        "when": TIMES,
        "took": pd.to_timedelta(MINUTES, "min").as_unit("ms"),
        "count": pd.array(MINUTES, "Int64"),
        "small": (MINUTES % 200).astype("u1"),
        "single": U.astype("f"),
        "open": pd.array(FLAG, "boolean"),
        "size": pd.Categorical.from_codes(MINUTES % 3, ["S", "M", "L", "XL"], ordered=True),
        "day": TIMES.date,
        "clock": TIMES.time,
        "price": [decimal.Decimal(int(m)) / 100 for m in MINUTES],
    }
)
HOLES = TYPED.assign(
    **{n: TYPED[n].mask((np.arange(N) + i) % 9 == 0) for i, n in enumerate(TYPED) if n != "small"}
)


def test_types_and_zones_come_back(tmp_path):
    density().fit(HOLES.assign(month=TIMES.tz_localize(None).to_period("M"))).save(tmp_path / "m")
    model, holes = db.load(tmp_path / "m"), HOLES.assign(month=pd.Period("2024-03"))
    drawn, filled = model.sample(20, 0), model.impute(holes)
    pd.testing.assert_frame_equal(filled.mask(holes.isna()).isna(), holes.isna())
    assert ((filled == holes) | holes.isna()).all(axis=None)
    for frame in (drawn, filled):
        assert frame.notna().all(axis=None) and frame.dtypes.equals(holes.dtypes)
        assert [set(map(type, frame[name])) for name in ("day", "clock", "price")] == [
            {datetime.date}, {datetime.time}, {decimal.Decimal}
        ]  # fmt: skip
        assert (frame["when"].dt.minute == 0).all()


@pytest.mark.parametrize("convert", [pa.table, pl.from_pandas])
def test_other_libraries_frames_come_back_as_they_were(convert):
    holes = convert(HOLES.assign(id=pd.array([2**60 + 1, None] * (N // 2))))
    model = density(columns={"id": "ignore"}).fit(holes)
    filled, drawn = model.impute(holes), model.sample(5, 0)
    assert type(filled) is type(drawn) is type(holes) and filled.schema == holes.schema
    assert pa.table(filled)["id"].equals(pa.table(holes)["id"])
    assert pa.table(drawn).schema.types[:6] == pa.table(holes).schema.types[:6]


def test_plain_times_are_in_the_training_zone():
    plain = pd.DataFrame({"when": TIMES.tz_localize(None)})
    model = regressor().fit(pd.DataFrame({"when": TIMES}), TIMES.hour)
    wanted = model.predict(pd.DataFrame({"when": TIMES.tz_convert("Asia/Tokyo")}))
    assert_array_equal(model.predict(plain), wanted)
    assert_array_equal(model.predict(plain.astype(str)), wanted)
    with pytest.raises(ValueError, match="'when' has times in the zone Europe/Berlin"):
        regressor().fit(plain, U).predict(pd.DataFrame({"when": TIMES}))


def test_fills_are_values_that_their_column_could_hold():
    X = np.c_[MINUTES, np.round(U, 2), np.array([0.25, 0.5, 1.5])[MINUTES % 3]]
    filled = density().fit(X).impute(np.where(np.eye(3), np.nan, X[:3]))
    assert filled[0, 0] % 1 == 0 and filled[1, 1] == round(filled[1, 1], 2)
    assert filled[2, 2] in (0.25, 0.5, 1.5)
    daily = pd.DataFrame({"at": pd.date_range("2024-01-01 07:30", periods=N)})
    assert set(density().fit(daily).sample(9, 0)["at"].dt.time) == {datetime.time(7, 30)}


def test_strange_columns_at_prediction_are_named_once():
    X = pd.DataFrame({"u": U, "kg": 1000 + 4000 * V, "site": np.where(FLAG, "a", "b"), "fine": V})
    model = db.PriorKnowledgeClassifier(classifier(), prior_estimator=classifier()).fit(X, FLAG)
    model.predict(X.assign(u=X["u"].mask(V < 0.5), fine=1.2 * V))
    for kg in (X["kg"] / 1000, X["kg"] * 1000):
        assert only_warning(model.predict, X.assign(u=np.nan, kg=kg, site="c")) == (
            "Empty in every row: 'u'. With categories that training never saw: 'site'. "
            "Far outside the training range: 'kg'."
        )
    machine = db.RBM(2, n_epochs=1, random_state=0).fit(np.c_[U, V])
    for container in (np.asarray, sparse.csr_array):
        assert "range: 'x1'" in only_warning(machine.transform, container(np.c_[U, V + 50]))


def test_lists_of_one_length_are_columns():
    columns, cells = Columns.learn(pl.DataFrame({"e": np.c_[U, V].tolist(), "f": FLAG}))
    assert columns.names == ["e[0]", "e[1]", "f"]
    assert_allclose(cells[:, :2], np.c_[U, V])
    assert np.isnan(columns.cells(pd.DataFrame({"e": [None], "f": [True]}))[0, :2]).all()
    assert Columns.learn(pd.DataFrame({"e": [[1.0]], "u": 1}), {"e": "ignore"})[0].names == [
        "e",
        "u",
    ]
    with pytest.raises(ValueError, match="'e' holds lists of several lengths"):
        Columns.learn(pd.DataFrame({"e": [[1.0], [1.0, 2.0]]}))


@pytest.mark.parametrize("convert", [pa.table, pl.DataFrame])
def test_lists_and_records_are_filled_in_place(convert):
    records = [{"x": 1.5, "y": "a"}, {"x": None, "y": "a"}, {"x": 1.5, "y": "a"}]
    holes = convert({"e": [[1.0, 2.0], [1.0, None], None], "at": records})
    filled = density().fit(holes).impute(holes)
    assert filled.schema == holes.schema
    assert pa.table(filled).to_pydict() == {"e": [[1.0, 2.0]] * 3, "at": records[:1] * 3}


def test_intervals_are_filled_with_intervals():
    X = pd.DataFrame({"band": pd.cut(np.where(FLAG, V, np.nan), 3)})
    assert density().fit(X).impute(X)["band"].dtype == X["band"].dtype


def test_big_endian_data_makes_a_round_trip(tmp_path):
    X, y = np.c_[U, V].astype(">f8"), (FLAG + 7).astype(">i4")
    (model := classifier().fit(X, y)).save(tmp_path / "m")
    assert_array_equal(db.load(tmp_path / "m").predict(pd.DataFrame(X)), model.predict(X))
    assert model.score(X, y) > 0.9


def test_a_target_that_names_rows_is_refused():
    with pytest.raises(ValueError, match="20,000 classes, and the limit is 10,000"):
        classifier().fit(np.zeros((20_000, 1)), np.arange(20_000).astype(str))
