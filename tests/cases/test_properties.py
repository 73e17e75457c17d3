"""Promises that hold for any table, tried on generated ones with every kind of column."""

import csv
import datetime
import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import deepbelief as db
from deepbelief.data.sources import ReadOptions, load_data

N_ROWS = 30
START = datetime.datetime(2001, 1, 1)


def amount(form, low, high):
    return lambda rng: format(rng.uniform(low, high), form)


def moment(form):
    return lambda rng: format(START + datetime.timedelta(minutes=int(rng.integers(10**7))), form)


def one_of(*words):
    return lambda rng: rng.choice(words)


def whole(form, low, high):
    return lambda rng: form.format(*rng.integers(low, high, 2))


# Each gives a cell as the United States write it. ``localised`` turns those marked to Europe's way.
NUMBERS = [
    amount(".2f", -50, 50),
    amount(".3f", 1, 9),
    amount(",.1f", 100, 90_000),
    amount(",.0f", 500, 9000),
    amount(".3e", 0, 1e-4),
    amount(".1%", 0, 1),
    lambda rng: f"${rng.uniform(1, 3000):,.2f}",
    lambda rng: f"{rng.uniform(-9, 30):.1f} °C",
]
DAYS = [moment("%m/%d/%Y"), moment("%m/%d/%y %H:%M")]
OTHERS = [
    whole("{}", -5, 40),
    whole("{} CC", 600, 3000),
    whole("{}h {}m", 0, 60),
    whole("{}:{}:00", 20, 60),
    whole("0{}", 2130, 2134),
    whole("12345678901234567{}", 0, 3),
    whole("user{}x{}", 0, 10**6),
    *map(moment, ["%Y-%m", "%d %b %Y", "%H:%M:%S", "%I:%M %p", "%Y-%m-%dT%H:%M:%S+09:00"]),
    one_of("TRUE", "FALSE"),
    one_of("+ve", "-ve", "Zürich", 'x, "y" z', "a;b", "two\nlines", "None"),
]


def localised(cell, maker, european):
    if european and maker in NUMBERS:
        return cell.translate(str.maketrans(",.", ".,"))
    return cell[3:6] + cell[:3] + cell[6:] if european and maker in DAYS else cell


def save(path, rows, separator):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, delimiter=separator).writerows(rows)
    return path


def cells(path):
    with path.open(newline="", encoding="utf-8") as file:
        return np.array(list(csv.reader(file)))


@settings(
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=20,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(
    st.permutations(NUMBERS + DAYS + OTHERS),
    st.integers(0, 2**32),
    st.sampled_from(",;\t|"),
    st.booleans(),
)
def test_cells_survive_and_rows_stand_alone(cli, tmp_path, makers, seed, separator, european):
    rng, makers = np.random.default_rng(seed), [*makers[:4], NUMBERS[0], DAYS[0]]
    plain = np.array([[maker(rng) for maker in makers] for _ in range(N_ROWS)], dtype=object)
    plain[0, -1] = "01/31/2002"  # The training file proves its own spelling.
    gaps = rng.random(plain.shape) < 0.15
    gaps[0] = False

    def rows(european):
        spelled = [
            [localised(*pair, european) for pair in zip(row, makers, strict=True)] for row in plain
        ]
        return [list("abcdef"), *np.where(gaps, "", spelled).tolist()]

    written = rows(european)
    train = save(tmp_path / "train.csv", written, separator)
    quick = ["--set", "n_components=2", "--set", "n_epochs=0", "--seed=0", "--force", "-q"]
    cli("fit", train, "--model", "mixture", "-o", "m", *quick)
    model = db.load("m")

    def read(path):
        with warnings.catch_warnings(action="ignore"):
            frame = load_data(path, options=ReadOptions.like(model)).X
            return model.columns_.cells(frame), model.score_samples(frame)

    # Present cells come back as they were written, and fills read back as they were made.
    cli("impute", "m", train, "-o", "filled.csv", "--force")
    filled, used = cells(tmp_path / "filled.csv"), model.columns_.used
    assert (filled[1:] == np.array(written)[1:])[~gaps].all() and (filled[:, used] != "").all()
    wanted = model.columns_.cells(model.impute(load_data(train).X))
    np.testing.assert_allclose(
        read("filled.csv")[0], wanted, rtol=1e-3 if NUMBERS[4] in makers else 1e-12
    )
    for name in ("drawn.csv", "drawn.parquet"):
        cli("sample", "m", "--seed", 0, "-o", name, "--force")
        np.testing.assert_allclose(
            read(name)[0], model.columns_.cells(model.sample(10, 0)), rtol=1e-6
        )

    # A row is read the same alone, in its own file, and in a file of another country.
    together, scores = read(train)
    abroad = save(tmp_path / "abroad.csv", rows(not european), "\t")
    np.testing.assert_array_equal(read(abroad)[0], together)
    for row in np.flatnonzero(~gaps.all(axis=1))[:8]:
        alone = save(tmp_path / "alone.csv", [written[0], written[1 + row]], separator)
        np.testing.assert_array_equal(read(alone)[0], together[[row]])
        as_text = pd.DataFrame([written[1 + row]], columns=written[0])
        np.testing.assert_array_equal(model.columns_.cells(as_text), together[[row]])
    assert read(alone)[1] == pytest.approx(scores[row])
