"""A paper's raw results: one JSON file, with a line for each finished trial."""

import json

import pandas as pd


def _key(trial):
    return json.dumps(trial, sort_keys=True)


def _plain(array):
    return array.tolist()


class Records:
    """Trials are known by their settings, so the two scales share any that they have in common."""

    def __init__(self, folder, paper):
        folder.mkdir(parents=True, exist_ok=True)
        self.path = folder / f"{paper}.json"
        entries = json.loads(self.path.read_text()) if self.path.exists() else []
        self.entries = {_key(entry["trial"]): entry for entry in entries}

    def __contains__(self, trial):
        return _key(trial) in self.entries

    def __getitem__(self, trial):
        return self.entries[_key(trial)]["result"]

    def add(self, trial, result):
        text = json.dumps(result, default=_plain)
        result = json.loads(text, parse_float=lambda number: float(f"{float(number):.6g}"))
        self.entries[_key(trial)] = {"trial": trial, "result": result}
        lines = ",\n".join(json.dumps(self.entries[key]) for key in sorted(self.entries))
        draft = self.path.with_suffix(".draft")
        draft.write_text(f"[\n{lines}\n]\n")
        draft.replace(self.path)

    def table(self, trials):
        """A row for each of these trials, with its settings and its figures."""
        return pd.DataFrame([trial | self[trial] for trial in trials])
