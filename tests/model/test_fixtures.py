"""Files and pickles of every format still load, on every platform, and give what they gave."""

import io
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose

import gunjip
from gunjip._base import state
from model.kinds import ESTIMATORS, fixtures, outputs

ARCHIVES = {version: fixtures(version) for version in range(1, state.FORMAT + 1)}
SAVED = [(v, name) for v, files in ARCHIVES.items() for name in files if not name.endswith(".npz")]


def test_the_present_format_has_a_file_and_a_pickle_of_every_estimator():
    wanted = {f"{name}.{suffix}" for name in ESTIMATORS for suffix in ("gunjip", "pickle")}
    assert wanted <= ARCHIVES[state.FORMAT].keys()


@pytest.mark.parametrize(("version", "name"), SAVED)
def test_a_saved_model_gives_what_it_gave(version, name, tmp_path):
    files, path = ARCHIVES[version], tmp_path / name
    expected = dict(np.load(io.BytesIO(files[f"{path.stem}.npz"])))
    X = expected.pop("X")
    path.write_bytes(files[name])
    model = gunjip.load(path) if path.suffix == ".gunjip" else pickle.loads(files[name])
    results = [outputs(model, X)]
    if path.suffix == ".gunjip":
        results.append(outputs(gunjip.NativeModel(path), X, like=model))
    for found in results:
        for method, values in expected.items():
            assert_allclose(found[method], values, rtol=1e-9, atol=1e-12, err_msg=method)
