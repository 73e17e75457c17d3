"""The pieces that the plots share: axes, literal text, legends, bars and sheets of images."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure

BLUE, ORANGE, GREY = "#2f6fb5", "#e07b26", "#8a94a0"
FIGURE_SIZE = (5.0, 3.9)


def axes(ax: Axes | None) -> Axes:
    """The given Axes, or those of a new figure that pyplot does not know of."""
    if ax is None:
        ax = Figure(FIGURE_SIZE, layout="constrained").add_subplot()
        ax.spines[["top", "right"]].set_visible(False)
    return ax


def shorten(name: Any, most: int) -> str:
    """One printable line. The middle gives way, because similar names tend to differ at the end."""
    text = "".join(letter if letter.isprintable() else " " for letter in str(name))
    tail = most // 3
    return text if len(text) <= most else f"{text[: most - tail - 1]}…{text[-tail:]}"


def literal(name: Any, most: int = 24) -> str:
    """A user's name in the form that matplotlib draws as it is, and never as mathematics."""
    return shorten(name, most).replace("$", r"\$")


def legend(ax: Axes, handles: Sequence[Any], labels: Sequence[str], **options: Any) -> None:
    # Labels are set afterwards, since a legend skips those that begin with an underscore.
    box = ax.legend(handles, ["label"] * len(handles), frameon=False, fontsize="small", **options)
    for text, label in zip(box.get_texts(), labels, strict=True):
        text.set_text(label)


def colorbar(ax: Axes, artist: Any, label: str) -> None:
    bar = ax.figure.colorbar(artist, cax=ax.inset_axes((1.03, 0, 0.035, 1)), label=label)
    bar.ax.spines[:].set_visible(False)


def bars(ax: Axes, names: Sequence[Any], values: np.ndarray, label: str) -> None:
    """Named horizontal bars, the first at the top."""
    ax.barh(np.arange(len(names)), values, color=BLUE, height=0.7, zorder=2)
    ax.set_yticks(np.arange(len(names)), [literal(name) for name in names], fontsize="small")
    ax.set(xlabel=label, ylim=(max(len(names), 5) - 0.4, -0.6))
    ax.tick_params(axis="y", length=0)
    ax.grid(axis="x", alpha=0.3)


def word_lists(ax: Axes, heads: Sequence[str], lists: Sequence[Sequence[Any]]) -> None:
    """A line of words after each head."""
    for row, words in enumerate(lists):
        line = " · ".join(literal(word, 12) for word in words)
        ax.text(0.02, row, line, va="center", fontsize="small", clip_on=True)
    ax.set_yticks(np.arange(len(heads)), heads, fontsize="small")
    ax.set(xticks=[], xlim=(0, 1), ylim=(len(heads) - 0.5, -0.5), frame_on=False)
    ax.tick_params(length=0)


def sheet(ax: Axes, images: np.ndarray, across: int | None = None, cmap: str = "gray") -> None:
    """Tile images of shape (n, height, width, channels) with values from 0 to 1."""
    count, height, width, channels = images.shape
    if across is None:
        least = min(count, max(1, round(math.sqrt(4 / 3 * count * height / width))))
        across = next((n for n in range(least, least + 3) if count % n == 0), least)
    down, gap = math.ceil(count / across), max(1, width // 16)
    canvas = np.full((down * (height + gap), across * (width + gap), channels), np.nan)
    for index, image in enumerate(np.clip(images, 0, 1)):
        top, left = index // across * (height + gap), index % across * (width + gap)
        canvas[top : top + height, left : left + width] = image
    canvas = canvas[:-gap, :-gap]
    if channels == 1:
        # A tint keeps the gaps and the missing pixels apart from white strokes.
        colors = colormaps[cmap].with_extremes(bad="#9db4d0" if cmap == "gray" else "white")
        ax.imshow(canvas[..., 0], cmap=colors, vmin=0, vmax=1, interpolation="nearest")
    else:
        ax.imshow(np.nan_to_num(canvas[..., :3], nan=1.0), interpolation="nearest")
    ax.set(xticks=[], yticks=[], frame_on=False)
