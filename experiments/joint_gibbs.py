"""Paper 1: multi-layer Gibbs sampling between greedy pretraining and fine-tuning."""

import itertools

from deepbelief import recipes
from experiments.measuring import load, train_and_test
from experiments.summaries import claims, gain, grid

SCHEDULES = ("nested", "non-nested", "incremental-nested", "incremental-non-nested")
LONGER = "plain, pretrained twice as long"
SAMPLERS = {"CD-1": ("cd", 1), "CD-10": ("cd", 10), "PCD": ("pcd", 1)}
SCALES = {
    "quick": {
        "widths": {3: (100, 200, 500), 4: (100, 200, 500)},
        "common": 200,
        "others": ("shapeset", "cifar10_4k"),
        "effort": {"rows": 10_000, "epochs": [5, 2, 20]},
    },
    "paper": {
        "widths": {3: (100, 500, 1500, 2500, 4000), 4: (100, 500, 1300, 1500, 3000)},
        "common": 1500,
        "others": ("shapeset", "cifar10"),
        "effort": {"rows": None, "epochs": [100, 100, 1000]},
    },
}


def trials(scale):
    """``epochs`` are those of a layer, and the most for a group and for fine-tuning."""
    widths, common, others, effort = SCALES[scale].values()
    pair = ("plain", "nested")
    parts = [
        *(itertools.product(["mnist"], [d], widths[d], ["CD-1"], pair) for d in widths),
        itertools.product(["mnist"], [4], [common], ["CD-1"], [*SCHEDULES[1:], LONGER]),
        itertools.product(["mnist"], [3], [common], ["CD-1"], ["incremental-nested"]),
        itertools.product(["mnist"], [4], [common], ["CD-10", "PCD"], pair),
        itertools.product(others, [3], [common], ["CD-1"], pair),
    ]
    names = ("data", "depth", "width", "sampler", "model")
    settings = [dict(zip(names, values, strict=True)) for values in itertools.chain(*parts)]
    return [one | effort | {"seed": seed} for one in settings for seed in range(3)]


def run(data, depth, width, sampler, model, rows, epochs, seed):
    network = recipes.get(
        "mgs-dbn",
        layers=[width] * depth,
        layers__n_epochs=epochs[0] * (2 if model == LONGER else 1),
        layers__sampler=SAMPLERS[sampler][0],
        layers__gibbs_steps=SAMPLERS[sampler][1],
        joint_pretraining=model if model in SCHEDULES else None,
        joint_epochs=epochs[1],
        n_epochs=epochs[2],
        random_state=seed,
    )
    return train_and_test(network, load(data, rows))


def report(table, figure):
    table["shape"] = table.depth.astype(str) + " × " + table.width.astype(str)
    table["efficiency"] = -table.seconds * table.error / 100
    pairs = table[table.model.isin(["plain", "nested"])]
    by_width = pairs.query("data == 'mnist' and sampler == 'CD-1'")
    others = pairs.query("data != 'mnist'")
    common = table[(table.data == "mnist") & (table.width == others.width.max())]
    samplers = common[common.model.isin(["plain", "nested"]) & (common.depth == 4)]
    schedules = common.query("sampler == 'CD-1'")

    yield grid("MNIST error by width, %", by_width, "shape", "model", "error")
    yield grid("MNIST error by schedule, %", schedules, "model", "shape", "error")
    for value in ("error", "seconds", "efficiency"):
        yield grid(f"Samplers, four layers: {value}", samplers, "sampler", "model", value)
    yield grid("Other images, three layers: error, %", others, "data", "model", "error")

    def nested_gains(rows, by, claimed):
        return [
            (f"Nested beats plain, {name}", claimed(name), gain(part, "nested", "plain"))
            for name, part in rows.groupby(by, sort=False)
        ]

    control = gain(schedules.query("depth == 4"), "nested", LONGER)
    yield claims(
        [
            *nested_gains(by_width, "shape", lambda shape: 0.16 if shape[0] == "4" else 0.14),
            (f"Nested beats {LONGER}", 0.16, control),
            *nested_gains(samplers.query("sampler != 'CD-1'"), "sampler", lambda _: 0.16),
            *nested_gains(others, "data", lambda name: 2 if name == "shapeset" else 3),
        ]
    )
    for axes, (depth, part) in zip(figure.subplots(1, 2), by_width.groupby("depth"), strict=True):
        for model, rows in part.groupby("model", sort=False):
            errors = rows.groupby("width").error
            axes.errorbar(list(errors.groups), errors.mean(), errors.std(), label=model, capsize=3)
        axes.set(title=f"MNIST, {depth} layers", xlabel="Width", ylabel="Test error, %")
        axes.legend()
