"""ClusterIndex against exact search on Fashion-MNIST (Xiao, Rasul and Vollgraf, Zalando Research).

The argument is the folder of its idx files, by default that of Debian's dataset-fashion-mnist.
"""

import gzip
import sys
import timeit
from pathlib import Path

import numpy as np

import gunjip

FOLDER = Path(sys.argv[1] if sys.argv[1:] else "/usr/share/datasets/fashion-mnist")


def images(part):
    packed = gzip.decompress((FOLDER / f"{part}-images-idx3-ubyte.gz").read_bytes())
    return np.frombuffer(packed, np.uint8, offset=16).reshape(-1, 784).astype(np.float32)


def timed(call, *args):
    return min(timeit.repeat(lambda: call(*args), number=1, repeat=5)), call(*args)[1]


X, Q = images("train"), images("t10k")
exact_seconds, exact = timed(gunjip.NearestNeighbors().fit(X).kneighbors, Q, 10)
print(f"exact: {exact_seconds:.3f} s")
index = gunjip.ClusterIndex(random_state=0).fit(X)
for n_probe in (3, 6, None, 22):
    seconds, found = timed(index.search, Q, 10, n_probe)
    recall = (found[:, :, None] == exact[:, None]).any(axis=2).mean()
    print(
        f"n_probe={n_probe}: recall {recall:.3f}, {seconds:.3f} s, {exact_seconds / seconds:.1f}x"
    )
