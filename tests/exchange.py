"""One platform's part in ci/exchange.py: `save FOLDER PLATFORM`, then `check FOLDER PLATFORM`."""

import sys
from itertools import product
from pathlib import Path

import numpy as np
from model.kinds import KINDS, fitted, outputs, rows_for
from numpy.testing import assert_allclose
from scipy import sparse

import gunjip

# Of an output's largest value. Fused multiply-adds, and each system's exp and log, round apart.
TOLERANCES = {"float64": 1e-11, "float32": 1e-5}


def save(folder, platform):
    folder.mkdir(parents=True, exist_ok=True)
    for kind, dtype in product(KINDS, TOLERANCES):
        path = folder / f"{platform} {kind} {dtype}.gunjip"
        model, rows = fitted(kind, dtype), rows_for(kind, dtype)[1]
        gunjip.save(model, path)
        dense = rows.toarray() if sparse.issparse(rows) else rows
        np.savez(path.with_suffix(".npz"), rows=dense, **outputs(model, dense))
    print(f"saved {len(KINDS)} kinds of model in two types")


def check(folder, platform):
    paths = [path for path in folder.glob("*.gunjip") if not path.name.startswith(f"{platform} ")]
    assert paths
    worst = dict.fromkeys(TOLERANCES, 0.0)
    for path in paths:
        with np.load(path.with_suffix(".npz")) as saved:
            expected = dict(saved)
        rows = expected.pop("rows")
        found = outputs(gunjip.load(path), rows)
        assert found.keys() == expected.keys(), path.name
        for name, values in expected.items():
            if values.dtype.kind != "f":
                assert np.array_equal(found[name], values), f"{path.name}: {name}"
                continue
            finite = np.isfinite(values)
            size = np.abs(values[finite]).max(initial=0)
            tolerance = TOLERANCES[rows.dtype.name] * size
            assert_allclose(found[name], values, 0, tolerance, err_msg=f"{path.name}: {name}")
            gap = np.abs(found[name][finite] - values[finite]).max(initial=0) / (size or 1)
            worst[rows.dtype.name] = max(worst[rows.dtype.name], gap)
    gaps = ", ".join(f"{gap:.1e} in {name}" for name, gap in worst.items())
    print(f"{len(paths)} models of other platforms give equal labels, and numbers within {gaps}")


if __name__ == "__main__":
    action, folder, platform = sys.argv[1:]
    {"save": save, "check": check}[action](Path(folder), platform)
