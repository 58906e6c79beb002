"""The files in tests/saved must open in every release, and give the answers kept beside them."""

import json

import jax
import numpy as np
import pytest
from saved.cases import CASES, FOLDER, answers

import jmva
from jmva.core.arrays import RECORDS
from jmva.core.result import Result
from jmva.storage.migrations import current_version

FILES = sorted(FOLDER.glob("format*/*.jmva"))
CURRENT = [path for path in FILES if path.parent.name == f"format{current_version()}"]
WRITE = "Add any missing case to tests/saved/cases.py, and run python tests/saved/write.py."
every = pytest.mark.parametrize("path", FILES, ids=lambda path: f"{path.parent.name}-{path.stem}")


def test_every_case_and_every_type_of_result_has_a_file():
    assert set(CASES) <= {path.stem for path in CURRENT}, WRITE
    public = [getattr(jmva, name) for name in jmva.__all__]
    kinds = {kind for kind in public if isinstance(kind, type) and issubclass(kind, Result)}
    missing = (kinds | {jmva.PipelineFit}) - {type(jmva.load(path)) for path in CURRENT}
    assert missing == {jmva.HypothesisTest}, WRITE  # which is only a base


def test_no_two_records_share_a_name():
    names = [kind.__name__ for kind in RECORDS if kind.__module__.startswith("jmva.")]
    assert sorted(names) == sorted(set(names))


@every
def test_an_old_file_gives_its_old_answers(path):
    now = answers(jmva.load(path))
    for name, then in json.loads(path.with_suffix(".json").read_text()).items():
        if name in ("columns", "classes"):
            assert now[name] == then
        else:
            np.testing.assert_allclose(now[name], then, rtol=1e-7, atol=1e-9, err_msg=name)


@every
def test_saving_again_keeps_every_bit(path, tmp_path):
    fit = jmva.load(path)
    jmva.save(tmp_path / "again", fit)
    copy = jmva.load(tmp_path / "again")
    assert jax.tree.structure(copy) == jax.tree.structure(fit)
    for ours, theirs in zip(jax.tree.leaves(copy), jax.tree.leaves(fit), strict=True):
        assert (type(ours), ours.dtype, ours.shape) == (type(theirs), theirs.dtype, theirs.shape)
        assert ours.tobytes() == theirs.tobytes()
        assert not ours.flags.writeable
