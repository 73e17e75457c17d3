"""Which rows are set apart, and that nothing learns from them."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.base import clone

import deepbelief as db
from deepbelief.coding.folds import deal, in_time
from deepbelief.procedures import holdout
from deepbelief.rows.layout import Layout
from deepbelief.selection.cross_validation import folds


def fold_of(sets, n_rows):
    result = np.full(n_rows, -1)
    for number, rows in enumerate(sets):
        assert (result[rows] == -1).all()
        result[rows] = number
    return result


@settings(derandomize=True, deadline=None, database=None, max_examples=50)
@given(st.integers(0, 2**32), st.integers(2, 6), st.integers(1, 10), st.booleans())
def test_copies_and_groups_stay_together(seed, count, stretches, grouped):
    rng = np.random.default_rng(seed)
    original = rng.permutation(np.arange(300) % 120)
    groups = rng.integers(30, size=120)[original] if grouped else None
    layout = Layout.of(rng.normal(size=(120, 2))[original], original % 3, groups)
    fold = fold_of(deal(layout, 1 / count, rng.random(), stretches), 300)
    assert set(fold) == set(range(count))
    together = groups if grouped else original
    assert len(set(zip(together, fold, strict=True))) == len(set(together))


@pytest.mark.parametrize("stretches", [1, 10])
def test_every_fold_has_its_share_of_each_class(stretches):
    y = np.repeat([0, 1, 2], [50, 110, 500])
    for rows in deal(Layout.of(np.arange(660.0)[:, None], y), 0.1, 0.3, stretches):
        assert np.bincount(y[rows]).tolist() == [5, 11, 50]


def test_neighbours_stay_together_unless_the_file_is_sorted_by_its_target():
    X, model = np.random.default_rng(0).normal(size=(600, 2)), db.DBNRegressor()
    assert [np.ptp(fold.testing) for fold in folds(model, X, X[:, 0], 3)] == [199] * 3
    assert min(np.ptp(fold.testing) for fold in folds(model, X, X[:, 0], 3, shuffle=True)) > 550
    y = np.sort(X[:, 0])
    assert all(abs(y[fold.testing].mean() - y.mean()) < 0.1 for fold in folds(model, X, y, 3))


@pytest.mark.parametrize("n_rows", [400, 2000])
def test_a_rows_twins_in_training_say_nothing_of_a_random_target(n_rows):
    rng = np.random.default_rng(0)
    X, y, agree = rng.integers(5, size=(n_rows, 3)), rng.choice([-1, 1], n_rows), 0
    for fitting, testing in folds(db.DBNClassifier(), X, y, 3):
        cell = X @ [25, 5, 1]
        agree += y[testing] @ np.sign(np.bincount(cell[fitting], y[fitting], 125))[cell[testing]]
    assert abs(agree) < 3 * n_rows**0.5


def test_folds_in_time_begin_once_there_are_two_classes():
    time = np.arange(80)
    found = folds(db.DBNClassifier(), time[:, None], time % 31 == 30, 3, time=time)
    assert [len(fold.fitting) for fold in found] == [40, 60]


def test_folds_in_time_never_look_back():
    time = np.random.default_rng(0).integers(40, size=200)
    pairs = in_time(time, 200, 3)
    assert len(pairs) == 3 and all(time[a].max() < time[b].min() for a, b in pairs)
    assert sum(map(len, pairs[-1])) == 200


QUICK = {"n_epochs": 2, "early_stopping": True, "random_state": 0}
MODELS = [
    db.RBM(2, sampler="cd", **QUICK),
    db.DenoisingAutoencoder(2, **QUICK),
    db.DBN([2, 2], joint_pretraining="nested", **QUICK),
    db.NADE(2, n_orderings=1, l1=0, **QUICK),
    db.MADE(2, n_orderings=1, **QUICK),
    db.BernoulliMixture(2, **QUICK),
    db.DocNADE(2, **QUICK),
    db.SupDocNADEClassifier(2, **QUICK),
    db.DBNClassifier([2], n_networks=1, **QUICK),
    db.PriorKnowledgeClassifier(db.DBNClassifier([2], n_networks=1, **QUICK)),
]
JOINED = db.DBN([2, 2, 2], joint_pretraining=[(1, 2)], n_epochs=2, random_state=0)
X = np.random.default_rng(0).integers(2, size=(120, 40)).astype(float)
Y, GROUPS = np.arange(120) // 7 % 2, np.arange(120) % 12


@pytest.fixture
def held(monkeypatch):
    """The first fold of every choice of held-out rows, by the rows' numbers in the data."""
    real, found = holdout.folds, []

    def recording(layout, *more):
        sets = real(layout, *more)
        found.append(layout.index[sets[0]])
        return sets

    monkeypatch.setattr(holdout, "folds", recording)
    return found


@pytest.mark.parametrize("model", MODELS, ids=lambda model: type(model).__name__)
def test_every_model_holds_out_whole_groups(model, held):
    clone(model).fit(X, Y, groups=[f"site {group}" for group in GROUPS])
    assert held and all(np.isin(GROUPS, GROUPS[rows]).sum() == len(rows) for rows in held)


@pytest.mark.parametrize(
    ("model", "learned"),
    [
        (JOINED, lambda model: model.layers_[0].components_),
        (MODELS[7], lambda model: model.idf_),
    ],
    ids=["lower layers", "idf"],
)
def test_the_rows_that_judge_are_not_learned_from(model, learned, held):
    model = clone(model)
    before, changed = learned(model.fit(X, Y, groups=GROUPS)), X.copy()
    changed[held[0]] = 1 - X[held[0]]
    np.testing.assert_array_equal(learned(model.fit(changed, Y, groups=GROUPS)), before)


@pytest.mark.parametrize(
    ("groups", "message"),
    [(GROUPS[1:], "X has 120 rows"), ([None, *GROUPS[1:]], "Row 1 has no"), (0 * Y, "two groups")],
)
def test_groups_that_cannot_be_obeyed(groups, message):
    with pytest.raises(db.InputError, match=message):
        clone(MODELS[8]).fit(X, Y, groups=groups)
