"""The accuracy tasks of the classifier and the regressor, as means over seeds."""

import itertools
import os
import time
from pathlib import Path

import numpy as np
from sklearn import datasets
from sklearn.metrics import r2_score
from sklearn.model_selection import KFold, train_test_split

import deepbelief as db
from deepbelief.data.sources import load_data

TABLES = ("Concrete_Data.csv", "winequality-red.csv")
SEEDS = (0, 1, 2)


def local(*parts):
    return load_data(Path(os.environ["DEEPBELIEF_DATA"], *parts)).X


def fit(model, *data, seed=0, **options):
    start = time.perf_counter()
    model.set_params(random_state=seed).fit(*data, **options)
    return f"{time.perf_counter() - start:.0f} s"


def summary(values, form=".2%"):
    return f"{np.mean(values):{form}} ({', '.join(f'{value:{form}}' for value in values)})"


def calibration_error(probabilities, right):
    """The expected calibration error, over 15 equal ranges of confidence."""
    confidence = probabilities.max(1)
    gaps = np.bincount(np.minimum(confidence * 15, 14).astype(int), confidence - right)
    return np.abs(gaps).sum() / len(right)


def few_of_each(y, count, seed):
    rng, classes = np.random.default_rng(seed), np.unique(y)
    return np.concatenate(
        [rng.permutation(np.flatnonzero(y == label))[: count // len(classes)] for label in classes]
    )


def classify(name, n_labels=None, unlabelled=False, seeds=SEEDS, **parameters):
    train, test, errors, gaps = load_data(name), load_data(name, "test"), [], []
    for seed in seeds:
        few = slice(None) if n_labels is None else few_of_each(train.y, n_labels, seed)
        rest = np.delete(train.X, few, axis=0) if unlabelled else None
        model = db.DBNClassifier(**parameters)
        took = fit(model, train.X[few], train.y[few], seed=seed, X_unlabeled=rest)
        probabilities = model.predict_proba(test.X)
        right = model.classes_[probabilities.argmax(1)] == test.y
        errors.append(1 - right.mean())
        gaps.append(calibration_error(probabilities, right))
    title = f"{name}, {n_labels or 'all'} labels{' and the rest' * unlabelled}, {parameters}"
    return f"{title}: error {summary(errors)}, calibration error {np.mean(gaps):.4f}, {took}"


def regress(name, seeds=SEEDS, **parameters):
    table, scores, covered = local("tables", name), [], []
    X, y = table.iloc[:, :-1], table.iloc[:, -1].to_numpy()
    folds = list(KFold(5, shuffle=True, random_state=0).split(X))
    for seed, (fitting, testing) in itertools.product(seeds, folds):
        model = db.DBNRegressor(**parameters)
        took = fit(model, X.iloc[fitting], y[fitting], seed=seed)
        mean, std = model.predict(X.iloc[testing], return_std=True)
        scores.append(r2_score(y[testing], mean))
        covered.extend(np.abs(mean - y[testing]) < 1.645 * std)
    scores = summary(np.reshape(scores, (len(seeds), -1)).mean(1), ".4f")
    return f"{name}, {parameters}: R² {scores}, coverage {np.mean(covered):.1%}, {took} a fold"


def mnist():
    yield classify("mnist")


def mnist_fast():
    yield classify("mnist", quality="fast")


def mnist_best():
    yield classify("mnist", seeds=[0], quality="best")


def classifiers():
    return (classify(name) for name in ("usps", "poker"))


def regression():
    return map(regress, TABLES)


def few_labels():
    yield classify("mnist", 1000)
    yield classify("mnist", 1000, unlabelled=True)


def fewest_labels():
    yield classify("mnist", 100)
    yield classify("mnist", 100, unlabelled=True, quality="best")


def _small_tasks():
    """A name, an estimator, rows, targets and the number of labels to keep."""
    usps = load_data("usps")
    rare = np.random.default_rng(0).random(len(usps.y)) < 20.0 ** (-usps.y / 9)
    yield "usps with uneven classes", db.DBNClassifier, usps.X[rare], usps.y[rare], 100
    yield "digits", db.DBNClassifier, *datasets.load_digits(return_X_y=True), 100
    yield "breast cancer", db.DBNClassifier, *datasets.load_breast_cancer(return_X_y=True), 60
    yield "moons", db.DBNClassifier, *datasets.make_moons(1500, noise=0.12, random_state=0), 40
    for name in TABLES:
        table = local("tables", name).to_numpy()
        yield name, db.DBNRegressor, table[:, :-1], table[:, -1], 150
    yield "friedman1", db.DBNRegressor, *datasets.make_friedman1(2000, noise=1, random_state=0), 300


def unlabelled():
    """With and without the unlabelled rows. A third of each set is for testing."""
    for name, kind, X, y, count in _small_tasks():
        scores, used = [], 0
        for seed in SEEDS:
            X_fit, X_test, y_fit, y_test = train_test_split(
                X, y, test_size=1 / 3, random_state=seed
            )
            few = few_of_each(y_fit, count, seed) if kind is db.DBNClassifier else np.arange(count)
            for rest in (None, np.delete(X_fit, few, axis=0)):
                model = kind(random_state=seed).fit(X_fit[few], y_fit[few], X_unlabeled=rest)
                scores.append(model.score(X_test, y_test))
            used += model.used_unlabeled_
        without, with_them = (summary(scores[start::2], ".3f") for start in (0, 1))
        yield f"{name}, {count} labels: {without} without, {with_them} with, kept {used} times"


def pretraining():
    """The counterparts, from random weights, of the tasks above; and a classical pair."""
    yield classify("mnist", quality="fast", pretrain=False)
    yield classify("mnist", 1000, pretrain=False)
    yield classify("mnist", 1000, unlabelled=True, adversarial_radius=0)
    yield classify("mnist", 1000, unlabelled=True, pretrain=False)
    classical = {"activation": "sigmoid", "optimizer": "sgd", "layers": [200] * 4, "n_epochs": 30}
    yield from (classify("usps", pretrain=flag, **classical) for flag in (True, False))


TASKS = (
    mnist, mnist_fast, mnist_best, classifiers, regression, few_labels, fewest_labels, unlabelled,
    pretraining,
)  # fmt: skip
