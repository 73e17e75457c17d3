import base64
import re
from html.parser import HTMLParser
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pandas as pd
import polars as pl
import pytest
from matplotlib.figure import Figure
from scipy import sparse
from sklearn.datasets import load_digits
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import confusion_matrix
from sklearn.naive_bayes import GaussianNB

import deepbelief as db
from deepbelief import report

QUICK = {"n_epochs": 2, "random_state": 0}
NETWORK = {"n_networks": 1, "pretrain": False, "random_state": 0}
NAMES = [r"$\bad{$", "<script>alert(1)</script>", "温度\x01", "long " * 60 + "end"]
LABELS = np.array(["_hidden", "$5 & <b>$6"])
DIGITS, DIGIT = (part[:120] for part in (load_digits().images, load_digits().target))


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text, self.pictures = set(), [], {}
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        if tag == "img":
            attrs = dict(attrs)
            svg = base64.b64decode(attrs["src"].removeprefix("data:image/svg+xml;base64,"))
            texts = ElementTree.fromstring(svg).findall(".//{*}text")
            self.pictures[attrs["alt"]] = [element.text for element in texts]

    def handle_data(self, data):
        self.text.append(data)

    def after(self, name):
        return self.text[self.text.index(name) + 1]


def settings():
    # Reading the backend would choose one.
    return {key: matplotlib.rcParams[key] for key in matplotlib.rcParams if key != "backend"}


def side(ax):
    return [label.get_text() for label in ax.get_yticklabels()]


def written_counts(ax):
    counts = np.zeros(ax.images[0].get_array().shape, int)
    for text in ax.texts:
        counts[text.get_position()[::-1]] = int(text.get_text())
    return counts


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(200, 4)), columns=NAMES)
    y = LABELS[(X[NAMES[2]] > 0).to_numpy(int)]
    X.iloc[::9, 0] = np.nan
    X["site"] = rng.choice(["north-site", "south-site"], 200)
    X["person"] = [f"private-{index}" for index in range(200)]
    return X, y


@pytest.fixture(scope="module")
def classifier(table):
    return db.DBNClassifier([16], n_epochs=30, learning_rate=0.02, **NETWORK).fit(*table)


@pytest.fixture(scope="module")
def page(classifier, table):
    return report.html_report(classifier, *table, title="</title><i>Q & A")


@pytest.fixture(scope="module")
def rbm():
    return db.RBM(6, **QUICK).fit(DIGITS)


def test_names_stay_text(page):
    page = Page(page)
    assert not page.tags & {"script", "b", "i"}
    assert page.text.count("</title><i>Q & A") == 2
    assert NAMES[1] in page.text
    assert set(LABELS) <= set(page.pictures["Features"]) & set(page.pictures["Confusion matrix"])
    assert {NAMES[0], "温度 ", "long long long …long end"} <= set(page.pictures["Importance"])


def test_page_stands_alone_and_holds_no_rows(page):
    assert not re.search(r"https?:|href=|url\(", page)
    assert "private-" not in page + str(Page(page).pictures)


def test_page_gives_scores_and_columns(page, classifier, table):
    page = Page(page)
    assert page.after("Accuracy") == f"{classifier.score(*table):.2%}"
    assert (page.after("site"), page.after("person")) == ("2 categories", "not used")


def test_global_settings_neither_change_nor_matter(classifier):
    plain = report.html_report(classifier)
    with matplotlib.rc_context({"text.usetex": True, "axes.facecolor": "black"}):
        before = settings()
        assert report.html_report(classifier) == plain
        assert settings() == before


def test_curves_are_the_history_on_the_given_axes(classifier):
    ax = Figure().add_subplot()
    assert report.plot_learning_curves(classifier, metric="error", ax=ax) is ax
    expected = [entry["validation_error"] for entry in classifier.history_]
    assert list(ax.lines[1].get_ydata()) == expected


