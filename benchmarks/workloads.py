"""Each workload gives its contenders, and a figure that shows they reached the same quality."""

import functools
import itertools
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import expit
from sklearn.datasets import load_wine
from sklearn.neural_network import BernoulliRBM, MLPClassifier

import deepbelief as db
from benchmarks import peers, torch_loops

LOOP = "PyTorch"


class Workload(NamedTuple):
    contenders: dict[str, Callable]  # deepbelief comes first
    quality: Callable  # of what a contender returns
    operations: float = 0.0  # in the matrix products that the algorithm needs


@functools.cache
def rows(count, width):
    """Noisy copies of ten binary patterns, and which pattern each is."""
    rng = np.random.default_rng(0)
    labels = rng.integers(10, size=count)
    chance = np.where(rng.random((10, width)) < 0.2, 0.45, 0.1).astype("f")
    return (rng.random((count, width), "f") < chance[labels]).astype("f"), labels


def rbm_training(n_visible, width, batch_size, sampler="pcd", gibbs_steps=1):
    X = dense = rows(6000, n_visible)[0]
    if n_visible > 5000:
        dense = X * (np.random.default_rng(1).random(X.shape, "f") < 0.03)
        X = sparse.csr_array(dense)
    n_epochs = 5 if n_visible * width * gibbs_steps < 1e6 else 1
    shared = {"learning_rate": 0.01, "batch_size": batch_size, "random_state": 0}
    ours = db.RBM(
        width,
        sampler=sampler,
        gibbs_steps=gibbs_steps,
        optimizer="sgd",
        n_epochs=n_epochs,
        **shared,
    )

    def fitted(model):
        return model.fit(X).components_, model.intercept_hidden_, model.intercept_visible_

    def error(parameters):
        weights, hidden_bias, visible_bias = parameters
        h = expit(dense[:500] @ weights.T + hidden_bias)
        return ((expit(h @ weights + visible_bias) - dense[:500]) ** 2).mean()

    contenders = {"deepbelief": lambda: fitted(ours)}
    if sampler == "pcd":
        contenders["scikit-learn"] = lambda: fitted(BernoulliRBM(width, n_iter=n_epochs, **shared))
    settings = (width, batch_size, n_epochs, 0.01)
    contenders |= {
        "rbms": lambda: peers.rbms_training(dense, *settings, sampler == "pcd", gibbs_steps),
        "learnergy": lambda: peers.learnergy_training(dense, *settings, gibbs_steps),
        LOOP: lambda: torch_loops.rbm(X, *settings, sampler == "pcd", gibbs_steps),
    }
    return Workload(contenders, error, (6 + 4 * gibbs_steps) * n_visible * width * 6000 * n_epochs)


def _n_weights(widths):
    return sum(a * b for a, b in itertools.pairwise([784, *widths, 10]))


def _networks(widths, batch_size, n_epochs, optimizer, rate):
    ours = db.DBNClassifier(
        widths, pretrain=False, activation="relu", optimizer=optimizer, learning_rate=rate,
        schedule="constant", batch_size=batch_size, n_epochs=n_epochs, early_stopping=False,
        n_networks=1, input_noise=0, hidden_noise=0, label_smoothing=0, weight_decay=0,
        adversarial_radius=0, batch_norm=False, random_state=0,
    )  # fmt: skip
    theirs = MLPClassifier(
        widths, solver=optimizer, learning_rate_init=rate, momentum=0, nesterovs_momentum=False,
        alpha=0, batch_size=batch_size, max_iter=n_epochs, random_state=0,
    )  # fmt: skip
    return ours, theirs


def fine_tuning(widths, batch_size, optimizer):
    X, y = rows(7000, 784)
    n_epochs, rate = 5 if len(widths) == 2 else 1, {"sgd": 0.1, "adam": 0.001}[optimizer]
    settings = (widths, batch_size, n_epochs, optimizer, rate)
    ours, theirs = _networks(*settings)
    contenders = {
        "deepbelief": lambda: ours.fit(X[1000:], y[1000:]).predict,
        "scikit-learn": lambda: theirs.fit(X[1000:], y[1000:]).predict,
        LOOP: lambda: torch_loops.network(X[1000:], y[1000:], *settings),
    }
    return Workload(
        contenders,
        lambda predict: (predict(X[:1000]) == y[:1000]).mean(),
        6000 * n_epochs * (6 * _n_weights(widths) - 2 * 784 * widths[0]),
    )


def _repeated(methods, X, repeats=1):
    def call(method):
        return [method(X) for _ in range(repeats)][-1]

    names = ("deepbelief", "scikit-learn")
    return {name: functools.partial(call, m) for name, m in zip(names, methods, strict=True)}


