"""From the content of an older file to that of today's. Nothing else knows the older formats.

A migration rewrites the header's JSON, and may add and remove tensors. It names no class, so it
stays right however the code changes.
"""

import re
from collections.abc import Callable
from typing import Any

import numpy as np

from deepbelief.persistence.checksum import checksum

Tensors = dict[str, np.ndarray]
Node = dict[str, Any]

_TAGS_FOR_CLASSES = {
    "BernoulliMixture": "bernoulli-mixture", "Block": "unit-block", "Columns": "columns",
    "Components": "mixture-components", "DBN": "dbn", "DBNClassifier": "dbn-classifier",
    "DBNRegressor": "dbn-regressor", "DenoisingAutoencoder": "denoising-autoencoder",
    "Dense": "affine", "DocNADE": "docnade", "Ensemble": "ensemble",
    "FeatureCoding": "feature-coding", "MADE": "made", "NADE": "nade", "Normal": "normal",
    "Partition": "partition", "PriorKnowledgeClassifier": "prior-knowledge-classifier",
    "RBM": "rbm", "Shape": "autoregressive-shape", "SupDocNADEClassifier": "supdocnade-classifier",
    "Topics": "topics", "UnitCoding": "unit-coding", "Units": "units",
    "VisualWords": "visual-words", "Weights": "autoregressive-weights", "Wiring": "architecture",
}  # fmt: skip


def _record(tag: str, **fields: Any) -> Node:
    return {"tag": tag, "fields": fields, "state": {}}


def _mapping(items: dict[Any, Any]) -> Node:
    return {"keys": list(items), "values": list(items.values())}


def _items(node: Node) -> dict[Any, Any]:
    return dict(zip(node["keys"], node["values"], strict=True))


def _added(tensors: Tensors, array: np.ndarray) -> Node:
    name = f"migrated {sum(1 for name in tensors if name.startswith('migrated '))}"
    tensors[name] = array
    return {"tensor": name}


def _copied(node: Any, tensors: Tensors) -> Any:
    """A record with tensors of its own, as each may be named only once."""
    if node is None:
        return None
    parts = node["fields"].items()
    return _record(node["tag"], **{k: _added(tensors, tensors[v["tensor"]]) for k, v in parts})


def _from_1(node: Any, tensors: Tensors) -> Any:
    """Format 1 named classes, and knew of a column only its name, kind and categories."""
    if isinstance(node, list):
        return [_from_1(item, tensors) for item in node]
    if not isinstance(node, dict):
        return node
    if "class" not in node:
        return {key: _from_1(value, tensors) for key, value in node.items()}
    tag = str(_TAGS_FOR_CLASSES.get(node["class"], node["class"]))
    fields, state = (
        {name: _from_1(value, tensors) for name, value in node[part].items()}
        for part in ("fields", "fitted")
    )
    if tag == "columns":
        fields = _columns_from_1(**fields)
    elif tag == "affine":
        fields["connection"] = _record("dense", weights=fields.pop("weights"))
    elif tag == "ensemble":
        fields["architecture"] = fields.pop("wiring")
    elif "normal_" in state:  # All networks shared it.
        normal = state.pop("normal_")
        state["normals_"] = [_copied(normal, tensors) for _ in state["weights_"]]
    if "classes_" in state:
        state.setdefault("class_frequency_", None)
    if state:  # What "auto" became was not kept.
        state["settings_"] = _mapping({})
    for entry in state.get("history_", ()):
        stage = re.sub(r"(fine-tuning|ordering) \d+.*", r"\1", _items(entry)["phase"])
        entry |= _mapping(_items(entry) | {"stage": "training" if stage == "ordering" else stage})
    if state.get("partition_", {}).get("keys"):
        _partition_from_1(state, tensors)
    if tag in ("dbn-classifier", "dbn-regressor") and state:
        state["table_coding_"] = None
    if "deviation_" in state:
        _spreads_from_1(state, tensors)
    if "coding_" in state:
        _coding_from_1(tag, state, tensors)
    if "source_" in state and state.get("columns_", {}).get("fields", {}).get("row_shape") != {
        "tuple": []
    }:
        state["source_"] = _mapping(_items(state["source_"]) | {"white": 255})  # Images had 8 bits.
    return {"tag": tag, "fields": fields, "state": state}


