"""The figures in docs/results.md: ``python -m benchmarks.accuracy [TASK ...]``.

It needs the data sets in the folder that DEEPBELIEF_DATA names. Seeds are 0 unless a task says so.
"""

import itertools
import sys

import numpy as np
from sklearn.base import clone
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.impute import IterativeImputer, KNNImputer
from sklearn.metrics import roc_auc_score

import deepbelief as db
from benchmarks import supervised
from benchmarks.supervised import TABLES, fit, local
from deepbelief import recipes
from deepbelief.data.sources import load_data

BINARY_SETS = ("dna", "mushrooms", "nips", "adult", "connect4")


def classify(name, model):
    train, test = load_data(name), load_data(name, "test")
    took = fit(model, train.X, train.y)
    yield f"{name}: {1 - model.score(test.X, test.y):.2%} error, {took}"


def coupled():
    yield from classify("mnist", recipes.get("c-dbn"))


def joint():
    model = recipes.get(
        "mgs-dbn", layers=[300] * 4, layers__n_epochs=8, n_epochs=25, joint_epochs=2, verbose=True
    )
    yield from classify("mnist", model)
    yield str([(row["phase"], row["epoch"]) for row in model.history_ if row["kept"]])


def density(name, model):
    train, test = load_data(name), load_data(name, "test")
    took = fit(model, train.X, X_val=train.X_val)
    validation, held_out = (model.score(X.astype("f")) for X in (train.X_val, test.X))
    check = f", {model.log_partition()}" if isinstance(model, db.RBM) else ""
    return f"{name}: test {held_out:.2f}, validation {validation:.2f}, {took}{check}"


def nade():
    return (density(name, db.NADE()) for name in (*BINARY_SETS, "web_resplit"))


def made():
    return (density(name, db.MADE(n_orderings=32, n_epochs=1000)) for name in BINARY_SETS[:1])


def rbm():
    return (density(name, db.RBM()) for name in BINARY_SETS)


def rbm_mnist():
    """Each pixel is drawn once from a seeded Bernoulli; this is not the published binarisation."""
    rng = np.random.default_rng(0)
    train, test = (
        (rng.random(X.shape, "f") < X / 255).astype("u1")
        for X in (load_data("mnist", part).X for part in ("train", "test"))
    )
    model = db.RBM(500)
    took = fit(model, train)
    result = model.log_partition(n_temperatures=20_000)
    forward = model.score(test)
    reverse = forward + result.estimate - result.reverse_estimate
    yield f"binarised mnist: {forward:.2f} ± {result.stderr:.2f}, reverse {reverse:.2f}, {took}"


def ising():
    spins = np.array(list(itertools.product([-1, 1], repeat=12)))
    bonds = (spins * np.roll(spins, 1, axis=1)).mean(1)
    for coupling in (0.5, 1.0):
        p = np.exp(12 * coupling * bonds)
        model = db.RBM()
        took = fit(model, np.random.default_rng(0).choice(spins, 5000, p=p / p.sum()))
        drawn = model.sample(20_000, random_state=0)
        found = (drawn * np.roll(drawn, 1, axis=1)).mean()
        yield f"βJ = {coupling}: correlation {found:.3f}, exact {p @ bonds / p.sum():.3f}, {took}"


def imputation():
    for name, model in itertools.product(
        TABLES, (db.NADE(random_state=0), KNNImputer(), IterativeImputer())
    ):
        values, errors = local("tables", name).to_numpy(), []
        values = (values - values.mean(0)) / values.std(0)
        for seed in range(3):
            hidden = np.random.default_rng(seed).random(values.shape) < 0.2
            gaps = np.where(hidden, np.nan, values)
            fitted = clone(model).fit(gaps)
            filled = fitted.impute(gaps) if hasattr(fitted, "impute") else fitted.transform(gaps)
            errors.append(np.sqrt(((filled - values)[hidden] ** 2).mean()))
        yield f"{name}, {type(model).__name__}: RMSE {np.mean(errors):.3f}"


def anomalies():
    model = db.NADE()
    took = fit(model, local("tennessee_eastman", "d00_te.dat.gz"))
    scores = (
        model.score_samples(local("tennessee_eastman", f"d{fault:02}_te.dat.gz"))
        for fault in (1, 5, 10, 11, 15, 19)
    )
    areas = [roc_auc_score(np.arange(960) >= 160, -score) for score in scores]
    yield f"process faults: AUC {np.mean(areas):.4f} of {np.round(areas, 3)}, {took}"


def topics():
    for name in ("labelme_bovw", "news20"):
        yield from classify(name, db.SupDocNADEClassifier())
    model = db.DocNADE()
    took = fit(model, load_data("news20").X)
    perplexity = model.perplexity(load_data("news20", "test").X)
    yield f"news20: perplexity {perplexity:.0f}, {took}"


TASKS = {
    task.__name__: task
    for task in (
        *supervised.TASKS, coupled, joint, nade, made, rbm, rbm_mnist, ising, imputation,
        anomalies, topics,
    )
}  # fmt: skip

if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - set(TASKS):
        sys.exit(f"Unknown tasks {sorted(unknown)}; choose from {', '.join(TASKS)}.")
    for task in sys.argv[1:] or TASKS:
        for line in TASKS[task]():
            print(line, flush=True)