def prediction(widths, count, repeats):
    X, y = rows(max(count, 1000), 784)
    models = [model.fit(X[:1000], y[:1000]) for model in _networks(widths, 100, 8, "adam", 0.001)]
    return Workload(
        _repeated([model.predict for model in models], X[:count], repeats),
        lambda predicted: (predicted == y[:count]).mean(),
        2 * _n_weights(widths) * count * repeats,
    )


def _small_rbm():
    model = db.RBM(500, n_epochs=1, gibbs_steps=1, learning_rate=0.001, random_state=0)
    return model.fit(rows(6000, 784)[0])


def transformation():
    X, ours, theirs = rows(100_000, 784)[0], _small_rbm(), BernoulliRBM(500)
    theirs.components_, theirs.intercept_hidden_ = ours.components_, ours.intercept_hidden_
    contenders = _repeated([ours.transform, theirs.transform], X)
    return Workload(contenders, np.mean, 2 * 784 * 500 * len(X))


def nade(scoring):
    X, _ = rows(6000, 784)
    ours = db.NADE(
        500, n_orderings=1, n_epochs=1, batch_size=64, learning_rate=0.001, schedule="constant",
        l1=0, averaging=0, early_stopping=False, random_state=0,
    )  # fmt: skip
    training = {
        "deepbelief": lambda: ours.fit(X).score_samples,
        LOOP: lambda: torch_loops.nade(X, 500, 64, 1, 0.001),
    }
    if not scoring:
        return Workload(training, lambda score: score(X[:256]).mean())
    contenders = {name: functools.partial(train(), X) for name, train in training.items()}
    return Workload(contenders, np.mean)


def gibbs():
    X, ours = rows(6000, 784)[0][:256], _small_rbm()
    theirs = peers.as_rbms(ours)
    contenders = {
        "deepbelief": lambda: ours.gibbs(X, 500, random_state=0),
        "rbms": lambda: peers.rbms_gibbs(theirs, X, 500),
    }
    return Workload(contenders, np.mean, 4 * 784 * 500 * 256 * 500)


def annealing():
    """One call of ours anneals twice, forward and back, so the peer is run twice as well."""
    ours = _small_rbm()
    theirs = peers.as_rbms(ours)
    contenders = {
        "deepbelief": lambda: ours.log_partition(n_chains=128, n_temperatures=500).estimate,
        "rbms": lambda: np.mean([peers.rbms_annealing(theirs, 128, 500) for _ in range(2)]),
    }
    return Workload(contenders, float, 4 * 784 * 500 * 128 * 1000)


def command(*arguments):
    """A command in a new process, beside importing the two big libraries. Quality is its lines."""
    folder = tempfile.TemporaryDirectory()
    X, y = load_wine(return_X_y=True, as_frame=True)
    X.to_csv(Path(folder.name, "rows.csv"), index=False)
    db.DBNClassifier(random_state=0).fit(X, y).save(Path(folder.name, "model"))

    def python(*arguments):
        return subprocess.check_output([sys.executable, *arguments], cwd=folder.name)

    contenders = {
        "deepbelief": lambda: python("-m", "deepbelief", *arguments),
        "importing": lambda: python("-c", "import jax, sklearn"),
    }
    return Workload(contenders, lambda printed: printed.count(b"\n"))


def _named():
    for (n_visible, width), batch in itertools.product(
        [(784, 100), (784, 500), (1300, 1300)], [10, 100]
    ):
        yield (
            f"RBM PCD-1 {n_visible}×{width}, batch {batch}",
            (rbm_training, n_visible, width, batch),
        )
    yield "RBM PCD-1 10,000×200, 0.5% filled, batch 100", (rbm_training, 10_000, 200, 100)
    yield "RBM CD-10 784×500, batch 100", (rbm_training, 784, 500, 100, "cd", 10)
    for widths, batch, optimizer in itertools.product(
        [(100, 100), (500, 500, 2000)], [10, 100], ["sgd", "adam"]
    ):
        yield (
            f"Fine-tuning {widths}, batch {batch}, {optimizer}",
            (fine_tuning, widths, batch, optimizer),
        )
    yield "NADE training 784×500", (nade, False)
    yield "NADE scoring 784×500", (nade, True)
    yield "Gibbs 784×500, 256 chains", (gibbs,)
    yield "AIS 784×500, 128 chains", (annealing,)
    yield "transform 784×500, 100,000 rows", (transformation,)
    for widths in [(100, 100), (500, 500)]:
        yield f"predict {widths}, 100,000 rows", (prediction, widths, 100_000, 1)
        yield f"predict {widths}, one row 1,000 times", (prediction, widths, 1, 1000)
    yield "deepbelief --help", (command, "--help")
    yield "deepbelief predict, 178 rows", (command, "predict", "model", "rows.csv")


WORKLOADS = {name: functools.partial(*call) for name, call in _named()}
