"""Paper 4: NADE and SupDocNADE with L1 and Polyak averaging, each switched off in turn."""

import itertools

import pandas as pd
from sklearn.base import clone

from deepbelief import recipes
from deepbelief.data.sources import load_data
from experiments.measuring import load
from experiments.summaries import claims, gain, grid, markdown

CLAIMED = {  # PAS-NADE's gain over NADE, in nats
    "adult": 0.11, "connect4": 0.05, "dna": 5.05, "mushrooms": 0.21, "nips": 1.48,
    "web_resplit": 0.18,
}  # fmt: skip
SWITCHES = {
    "both": {},
    "L1 alone": {"averaging": 0.0},
    "averaging alone": {"l1": 0.0},
    "neither": {"l1": 0.0, "averaging": 0.0},
}


def trials(scale):
    """``grid`` holds the rates, the values of ρ, and those of α times the number of rows."""
    effort = {"rows": 2000, "n_epochs": 30, "grid": [[0.05, 0.005], [0.7], [0.05, 0.35]]}
    if scale == "paper":
        choices = [[0.05, 0.005, 0.0005], [0.2, 0.5, 0.7], [0.05, 0.35]]
        effort = {"rows": None, "n_epochs": 100, "grid": choices}
    densities = [{"data": data, **effort, "seed": seed} for data in CLAIMED for seed in range(3)]
    return densities + [{"data": "labelme_bovw", "seed": seed} for seed in range(5)]


def run(data, **settings):
    return density(data, **settings) if data in CLAIMED else topics(data, **settings)


def density(data, rows, n_epochs, grid, seed):
    """The settings are chosen for PAS-NADE on the validation rows; the others share its rate."""
    train, X_test = load_data(data), load_data(data, "test").X[: rows and 5 * rows].astype("f")
    X, X_val = train.X[:rows], train.X_val[: rows and rows // 4].astype("f")
    candidates = (
        recipes.get(
            "pas-nade", learning_rate=rate, averaging=rho, l1=alpha / len(X), n_epochs=n_epochs,
            random_state=seed,
        ).fit(X, X_val=X_val)
        for rate, rho, alpha in itertools.product(*grid)
    )  # fmt: skip
    best = max(candidates, key=lambda model: model.score(X_val))
    scores = {
        name: (clone(best).set_params(**off).fit(X, X_val=X_val) if off else best).score(X_test)
        for name, off in SWITCHES.items()
    }
    return scores | {"rate": best.learning_rate, "rho": best.averaging, "alpha": best.l1}


def topics(data, seed):
    X, y, X_test, y_test = load(data)
    return {
        name: 100 * model.fit(X, y).score(X_test, y_test)
        for name, off in SWITCHES.items()
        for model in [recipes.get("pas-supdocnade", random_state=seed, **off)]
    }


def report(table, figure):
    long = pd.melt(table, ["data", "seed"], list(SWITCHES), "model", "score")
    yield grid("Test log-likelihood in nats, or accuracy in %", long, "model", "data", "score")
    chosen = table.dropna(subset="rate").groupby("data", sort=False)[["rate", "rho", "alpha"]]
    yield markdown(
        "Chosen on validation rows",
        ["data", "rate", "ρ", "α"],
        [
            [data, *(", ".join(f"{v:.2g}" for v in values.unique()) for _, values in part.items())]
            for data, part in chosen
        ],
    )
    parts, claimed = dict(list(long.groupby("data", sort=False))), CLAIMED | {"labelme_bovw": 0.42}
    gains = {
        (data, model): -gain(part, model, "neither", "score")
        for data, part in parts.items()
        for model in list(SWITCHES)[:-1]
    }
    yield claims(
        (f"{data}: {model} beats neither", claimed[data], values)
        for (data, model), values in gains.items()
    )
    for axes, data in zip(figure.subplots(1, len(parts)), parts, strict=True):
        own = {model.split()[0]: values for (name, model), values in gains.items() if name == data}
        means, deviations = zip(*((v.mean(), v.std()) for v in own.values()), strict=True)
        axes.bar(list(own), means, yerr=deviations)
        axes.axhline(claimed[data], color="black", linestyle="--", linewidth=1)
        axes.set_title(data)
        axes.tick_params("x", rotation=60)
    figure.supylabel("Gain over neither (dashed: the paper's)", fontsize="medium")
