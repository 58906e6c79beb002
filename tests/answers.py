"""Reading R's answers, and comparing with them at their own tolerances."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

FOLDER = Path(__file__).parent / "reference"


def read(name):
    return pd.read_csv(FOLDER / "data" / f"{name}.csv")


class Case:
    def __init__(self, record):
        self.__dict__.update(record)

    def table(self):
        """X as a frame, and y as a categorical in R's order of levels."""
        frame = read(Path(self.data["file"]).stem)
        if self.data["y"] is None:
            return frame[self.data["x"]], None
        labels = frame[self.data["y"]].astype(str)
        kept = labels.isin(self.data["levels"])
        return frame.loc[kept, self.data["x"]], pd.Categorical(labels[kept], self.data["levels"])

    def check(self, got):
        """Compare every output."""
        wanted = {name for name, rule in self.compare.items() if rule["how"] != "info"}
        for name in sorted(wanted):
            self._compare(name, np.asarray(got[name]))

    def _compare(self, name, got):
        rule, want = self.compare[name], np.array(self.outputs[name], object)
        if got.ndim and len(want) == self.params.get("max_rows"):
            got = got[: len(want)]
        assert got.shape == want.shape, name
        known = np.not_equal(want, None)
        if rule["how"] == "exact":
            assert got[known].tolist() == want[known].tolist(), name
            return
        want = want.astype(float)
        if rule["how"] == "at_most":
            assert (got <= want * (1 + rule["rtol"]) + rule["atol"]).all(), name
            return
        if rule["how"] == "columns_up_to_sign":
            got = got * np.sign((got * want).sum(axis=0))
        np.testing.assert_allclose(
            got[known], want[known], rule["rtol"], rule["atol"], err_msg=name
        )


def case(topic, name):
    return next(case for case in _load(topic) if case.id == name)


def cases(method, *topics):
    return [
        pytest.param(case, id=f"{topic}-{case.id}")
        for topic in topics
        for case in _load(topic)
        if case.method == method
    ]


def _load(topic):
    return map(Case, json.loads((FOLDER / "values" / f"{topic}.json").read_text())["cases"])
