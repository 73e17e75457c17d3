"""Default predictions on real tables, beside default CatBoost, boosting and a linear model.

It needs the folder ``suite`` within the one that DEEPBELIEF_DATA names. The peers' results are kept
in suite_peers.json; delete the file to run them again.
"""

import argparse
import json
import os
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import gmean
from sklearn import ensemble, linear_model, metrics
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, StandardScaler

import deepbelief as db
from benchmarks.ablation import PARTS, without
from deepbelief.cli.settings import parse

MOST_ROWS, TEST_SHARE = 8000, 0.35
PEERS = ("CatBoost", "Boosting", "Linear")
KEPT = Path(__file__).with_name("suite_peers.json")


def parts(table, entry, split, validation):
    """X, X_test, y, y_test. With ``validation``, all four come from the training part."""
    table = table.sample(min(len(table), MOST_ROWS), random_state=split)
    X, y = table.drop(columns=entry.target), table[entry.target]
    for _ in range(1 + validation):
        strata = y if entry.task == "classify" else None
        X, X_test, y, y_test = train_test_split(
            X, y, test_size=TEST_SHARE, random_state=split, stratify=strata
        )
    return X, X_test, y, y_test


def peer(name, classify, X):
    """An unfitted peer, behind the usual treatment of text columns and gaps."""
    text = [column for column in X if not pd.api.types.is_numeric_dtype(X[column])]
    if name == "Linear":
        indicators = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
        numbers = make_pipeline(SimpleImputer(add_indicator=True), StandardScaler())
        model = (
            linear_model.LogisticRegressionCV(scoring="neg_log_loss", max_iter=500)
            if classify
            else linear_model.RidgeCV(np.logspace(-4, 4, 17))
        )
        return make_pipeline(make_column_transformer((indicators, text), remainder=numbers), model)
    # The text columns come first, as whole numbers. Boosting takes at most 255 categories.
    most, first = (255 if name == "Boosting" else None), list(range(len(text)))
    codes = OrdinalEncoder(
        dtype=int, handle_unknown="use_encoded_value", unknown_value=-1, encoded_missing_value=-1,
        max_categories=most,
    )  # fmt: skip
    coding = make_column_transformer((codes, text), remainder="passthrough")
    task = "Classifier" if classify else "Regressor"
    if name == "Boosting":
        kind = getattr(ensemble, f"HistGradientBoosting{task}")
        model = kind(categorical_features=first or None, random_state=0)
    else:
        import catboost

        kind = getattr(catboost, f"CatBoost{task}")
        model = kind(cat_features=first, verbose=False, allow_writing_files=False)
    return make_pipeline(coding.set_output(transform="pandas"), model)


def measure(model, classify, X, X_test, y, y_test):
    """The log loss or the RMSE, and the CPU seconds of the fit."""
    start = time.process_time()
    model.fit(X, y)
    seconds = time.process_time() - start
    if classify:
        loss = metrics.log_loss(y_test, model.predict_proba(X_test), labels=np.unique(y))
    else:
        loss = metrics.root_mean_squared_error(y_test, model.predict(X_test))
    return {"loss": float(loss), "seconds": round(seconds, 2)}


def coverage(model, X, y):
    """The share of targets in the 90% intervals: in all, and in the worst fifth of predictions."""
    low, high = model.predict_interval(X)
    mean, inside = model.predict(X), (low <= np.asarray(y)) & (np.asarray(y) <= high)
    fifths = np.array_split(inside[np.argsort(mean)], 5)
    return {"covered": inside.mean(), "worst fifth": min(map(np.mean, fifths))}


def compare(entry, folder, options):
    """One table's figures, as means over the splits and the seeds."""
    table, classify = pd.read_csv(folder / f"{entry.table}.csv.gz"), entry.task == "classify"
    kept, runs = json.loads(KEPT.read_text()) if KEPT.exists() else {}, []
    for split in range(options.splits):
        data = parts(table.dropna(subset=entry.target), entry, split, options.validation)
        key = f"{entry.table}, {'validation' if options.validation else 'test'} {split}"
        if key not in kept:
            kept[key] = {n: measure(peer(n, classify, data[0]), classify, *data) for n in PEERS}
            lines = (f"{json.dumps(name)}: {json.dumps(kept[name])}" for name in sorted(kept))
            KEPT.write_text("{\n" + ",\n".join(lines) + "\n}\n")
        for seed in range(options.seeds):
            kind = db.DBNClassifier if classify else db.DBNRegressor
            model = kind(random_state=seed).set_params(**parse(options.set))
            ours = measure(model, classify, *data)
            ratios = {f"× {name}": ours["loss"] / kept[key][name]["loss"] for name in PEERS}
            times = {"CPU, s": ours["seconds"], "CatBoost, s": kept[key]["CatBoost"]["seconds"]}
            runs.append(ratios | times | ({} if classify else coverage(model, *data[1::2])))
    return pd.DataFrame(runs).mean().rename(entry.table)


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.suite", description=__doc__)
    parser.add_argument("tables", nargs="*", help="run only these")
    parser.add_argument("--validation", action="store_true", help="leave the test rows unseen")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--splits", type=int, default=2)
    parser.add_argument("--without", choices=PARTS, help="leave out one part of the method")
    parser.add_argument("--set", action="append", default=[], metavar="NAME=VALUE")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    folder, results = Path(os.environ["DEEPBELIEF_DATA"], "suite"), []
    for entry in pd.read_csv(folder / "index.csv").itertuples():
        if entry.table in (options.tables or [entry.table]):
            with without(options.without):
                results.append(figures := compare(entry, folder, options))
            print(entry.table, figures.round(3).to_dict(), flush=True)
    table = pd.DataFrame(results)
    print("\nGeometric means:", table.filter(regex="×|, s").agg(gmean).round(3).to_dict())
    print("Tables won:", (table.filter(like="×") < 1).sum().to_dict(), "of", len(table))
    print("Means:", table.filter(regex="covered|fifth").mean().round(3).to_dict())


if __name__ == "__main__":
    main()
