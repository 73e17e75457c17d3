"""Plots of fitted models, and a report that gathers them in one HTML page."""

from deepbelief.report.curves import plot_learning_curves
from deepbelief.report.features import plot_features, plot_filters
from deepbelief.report.generated import plot_reconstructions, plot_samples
from deepbelief.report.importance import plot_importance
from deepbelief.report.page import html_report
from deepbelief.report.predictions import plot_confusion_matrix, plot_predicted

__all__ = [
    "html_report",
    "plot_confusion_matrix",
    "plot_features",
    "plot_filters",
    "plot_importance",
    "plot_learning_curves",
    "plot_predicted",
    "plot_reconstructions",
    "plot_samples",
]
