"""Each workload gives its contenders, and a figure that shows they reached the same quality."""

import functools
import itertools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import expit
from sklearn.neural_network import BernoulliRBM, MLPClassifier

import deepbelief as db
from benchmarks import torch_loops


class Workload(NamedTuple):
    contenders: dict[str, Callable]  # deepbelief comes first
    figure: str
    quality: Callable  # of what a contender returns


@functools.cache
def rows(count, width):
    """Noisy copies of ten binary patterns, and which pattern each is."""
    rng = np.random.default_rng(0)
    labels = rng.integers(10, size=count)
    chance = np.where(rng.random((10, width)) < 0.2, 0.45, 0.1).astype("f")
    return (rng.random((count, width), "f") < chance[labels]).astype("f"), labels


def rbm_training(n_visible, width, batch_size, sampler="pcd", gibbs_steps=1):
    X, _ = rows(6000, n_visible)
    n_epochs = 5 if width * gibbs_steps < 1000 else 1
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
        h = expit(X[:500] @ weights.T + hidden_bias)
        return ((expit(h @ weights + visible_bias) - X[:500]) ** 2).mean()

    contenders = {"deepbelief": lambda: fitted(ours)}
    if sampler == "pcd":
        contenders["scikit-learn"] = lambda: fitted(BernoulliRBM(width, n_iter=n_epochs, **shared))
    contenders["PyTorch loop"] = lambda: torch_loops.rbm(
        X, width, batch_size, n_epochs, 0.01, sampler == "pcd", gibbs_steps
    )
    return Workload(contenders, "reconstruction error", error)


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
        "PyTorch loop": lambda: torch_loops.network(X[1000:], y[1000:], *settings),
    }
    return Workload(contenders, "accuracy", lambda predict: (predict(X[:1000]) == y[:1000]).mean())


def prediction(count, repeats):
    X, y = rows(max(count, 1000), 784)
    models = [
        model.fit(X[:1000], y[:1000]) for model in _networks((500, 500), 100, 3, "adam", 0.001)
    ]

    def predict(model):
        return [model.predict(X[:count]) for _ in range(repeats)][-1]

    contenders = dict(
        zip(
            ["deepbelief", "scikit-learn"],
            (functools.partial(predict, m) for m in models),
            strict=True,
        )
    )
    return Workload(contenders, "accuracy", lambda predicted: (predicted == y[:count]).mean())


def nade(scoring):
    X, _ = rows(6000, 784)
    ours = db.NADE(
        500, n_orderings=1, n_epochs=1, batch_size=64, learning_rate=0.001, schedule="constant",
        l1=0, averaging=0, early_stopping=False, random_state=0,
    )  # fmt: skip
    training = {
        "deepbelief": lambda: ours.fit(X).score_samples,
        "PyTorch loop": lambda: torch_loops.nade(X, 500, 64, 1, 0.001),
    }
    if not scoring:
        return Workload(training, "log-likelihood", lambda score: score(X[:256]).mean())
    contenders = {name: functools.partial(train(), X) for name, train in training.items()}
    return Workload(contenders, "log-likelihood", np.mean)


def annealing():
    """One call of ours anneals twice, forward and back, so the peer is run twice as well."""
    import torch
    from rbms.bernoulli_bernoulli.classes import BBRBM
    from rbms.partition_function.ais import compute_partition_function_ais

    ours = db.RBM(500, n_epochs=1, gibbs_steps=1, learning_rate=0.001, random_state=0).fit(
        rows(6000, 784)[0]
    )
    arrays = ours.components_.T, ours.intercept_visible_, ours.intercept_hidden_
    theirs = BBRBM(*(torch.tensor(np.ascontiguousarray(array)) for array in arrays))
    contenders = {
        "deepbelief": lambda: ours.log_partition(n_chains=128, n_temperatures=500).estimate,
        "rbms": lambda: np.mean(
            [compute_partition_function_ais(128, 501, theirs) for _ in range(2)]
        ),
    }
    return Workload(contenders, "log Z", float)


def _named():
    for (n_visible, width), batch in itertools.product(
        [(784, 100), (784, 500), (1300, 1300)], [10, 100]
    ):
        yield (
            f"RBM PCD-1 {n_visible}×{width}, batch {batch}",
            (rbm_training, n_visible, width, batch),
        )
    yield "RBM CD-10 784×500, batch 100", (rbm_training, 784, 500, 100, "cd", 10)
    for widths, batch, optimizer in itertools.product(
        [(100, 100), (500, 500, 2000)], [10, 100], ["sgd", "adam"]
    ):
        yield (
            f"fine-tuning {widths}, batch {batch}, {optimizer}",
            (fine_tuning, widths, batch, optimizer),
        )
    yield "NADE training 784×500", (nade, False)
    yield "NADE scoring 784×500", (nade, True)
    yield "AIS 784×500, 128 chains", (annealing,)
    yield "predict 100,000 rows", (prediction, 100_000, 1)
    yield "predict one row, 1,000 times", (prediction, 1, 1000)


WORKLOADS = {name: functools.partial(*call) for name, call in _named()}
