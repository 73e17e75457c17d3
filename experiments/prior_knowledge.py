"""Paper 3: a prior for each row, specialists for pairs of digits, and the harm of depth."""

import itertools

import numpy as np
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from deepbelief import recipes
from experiments.measuring import load
from experiments.summaries import claims, markdown, spread

PAIRS = list(itertools.combinations(range(10), 2))
LEVELS = (0, 3, 6, 9)  # of the deep network; 0 is its input
ON_PAIRS = {
    "specialists": "Specialists (DPK)",
    "alone": "Ten-class network",
    "with_prior": "Ten-class network under the same prior (RPK)",
}


def trials(scale):
    effort = {"rows": 6000, "n_epochs": 15} if scale == "quick" else {"rows": None, "n_epochs": 30}
    digits = [{"part": "digits", **effort, "seed": seed} for seed in range(3)]
    return digits + [{"part": "sines", "seed": seed} for seed in range(5)]


def run(part, **settings):
    return {"digits": digits, "sines": sines}[part](**settings)


def pair_prior(first, second):
    return (np.eye(10)[first] + np.eye(10)[second]) / 2


def edge_prior(images):
    """Ink at the middle of the left edge of the digits' 20 × 20 box rules out 1, 2 and 7."""
    inked = images.reshape(-1, 28, 28)[:, 13:15, :8].max(axis=(1, 2)) > 127
    return 1.0 - np.outer(inked, np.isin(np.arange(10), (1, 2, 7)))


def largest_weights(network):
    return [np.abs(weights).max() for weights in network.coefs_]


def digits(rows, n_epochs, seed):
    X, y, X_test, y_test = load("mnist", rows)
    other = (y + np.random.default_rng(seed).integers(1, 10, len(y))) % 10
    model = recipes.get("dpk", n_epochs=n_epochs, random_state=seed)
    general = model.fit(X, y, prior=pair_prior(y, other)).estimator_
    logs, result = general.predict_log_proba(X_test), {name: [] for name in ON_PAIRS}
    for pair in PAIRS:
        own = np.isin(y_test, pair)
        predictions = (
            model.predict(X_test[own].astype("f"), np.tile(pair_prior(*pair), (own.sum(), 1))),
            logs[own].argmax(1),
            np.take(pair, logs[own][:, pair].argmax(1)),
        )
        for name, predicted in zip(ON_PAIRS, predictions, strict=True):
            result[name].append(100 * np.mean(predicted != y_test[own]))

    shallow = recipes.get("rpk", layers=[500], n_epochs=n_epochs, random_state=seed)
    shallow.fit(X[y < 2], y[y < 2])
    edge = edge_prior(X_test)
    return result | {
        "general_weights": largest_weights(general),
        "specialist_weights": [largest_weights(model.specialists_[pair]) for pair in PAIRS],
        "shallow_mistakes": np.sum(shallow.predict(X_test[y_test < 2]) != y_test[y_test < 2]),
        "error": 100 * np.mean(logs.argmax(1) != y_test),
        "edge_error": 100 - 100 * model.score(X_test, y_test, prior=edge),
        "edge_applies": 100 * np.mean(edge.min(1) == 0),
        "edge_wrong": 100 * np.mean(edge[np.arange(len(edge)), y_test] == 0),
    }