def test_confusion_counts_unseen_labels_and_skips_missing_ones(classifier, table):
    X, y = table[0], table[1].astype(object)
    y[:5], y[5:8] = "novel", None
    ax = report.plot_confusion_matrix(classifier, X, y)
    kept, labels = pd.notna(y), [*classifier.classes_, "novel"]
    expected = confusion_matrix(y[kept], classifier.predict(X)[kept], labels=labels)
    np.testing.assert_array_equal(written_counts(ax), expected[:, :2])
    assert side(ax)[-1] == "novel (new)"


def test_of_many_classes_the_confused_ones_are_shown():
    y = np.repeat(np.arange(200), 3)
    X = (y + np.tile([-0.1, 0, 0.1], 200))[:, None]
    model = db.PriorKnowledgeClassifier(GaussianNB()).fit(X, y)
    X[y == 170] += 11
    ax = report.plot_confusion_matrix(model, X, y.astype(float))
    assert side(ax)[-2:] == ["170", "181"]
    assert written_counts(ax)[-2, -2] == 3


@pytest.mark.parametrize("container", [pd.DataFrame, pl.DataFrame])
def test_importance_matches_columns_by_name(classifier, table, container):
    X = container(table[0].iloc[:, ::-1].assign(extra=1.0))
    names = side(report.plot_importance(classifier, X, table[1]))
    assert names[0] == "温度 "
    assert not {"extra", "person"} & set(names)


def test_importance_of_wide_sparse_data_tries_few_columns(monkeypatch):
    X = (np.random.default_rng(0).random((100, 3000)) < 0.1).astype(float)
    y = np.arange(100) % 2
    X[:, 2345] = 9 * y
    X = sparse.coo_array(X)
    model, seen = db.PriorKnowledgeClassifier(LogisticRegression()).fit(X, y), []
    predict = model.predict_proba
    monkeypatch.setattr(model, "predict_proba", lambda X: seen.append(X.shape[0]) or predict(X))
    assert side(report.plot_importance(model, X, y))[0] == "x2345"
    assert sum(seen) < 100 * 400


def test_importance_of_colour_images_is_a_map():
    X, y = np.random.default_rng(0).random((200, 4, 5, 3)), np.arange(200) % 2
    X[:, 1, 3] = y[:, None]
    model = db.DBNClassifier([16], n_epochs=30, learning_rate=0.02, **NETWORK).fit(X, y)
    rises = report.plot_importance(model, X, y).images[0].get_array()
    assert np.unravel_index(rises.argmax(), rises.shape) == (1, 3)
    assert report.plot_filters(model, n_filters=1).images[0].get_array().shape == (4, 5, 3)


def test_several_targets(table):
    X = table[0][NAMES[1:]]
    y = pd.DataFrame({"first": X.iloc[:, 0], "second": 100 + X.iloc[:, 1]})
    model = db.DBNRegressor([8], n_epochs=2, **NETWORK).fit(X, y)
    ax = report.plot_predicted(model, X, y, target=1)
    expected = np.column_stack([y["second"], model.predict(X)[:, 1]])
    np.testing.assert_allclose(ax.collections[0].get_offsets(), expected)
    assert ax.get_xlabel() == "Actual second"
    assert report.html_report(model, X, y).count('alt="Predicted against actual"') == 2
    with pytest.raises(ValueError, match="predicts 2"):
        report.plot_predicted(model, X, y["first"])


def test_a_filter_is_the_strongest_units_weights(rbm):
    weights = rbm.components_[np.linalg.norm(rbm.components_, axis=1).argmax()]
    shown = report.plot_filters(rbm, n_filters=1).images[0].get_array()
    np.testing.assert_allclose(2 * shown.ravel() - 1, weights / abs(weights).max(), atol=1e-6)


def test_images_stand_above_their_reconstructions(rbm):
    shown = report.plot_reconstructions(rbm, DIGITS[:3]).images[0].get_array() * 16
    np.testing.assert_allclose(shown[:8, 9:17], DIGITS[1])
    rebuilt = rbm.inverse_transform(rbm.transform(DIGITS[:3]))[1]
    np.testing.assert_allclose(shown[9:, 9:17].ravel(), rebuilt.ravel())


