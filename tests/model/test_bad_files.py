"""The file is read here as docs/model-format.md describes it, without the library."""

import json
import pickle
import struct
import tracemalloc
import zlib

import numpy as np
import pytest

import gunjip
from model.kinds import KINDS, fitted, outputs, rows_for

HEADER, ENTRY = struct.Struct("<8sIIQQ"), struct.Struct("<QQII4q")
TYPES = [np.dtype(code) for code in ("u1", "<f4", "<f8", "<i4", "<i8")]


def arrays_in(file):
    arrays = {}
    for i in range(HEADER.unpack_from(file)[4]):
        name, start, code, dimensions, *shape = ENTRY.unpack_from(
            file, HEADER.size + i * ENTRY.size
        )
        values = np.ndarray(shape[:dimensions], TYPES[code], file, start)
        arrays[file[name : file.index(0, name)].decode()] = values.copy()
    return arrays


def sealed(file):
    return file[:12] + struct.pack("<I", zlib.crc32(file[16:])) + file[16:]


def file_of(arrays):
    entries, body = b"", b""
    start = HEADER.size + len(arrays) * ENTRY.size
    for name, values in sorted(arrays.items()):
        label = name.encode().ljust(len(name) // 8 * 8 + 8, b"\0")
        shape, at = (*values.shape, 0, 0, 0, 0)[:4], start + len(body)
        entries += ENTRY.pack(at, at + len(label), TYPES.index(values.dtype), values.ndim, *shape)
        body += label + values.tobytes() + bytes(-values.nbytes % 8)
    return sealed(
        HEADER.pack(b"\x89GUNJIP\n", 1, 0, start + len(body), len(arrays)) + entries + body
    )


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.gunjip"


def saved(kind, path):
    gunjip.save(fitted(kind), path)
    return path.read_bytes()


def refused(path, file, cause=None, readers=(gunjip.load, gunjip.NativeModel)):
    path.write_bytes(file)
    for read in readers:
        with pytest.raises(ValueError, match=cause):
            read(path)


def test_a_file_written_from_the_description_loads(path):
    arrays = arrays_in(saved("KMeans", path))
    path.write_bytes(file_of(arrays))
    np.testing.assert_array_equal(gunjip.load(path).cluster_centers_, arrays["predict/centers"])


def test_every_truncation_and_every_altered_byte_is_refused(path):
    file = saved("PCA", path)
    for size in range(1, len(file), 23):
        refused(path, file[:size], "truncated")
    for at in [*range(64), *range(64, len(file), 17)]:
        refused(path, file[:at] + bytes([file[at] ^ 4]) + file[at + 1 :])
    refused(path, file + b"\n", "damaged")
    refused(path, file.replace(b"\n", b"\r\n"), "not a gunjip model")
    refused(path, file[:8] + struct.pack("<I", 2) + file[12:], "format 2, from a newer gunjip")


def test_foreign_files_are_refused_unread(path):
    refused(path, b"", "empty")
    refused(path, pickle.dumps(fitted("KMeans")), "not a gunjip model")
    with path.open("wb") as file:
        file.truncate(50 << 20)
    tracemalloc.start()
    with pytest.raises(ValueError, match="not a gunjip model"):
        gunjip.load(path)
    assert tracemalloc.get_traced_memory()[1] < 1 << 20
    tracemalloc.stop()


@pytest.mark.parametrize("field", range(8))
@pytest.mark.parametrize("value", [2**31 - 1, 2**62])
def test_an_entry_that_points_outside_the_file_is_refused(field, value, path):
    file = file_of({"a": np.zeros((2, 2, 2, 2)), **arrays_in(saved("KMeans", path))})
    entry = list(ENTRY.unpack_from(file, HEADER.size))
    entry[field] = value if field not in (2, 3) else value % 2**31 + 5
    rest = file[HEADER.size + ENTRY.size :]
    refused(path, sealed(file[: HEADER.size] + ENTRY.pack(*entry) + rest), "out of place")


# Arrays that C does not read, or whose length is their own.
FREE = ("score/support", "reaches", "transform/columns")


@pytest.mark.parametrize("kind", KINDS)
def test_under_a_right_checksum_each_array_that_c_reads_is_checked(kind, path):
    arrays = arrays_in(saved(kind, path))
    for name, values in arrays.items():
        if values.ndim and not name.startswith(("state/", "python/")) and not name.endswith(FREE):
            refused(path, file_of(arrays | {name: values.ravel()[:-1]}), "malformed")


@pytest.mark.parametrize(
    ("kind", "name", "value"),
    [
        ("IsolationForest", "score/lefts", 10**6),
        ("IsolationForest", "score/lefts", 0),
        ("IsolationForest", "score/tests", 6),
        ("BisectingKMeans", "predict/children", 4),
        ("HDBSCAN", "predict/labels", 99),
        ("ROCK", "predict/labels", 10**6),
        ("ClusterIndex", "neighbors/labels", 3),
        ("given_svm", "score/support", 45),
        ("given_medoids", "predict/columns", -1),
        ("sparse_neighbors", "neighbors/rows/indices", 120),
        ("KMeans", "predict/centers", np.nan),
        ("GaussianMixture", "score/factors", np.inf),
    ],
)
def test_an_index_or_a_value_out_of_range_is_refused(kind, name, value, path):
    arrays = arrays_in(saved(kind, path))
    arrays[name].flat[0] = value
    refused(path, file_of(arrays))


def with_state(arrays, text):
    return file_of(arrays | {"python/state": np.frombuffer(text.encode(), np.uint8)})


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ('"kind":"KMeans"', '"kind":"save"'),
        ('"kind":"KMeans"', '"kind":"NativeModel"'),
        ('"kind":"KMeans"', '"kind":"IsolationForest"'),
        ('"format":1', '"format":2'),
        ('"<f8",[3,3]', '"<f8",[9,1]'),
        ('"<f8",[3,3]', '"|O",[3,3]'),
        ('"<f8",[3,3]', '"<f8",[3,3000000000000]'),
        ('"state/cluster_centers_"', '"state/nothing"'),
        ('{"estimator"', '{"sklearn":["os.system",{}]},{"estimator"'),
        ('{"estimator"', "[" * 10**5),
    ],
    ids=lambda text: text[:30],
)
def test_python_state_that_is_wrong_under_a_right_checksum_is_refused(old, new, path):
    arrays = arrays_in(saved("KMeans", path))
    text = arrays["python/state"].tobytes().decode()
    assert old in text
    refused(path, with_state(arrays, text.replace(old, new)), "malformed", [gunjip.load])


