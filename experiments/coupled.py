"""Paper 5: a DBN with a skip whose gradient is weighted, against three rivals."""

from deepbelief import DenoisingAutoencoder, recipes
from experiments import lenet
from experiments.measuring import hand_signs, load, train_and_test
from experiments.summaries import claims, draw_curves, gain, grid

SIGNS = "signs"
FAST = "C-DBN at the DBN's rate"
RATES = {"C-DBN": 0.1, FAST: 0.5, "DBN": 0.5, "SDAE": 0.5, "LeNet-5": 0.1}
BATCH_SIZE = 10  # The paper gives none, and one for all keeps its rates comparable.
SCALES = {  # training rows, epochs a layer and epochs of fine-tuning: MNIST, signs, the sweep
    "quick": [(10_000, 5, 20), (None, 5, 30), (None, 5, 10)],
    "paper": [(None, 10, 30), (None, 10, 200), (None, 10, 50)],
}


def trials(scale):
    mnist, signs, sweep = SCALES[scale]
    settings = [("models", "mnist", model, 0.1, *mnist) for model in RATES]
    settings += [("models", SIGNS, model, 0.1, *signs) for model in RATES]
    settings += [("sweep", SIGNS, "C-DBN", tenths / 10, *sweep) for tenths in range(1, 10)]
    names = ("part", "data", "model", "p", "rows", "layer_epochs", "n_epochs", "seed")
    return [dict(zip(names, (*one, seed), strict=True)) for one in settings for seed in range(3)]


def run(part, data, model, p, rows, layer_epochs, n_epochs, seed):
    split = hand_signs(fold=seed) if data == SIGNS else load(data, rows)
    if model == "LeNet-5":
        return lenet.train_and_test(split, RATES[model], BATCH_SIZE, n_epochs, seed)
    own = {"coupling": (p, 1 - p)} if model in ("C-DBN", FAST) else {"skips": None}
    if model == "SDAE":
        training = {"optimizer": "sgd", "learning_rate": RATES[model], "batch_size": 20}
        own["layers"] = [DenoisingAutoencoder(width, **training) for width in (600, 200, 100)]
    network = recipes.get(
        "c-dbn", learning_rate=RATES[model], batch_size=BATCH_SIZE, n_epochs=n_epochs,
        layers__n_epochs=layer_epochs, random_state=seed, **own,
    )  # fmt: skip
    return train_and_test(network, split, curve=True)


def report(table, figure):
    table["early"] = table.curve.str[9]
    models, sweep = (table[table.part == part] for part in ("models", "sweep"))
    yield grid("Test error at the end, %", models, "model", "data", "error")
    yield grid("Test error after ten epochs, %", models, "model", "data", "early")
    yield grid("Seconds", models, "model", "data", "seconds", 0)
    yield grid("Test error by p, with q = 1 − p, %", sweep, "p", "data", "error")
    mnist, signs = (models[models.data == data] for data in ("mnist", SIGNS))
    twice = signs.assign(error=signs.early.where(signs.model == "C-DBN", signs.curve.str[19]))
    yield claims(
        [
            *(
                (f"{name}: {model} beats {rival}", claimed, gain(rows, model, rival))
                for name, claimed, rows in (("MNIST", 0.06, mnist), ("Signs", 1.29, signs))
                for model in ("C-DBN", FAST)
                for rival in list(RATES)[2:]
            ),
            ("Signs: C-DBN after 10 epochs beats DBN after 20", 1.56, gain(twice, "C-DBN", "DBN")),
            ("Signs: p = 0.1 beats p = 0.5", 0, gain(sweep.assign(model=sweep.p), 0.1, 0.5)),
        ]
    )
    left, middle, right = figure.subplots(1, 3)
    draw_curves(left, mnist, "MNIST")
    draw_curves(middle, signs, "Hand signs")
    figure.legend(*left.get_legend_handles_labels(), loc="outside right center")
    errors = sweep.groupby("p").error
    right.errorbar(list(errors.groups), errors.mean(), errors.std(), capsize=3)
    right.set(title="Hand signs, C-DBN", xlabel="p, with q = 1 − p", ylabel="Test error, %")
