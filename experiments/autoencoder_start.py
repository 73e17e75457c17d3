"""Paper 2: a DBN whose first RBM starts from a sparse denoising autoencoder, and its rivals."""

from deepbelief import recipes
from experiments.measuring import load, train_and_test
from experiments.summaries import claims, draw_curves, gain, grid

UNIFORM = "dbn, started in (0, 1)"
MODELS = ("dbns", "dbn", UNIFORM, "sdae", "sda-dbn2", "sda2-dbn2", "dbnn")
PUBLISHED = {  # error in percent, in the order of MODELS
    "mnist": (2.02, 2.26, 2.26, 2.21, 2.19, 2.15, 2.16),
    "usps": (5.8, 7.35, 7.35, 7.10, 6.95, 7.35, 8.35),
    "poker": (18.04, 33.7, 33.7, 24.6, 26.8, 21.5, 31.0),
}


def trials(scale):
    """The quick scale differs only in its epochs on MNIST."""
    sizes = {"mnist": (100, 50 if scale == "paper" else 10), "usps": (10, 150), "poker": (10, 50)}
    return [
        {"data": data, "model": model, "batch_size": batch_size, "n_epochs": n_epochs, "seed": seed}
        for data, (batch_size, n_epochs) in sizes.items()
        for model in MODELS
        for seed in range(5)
    ]


def run(data, model, batch_size, n_epochs, seed):
    name, start = ("dbn", {"layers__init": "uniform"}) if model == UNIFORM else (model, {})
    network = recipes.get(
        name, batch_size=batch_size, n_epochs=n_epochs, random_state=seed, **start
    )
    if data == "poker":  # From ten plain numbers, the recipe learns only the commonest hand.
        network.set_params(columns=dict.fromkeys(range(10), "category"))
    return train_and_test(network, load(data), curve=True) | {"depth": len(network.layers_)}


def report(table, figure):
    for value in ("error", "precision", "recall"):
        yield grid(f"Test {value}, %", table, "model", "data", value)
    yield grid("Seconds", table, "model", "data", "seconds", 0)
    yield grid("Depth", table.query("model == 'dbnn'"), "model", "data", "depth", 1)
    parts = list(table.groupby("data", sort=False))
    yield claims(
        (f"{data}: dbns beats {rival}", error - PUBLISHED[data][0], gain(part, "dbns", rival))
        for data, part in parts
        for rival, error in zip(MODELS[1:], PUBLISHED[data][1:], strict=True)
    )
    for axes, (data, part) in zip(figure.subplots(1, 3), parts, strict=True):
        draw_curves(axes, part, data)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside right center")
