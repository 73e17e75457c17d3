"""From raw results to tables, curves and verdicts."""

import numpy as np
from scipy import stats


def spread(values, digits=2):
    """The mean ± the standard deviation over seeds."""
    return f"{np.mean(values):.{digits}f} ± {np.std(values, ddof=1):.{digits}f}"


def verdict(gains, claimed):
    """Judge paired gains, one a seed, by the 90% interval of their mean.

    A claim is reproduced if the interval lies above zero, and not reproduced if it lies below the
    claimed gain. Otherwise it holds both, and the seeds cannot tell.
    """
    gains = np.asarray(gains)
    mean, reach = gains.mean(), stats.t.ppf(0.95, len(gains) - 1) * stats.sem(gains)
    word = "not reproduced" if mean + reach <= claimed else "within noise"
    word = "reproduced" if mean - reach > 0 else word
    return f"{mean:+.2f} ({mean - reach:+.2f} to {mean + reach:+.2f})", word


def markdown(title, headings, rows):
    lines = [headings, ["---"] * len(headings), *rows]
    return f"{title}\n\n" + "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)


def grid(title, table, rows, columns, value, digits=2):
    """A table of ``value`` over seeds, in the order of the trials."""
    groups = table.groupby([rows, columns])[value]
    cells = {key: spread(values, digits) for key, values in groups}
    across = table[columns].unique()
    body = [[r, *(cells.get((r, c), "") for c in across)] for r in table[rows].unique()]
    return markdown(title, [rows, *across], body)


def gain(table, better, worse, value="error"):
    """For each seed, by how much the first model's figure is below the second's."""
    by_seed = table.pivot(index="seed", columns="model", values=value)
    return by_seed[worse] - by_seed[better]


def claims(rows):
    """A table of verdicts, from each claim's words, the paper's gain and our gains."""
    body = [[words, f"{claimed:+.2f}", *verdict(gains, claimed)] for words, claimed, gains in rows]
    return markdown("Claims", ["Claim", "Paper's gain", "Ours (90% interval)", "Verdict"], body)


def draw_curves(axes, table, title):
    """Each model's mean test error by epoch."""
    for model, curves in table.groupby("model", sort=False)["curve"]:
        mean = np.mean(list(curves), axis=0)
        axes.plot(np.arange(1, len(mean) + 1), mean, label=model, linewidth=1)
    axes.set(title=title, xlabel="Epoch of fine-tuning", ylabel="Test error, %")