def sines(seed):
    """Curves of 50 points, whose two classes differ in phase, through nine layers of 50 units."""
    rng = np.random.default_rng(seed)
    y = rng.integers(2, size=2000)
    X = np.sin(np.linspace(0, 2 * np.pi, 50) + y[:, None] / 2) + rng.normal(0, 0.4, (2000, 50))
    result = {}
    for stage, n_epochs in (("pretrained", 0), ("fine-tuned", 30)):
        settings = {"layers": [50] * 9, "layers__batch_size": 10, "batch_size": 10}
        model = recipes.get("rpk", **settings, n_epochs=n_epochs, random_state=seed)
        network = model.fit(X[:1000], y[:1000]).estimator_
        outputs = [network.layer_output(X, level - 1) if level else X for level in LEVELS]
        probe = make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000))
        errors = [1 - probe.fit(h[:1000], y[:1000]).score(h[1000:], y[1000:]) for h in outputs]
        result[stage] = {
            "errors": 100 * np.array(errors),
            "deviations": [h.std(0).mean() for h in outputs],
            "network_error": 100 - 100 * network.score(X[1000:], y[1000:]),
        }
        if not (seed or n_epochs):
            result["points"] = [PCA(2).fit_transform(h[-100:]) for h in outputs]
            result["classes"] = y[-100:]
    return result


def report(table, figure):
    digit, sine = (table[table.part == part] for part in ("digits", "sines"))
    errors = {name: np.array(list(digit[name])) for name in ON_PAIRS}

    def extremes(name):
        mean = errors[name].mean(0)
        return ["{}/{}: {:.2f}".format(*PAIRS[i], mean[i]) for i in (mean.argmin(), mean.argmax())]

    yield markdown(
        "Test error on the 45 pairs, %",
        ["Model", "Mean", "Best pair", "Worst pair"],
        [
            [title, spread(errors[name].mean(1)), *extremes(name)]
            for name, title in ON_PAIRS.items()
        ],
    )
    general = np.array(list(digit.general_weights))
    special = np.array(list(digit.specialist_weights))
    smaller = (special < general[:, None]).sum(1)
    yield markdown(
        "Largest absolute weight",
        ["Layer", "Ten-class network", "Any specialist", "Specialists below it, of 45"],
        [
            [name, spread(general[:, i]), spread(special[..., i].max(1)), spread(smaller[:, i], 0)]
            for i, name in enumerate(["1", "2", "3", "output"])
        ],
    )
    singles = {
        "shallow_mistakes": "Mistakes of one hidden layer on 0/1, in 2,115",
        "error": "Ten-class error, %",
        "edge_error": "Ten-class error under the left-edge prior, %",
        "edge_applies": "Rows in which that prior rules something out, %",
        "edge_wrong": "Rows in which it rules out the truth, %",
    }
    rows = [[title, spread(digit[name])] for name, title in singles.items()]
    yield markdown("Other figures", ["Figure", "Value"], rows)

    def by_level(stage, name):
        return np.array([entry[name] for entry in sine[stage]]).T

    yield markdown(
        "Sine curves: a linear classifier's error on each layer, %, and its units' deviation",
        ["Network", "Input", *(f"Layer {level}" for level in LEVELS[1:]), "Own error"],
        [
            [
                stage,
                *(
                    f"{spread(error, 1)}; {deviation.mean():.1g}"
                    for error, deviation in zip(
                        by_level(stage, "errors"), by_level(stage, "deviations"), strict=True
                    )
                ),
                spread(by_level(stage, "network_error"), 1),
            ]
            for stage in ("pretrained", "fine-tuned")
        ],
    )
    own, depth = errors["specialists"].mean(1), by_level("pretrained", "errors")
    yield claims(
        [
            ("Specialists beat the ten-class network", 0, errors["alone"].mean(1) - own),
            ("They beat it under the same prior", 0, errors["with_prior"].mean(1) - own),
            ("The left-edge prior lowers the error", 0, digit.error - digit.edge_error),
            ("The input separates sine curves better than layer 9", 0, depth[-1] - depth[0]),
        ]
    )
    first = sine.iloc[0]
    for axes, level, points in zip(figure.subplots(1, 4), LEVELS, first.points, strict=True):
        axes.scatter(*np.transpose(points), c=first.classes, cmap="coolwarm", s=10)
        axes.set_title(f"Layer {level}" if level else "Input")
        axes.ticklabel_format(scilimits=(-2, 2))
    figure.supxlabel("The first two principal components, after pretraining", fontsize="medium")
