"""Paper 4: NADE and SupDocNADE with L1 and Polyak averaging, each switched off in turn."""

import functools

import pandas as pd
from sklearn.model_selection import train_test_split

from deepbelief import recipes
from deepbelief.data.sources import load_data
from experiments.measuring import load
from experiments.summaries import claims, gain, grid, markdown

CLAIMED = {  # PAS-NADE's gain over NADE, in nats
    "adult": 0.11, "connect4": 0.05, "dna": 5.05, "mushrooms": 0.21, "nips": 1.48,
    "web_resplit": 0.18,
}  # fmt: skip
LABELME = "labelme_bovw"
SWITCHES = {
    "both": {},
    "L1 alone": {"averaging": 0.0},
    "averaging alone": {"l1": 0.0},
    "neither": {"l1": 0.0, "averaging": 0.0},
}
CHOICES = {  # in the order of the search; "l1" is α times the number of rows
    "learning_rate": (0.05, 0.005, 0.0005),
    "l1": (0.05, 0.35, 2.5),
    "averaging": (0.7, 0.5, 0.2),
}
EPOCHS = {  # at most, on all rows; the paper gives none
    "adult": 100, "connect4": 40, "dna": 200, "mushrooms": 200, "nips": 200, "web_resplit": 25,
}  # fmt: skip


def trials(scale):
    """Seed 0 searches for each data set's settings."""
    sizes = {data: (None, EPOCHS[data]) if scale == "paper" else (2000, 30) for data in CLAIMED}
    searches = [
        {"data": data, "rows": rows, "n_epochs": n_epochs, "seed": 0}
        for data, (rows, n_epochs) in sizes.items()
    ]
    return [*searches, {"data": LABELME, "rows": None, "n_epochs": 100, "seed": 0}]


def follow_up(trial, result):
    """The other seeds take the settings that it found."""
    seeds = range(1, 5 if trial["data"] == LABELME else 3)
    return [trial | {"seed": seed, "chosen": result["chosen"]} for seed in seeds]


def search(score, choices):
    """Take each setting in turn along its choices, for as long as the score rises."""
    best = {name: values[0] for name, values in choices.items()}
    for name, values in choices.items():
        for value in values[1:]:
            if score(best | {name: value}) <= score(best):
                break
            best[name] = value
    return best


def split(data, rows):
    """The training, validation and test rows, each as the arguments of ``score``."""
    if data == LABELME:  # It has no validation part.
        X, y, *test = load(data)
        X, X_val, y, y_val = train_test_split(X, y, test_size=0.25, stratify=y, random_state=0)
        return (X, y), (X_val, y_val), test
    train, X_test = load_data(data), load_data(data, "test").X[: rows and 5 * rows]
    return (
        (train.X[:rows],),
        (train.X_val[: rows and rows // 4].astype("f"),),
        (X_test.astype("f"),),
    )


def run(data, rows, n_epochs, seed, chosen=None):
    """α and ρ are chosen for "both" on the validation rows, and each model's own rate too."""
    train, validation, test = split(data, rows)
    recipe, unit = ("pas-supdocnade", 100) if data == LABELME else ("pas-nade", 1)

    @functools.cache
    def fit(learning_rate, l1, averaging):
        model = recipes.get(
            recipe, optimizer="sgd", learning_rate=learning_rate, batch_size=10, n_epochs=n_epochs,
            l1=l1 / len(train[0]), averaging=averaging, random_state=seed,
        )  # fmt: skip
        return model.fit(*train, **dict(zip(("X_val", "y_val"), validation, strict=False)))

    def choose(**fixed):
        choices = CHOICES | {name: [value] for name, value in fixed.items()}
        return search(lambda settings: fit(**settings).score(*validation), choices)

    if chosen is None:
        both = choose()
        shared = {name: both[name] for name in ("l1", "averaging")}
        chosen = {name: choose(**shared | off) if off else both for name, off in SWITCHES.items()}
    scores = {name: unit * fit(**chosen[name]).score(*test) for name in SWITCHES}
    return scores | {"chosen": chosen}


def report(table, figure):
    long = pd.melt(table, ["data", "seed"], list(SWITCHES), "model", "score")
    yield grid("Test log-likelihood in nats, or accuracy in %", long, "model", "data", "score")
    searches = table.query("seed == 0")
    yield markdown(
        "Chosen on validation rows",
        ["data", *(f"{name}: rate, α × rows, ρ" for name in SWITCHES)],
        [
            [row.data, *(", ".join(map(str, own.values())) for own in row.chosen.values())]
            for row in searches.itertuples()
        ],
    )
    parts, claimed = dict(list(long.groupby("data", sort=False))), CLAIMED | {LABELME: 0.42}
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