def test_flat_rows_are_drawn_as_images_but_stay_out_of_the_page():
    X = sparse.csr_array(DIGITS.reshape(-1, 64))
    model = db.DenoisingAutoencoder(6, **QUICK).fit(X)
    assert "given" in side(report.plot_reconstructions(model, X))
    drawn = Page(report.html_report(model, X)).pictures["Reconstructions"]
    assert "Share of the variation recovered" in drawn


def test_features_of_a_lower_layer_and_of_many_rows():
    model = db.DBN([6, 2], **QUICK).fit(DIGITS)
    top = report.plot_features(model, DIGITS).collections[0].get_offsets()
    np.testing.assert_allclose(top, model.transform(DIGITS))
    lower = report.plot_features(model, DIGITS, layer=0).collections[0].get_offsets()
    hidden = model.layers_[0].transform(DIGITS)
    assert lower[:, 0].var(ddof=1) == pytest.approx(np.linalg.eigvalsh(np.cov(hidden.T))[-1], 1e-3)
    many = report.plot_features(model, np.tile(DIGITS, (20, 1, 1)), np.arange(2400) % 300)
    assert sum(len(points.get_offsets()) for points in many.collections) == 1500
    assert many.get_legend().get_texts()[-1].get_text().endswith("others")


@pytest.mark.parametrize(
    ("model", "expected"),
    [
        (db.NADE(4, n_orderings=1, **QUICK), {"Filters", "Samples", "Loss"}),
        (db.MADE(8, n_orderings=1, **QUICK), {"Filters", "Samples", "Loss"}),
        (db.BernoulliMixture(2, **QUICK), {"Filters", "Samples", "Loss"}),
        (db.DocNADE(4, **QUICK), {"Topics", "Samples", "Features", "Loss"}),
        (
            db.SupDocNADEClassifier(4, **QUICK),
            {"Confusion matrix", "Importance", "Topics", "Features", "Loss", "Error"},
        ),
        (db.VisualWords(4, random_state=0), {"Filters", "Features"}),
        (db.PriorKnowledgeClassifier(GaussianNB()), {"Confusion matrix", "Importance"}),
    ],
    ids=lambda value: type(value).__name__,
)
def test_the_page_has_the_plots_that_apply(model, expected):
    images = isinstance(model, db.VisualWords)
    X = np.kron(DIGITS[:30], np.ones((3, 3))) if images else (DIGITS[:30, 3] > 8).astype(float)
    y = DIGIT[:30] % 2
    assert set(Page(report.html_report(model.fit(X, y), X, y)).pictures) == expected


def test_refusals(classifier, rbm, table):
    for call, message in [
        (lambda: report.plot_samples(classifier), "cannot draw samples"),
        (lambda: report.plot_reconstructions(classifier, table[0]), "cannot reconstruct"),
        (lambda: report.plot_predicted(classifier, *table), "no regressor"),
        (lambda: report.plot_confusion_matrix(rbm, DIGITS, DIGIT), "no classifier"),
        (lambda: report.plot_importance(rbm, DIGITS, DIGIT), "no predictions"),
        (lambda: report.plot_features(rbm, DIGITS, layer=1), "no hidden layer 1"),
        (lambda: report.plot_learning_curves(rbm, phase="warm"), "'training'"),
        (lambda: report.html_report(classifier, table[0].iloc[:, 1:]), "lacks columns"),
        (lambda: report.html_report(classifier, table[0], DIGIT), "200 rows"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
    with pytest.raises(NotFittedError):
        report.html_report(db.RBM())


def test_a_model_without_hidden_units_has_a_page_without_filters():
    model = db.MADE(0, **QUICK).fit(DIGITS[:, 3] > 8)
    pictures = Page(report.html_report(model)).pictures
    assert "Samples" in pictures and "Filters" not in pictures