def _columns_from_1(
    names: list[str] | None, kinds: list[str], categories: Node, container: str, row_shape: Node
) -> Node:
    described, listed = {}, _items(categories)
    for index, kind in enumerate(kinds):
        if kind == "ignore":
            described[index] = _record("column", left_out="declared")
        elif kind == "date":  # Times were in UTC, and came back without a zone.
            described[index] = _record(
                "column",
                spelling=_record("spelling", kind=kind, zone="UTC"),
                type=_record("column-type", arrow="timestamp[s]", pandas="datetime64[s]"),
            )
        elif kind == "category":
            types = {type(value) for value in listed[index]}
            arrow = {bool: "bool", int: "int64", float: "double"}.get(
                types.pop() if len(types) == 1 else str
            )
            described[index] = _record(
                "column",
                spelling=_record("spelling", kind=kind),
                categories=listed[index],
                type=_record("column-type", arrow=arrow or "large_string", pandas=""),
            )
    return {
        "count": len(kinds),
        "headers": names,
        "described": _mapping(described),
        "container": container,
        "row_shape": row_shape,
    }


def _coding_from_1(tag: str, state: Node, tensors: Tensors) -> None:
    """The bounds were not kept, and of the precision only whether numbers were whole."""
    coding, columns = state["coding_"], state["columns_"]["fields"]
    count = columns["count"]
    step = np.zeros(count)
    if coding["tag"] == "feature-coding":
        coding["fields"]["special"] = _mapping({})
    else:
        column = tensors[coding["fields"]["column"]["tensor"]]
        step[column[tensors.pop(coding["fields"].pop("whole")["tensor"])]] = 1
        if tag in ("dbn-classifier", "dbn-regressor"):  # Missing cells were zeros.
            fill, marked = np.zeros(len(column), np.float32), np.zeros(0, np.int64)
            state["coding_"] = _record(
                "filled-units",
                coding=coding,
                fill=_added(tensors, fill),
                marked=_added(tensors, marked),
            )
    arrays = {"low": np.full(count, -np.inf), "high": np.full(count, np.inf)}
    arrays |= {"step": step, "empty": np.zeros(count)}
    columns["profile"] = _record("profile", **{k: _added(tensors, a) for k, a in arrays.items()})


def _spreads_from_1(state: Node, tensors: Tensors) -> None:
    """Each target had one deviation and normal errors, and no floor."""
    node, shape = state.pop("deviation_"), tensors[state["target_mean_"]["tensor"]].shape
    state["target_floor_"] = _added(tensors, np.full(shape, -np.inf))

    def spread(deviation: float) -> Node:
        arrays: dict[str, Any] = {
            "knots": [0.0],
            "levels": [np.log(deviation)],
            "weights": [],
            "doubts": [],
        }
        arrays |= {"centres": [0.0], "least_shares": [0.0], "quantiles": [np.linspace(-4, 4, 33)]}
        return _record("spread", **{k: _added(tensors, np.array(a)) for k, a in arrays.items()})

    state["spreads_"] = node and list(map(spread, tensors.pop(node["tensor"])))


def _partition_from_1(state: Node, tensors: Tensors) -> None:
    """An RBM's log Z is filed under a hash of its weights, which had a class name in it."""
    names = ("weights", "hidden_bias", "visible_bias", "log_precision")
    sources = ("components_", "intercept_hidden_", "intercept_visible_", "log_precision_")
    arrays = [tensors[state[source]["tensor"]].astype(np.float32) for source in sources]
    old = {"class": "Layer", "fields": {name: {"tensor": name} for name in names}, "fitted": {}}
    if state["partition_"]["keys"] == [checksum(old, dict(zip(names, arrays, strict=True)))]:
        listed = {str(place): array for place, array in enumerate(arrays)}
        state["partition_"]["keys"] = [checksum([{"tensor": name} for name in listed], listed)]


MIGRATIONS: dict[int, Callable[[Any, Tensors], Any]] = {1: _from_1}
"""For each older format, the step to the next one."""

FORMAT_VERSION = max(MIGRATIONS) + 1


def migrated(content: Any, tensors: Tensors, version: int) -> Any:
    """The content of a file of this format version, as the current one would hold it."""
    for older in range(version, FORMAT_VERSION):
        content = MIGRATIONS[older](content, tensors)
    return content