def test_a_small_file_cannot_name_one_array_many_times(path):
    reference = {"array": ["state/big", "<f8", [10**4], False]}
    arrays = arrays_in(saved("KMeans", path)) | {"state/big": np.zeros(10**4)}
    refused(path, with_state(arrays, json.dumps([reference] * 1000)), "larger than", [gunjip.load])


@pytest.mark.parametrize("kind", KINDS)
def test_a_model_with_any_array_altered_is_refused_or_runs(kind, path):
    rng, like = np.random.default_rng(0), fitted(kind)
    arrays, new = arrays_in(saved(kind, path)), rows_for(kind)[1]
    answers = 0
    for name in [name for name, values in arrays.items() if values.size and values.itemsize > 1]:
        values = arrays[name].copy()
        extremes = [-1, 0, 2**31 - 1] if values.dtype.kind == "i" else [-1, 0, 1e30, np.nan]
        values.flat[rng.integers(values.size)] = rng.choice(extremes)
        path.write_bytes(file_of(arrays | {name: values}))
        try:
            with np.errstate(all="ignore"):
                in_c = not name.startswith("state/")
                found = (
                    outputs(gunjip.NativeModel(path), new, like)
                    if in_c
                    else outputs(gunjip.load(path), new)
                )
        except ValueError:
            continue
        answers += 1
        assert {values.shape[0] for values in found.values()} == {new.shape[0]}
    assert answers
