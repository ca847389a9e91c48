"""A small fitted model of every kind, and of every way in which C runs one.

Run as a script, this writes the fixtures of the present format. Do that only for a new format:
the archives of earlier ones are what released versions wrote.
"""

import inspect
import pickle
import tarfile
import tempfile
import warnings
from pathlib import Path

import numpy as np
from scipy import sparse

import gunjip
from gunjip._base import state

METHODS = ("predict", "score_samples", "transform", "predict_proba", "kneighbors")
ESTIMATORS = {
    name: cls
    for name in gunjip.__all__
    if inspect.isclass(cls := getattr(gunjip, name)) and hasattr(cls, "fit")
}


def rows(n, seed):
    centers = np.array([[1, 1, 1], [9, 1, 3], [1, 10, 5]])
    return np.abs(centers[np.arange(n) % 3] + np.random.default_rng(seed).normal(size=(n, 3)))


def whole(X, fitted):
    return np.round(X / 2)


def binary(X, fitted):
    return np.hstack([X > 2, X > 6, X < 1]) * 1.0


def wide(X, fitted):
    """Sparse enough to stay so."""
    columns = np.round(X).astype(int) + 40 * np.arange(3)
    return sparse.csr_array((X.ravel(), columns.ravel(), 3 * np.arange(len(X) + 1)), (len(X), 120))


def distances(X, fitted):
    return gunjip.pairwise_distances(X, fitted)


def affinities(X, fitted):
    return np.exp(-(distances(X, fitted) ** 2) / 20)


def gappy(X, fitted):
    return np.where(np.arange(X.size).reshape(X.shape) % 11 == 4, np.nan, X)


def flat(X, fitted):
    return np.column_stack([X[:, :2], np.arange(len(X)) % 9 == 0])


THREE = {"n_clusters": 3}
# The class, its parameters, and the form of its rows. The first of each class bears its name.
VARIANTS = {
    "ART1": ("ART1", {}, binary),
    "DBSCAN": ("DBSCAN", {"eps": 1.3}),
    "GaussianMixture": ("GaussianMixture", {"n_components": 3}),
    "BayesianGaussianMixture": ("BayesianGaussianMixture", {"n_components": 3}),
    "LocalOutlierFactor": ("LocalOutlierFactor", {"n_neighbors": 5, "novelty": True}),
    "IsolationForest": ("IsolationForest", {"n_estimators": 9}, gappy),
    "MeanShift": ("MeanShift", {"bandwidth": 2.5, "cluster_all": False}),
    "ROCK": ("ROCK", {"theta": 0.4}, whole),
    "SelfOrganizingMap": ("SelfOrganizingMap", {"grid": (2, 3)}),
    "PCA": ("PCA", {"n_components": 2, "whiten": True}),
    "cosine_kmeans": ("KMeans", THREE | {"metric": "cosine"}, wide),
    "tied_mixture": ("GaussianMixture", {"n_components": 2, "covariance_type": "tied"}),
    "gappy_mixture": (
        "GaussianMixture",
        {"covariance_type": "diag", "missing": "marginalize"},
        gappy,
    ),
    "dirichlet_mixture": (
        "BayesianGaussianMixture",
        {
            "n_components": 2,
            "covariance_type": "spherical",
            "weight_concentration_prior_type": "dirichlet_distribution",
        },
    ),
    "complete_linkage": (
        "AgglomerativeClustering",
        THREE | {"linkage": "complete", "metric": "cosine"},
        wide,
    ),
    "average_linkage": ("AgglomerativeClustering", THREE | {"linkage": "average", "metric": "dtw"}),
    "given_linkage": (
        "AgglomerativeClustering",
        THREE | {"linkage": "average", "metric": "precomputed"},
        distances,
    ),
    "given_single_linkage": (
        "AgglomerativeClustering",
        THREE | {"linkage": "single", "metric": "precomputed"},
        distances,
    ),
    "all_noise": ("DBSCAN", {"eps": 0.01}),
    "given_dbscan": ("DBSCAN", {"eps": 1.3, "metric": "precomputed"}, distances),
    "gower_dbscan": ("DBSCAN", {"eps": 0.06, "metric": "gower"}, gappy),
    "jaccard_dbscan": ("DBSCAN", {"eps": 0.3, "metric": "jaccard"}, binary),
    "gappy_hdbscan": ("HDBSCAN", {"metric": "manhattan"}, gappy),
    "given_hdbscan": ("HDBSCAN", {"metric": "precomputed"}, distances),
    "dtw_medoids": ("KMedoids", THREE | {"metric": "dtw"}),
    "gower_medoids": ("KMedoids", THREE | {"metric": "gower"}, gappy),
    "given_medoids": ("KMedoids", THREE | {"metric": "precomputed"}, distances),
    "sparse_medoids": ("KMedoids", THREE, wide),
    "given_exemplars": ("AffinityPropagation", {"affinity": "precomputed"}, affinities),
    "given_spectral": ("SpectralClustering", THREE | {"affinity": "precomputed"}, affinities),
    **{
        f"{name}_spectral": ("SpectralClustering", THREE | {"affinity": name, "gamma": 0.05})
        for name in ("nearest_neighbors", "cosine", "linear", "poly", "sigmoid", "chi2")
    },
    "mahalanobis_neighbors": ("NearestNeighbors", {"metric": "mahalanobis"}),
    "weighted_neighbors": ("NearestNeighbors", {"p": 3, "metric_params": {"w": [1, 2, 3]}}),
    "sparse_neighbors": ("NearestNeighbors", {}, wide),
    "training_lof": ("LocalOutlierFactor", {"n_neighbors": 5, "metric": "hamming"}, whole),
    "bounded_density": (
        "KernelDensity",
        {"kernel": "tophat", "bandwidth": 1.5, "metric": "mahalanobis"},
    ),
    "sparse_forest": ("IsolationForest", {"n_estimators": 5, "contamination": 0.2}, wide),
    "sparse_svm": ("OneClassSVM", {"kernel": "poly", "nu": 0.3}, wide),
    "given_svm": ("OneClassSVM", {"kernel": "precomputed", "nu": 0.3}, affinities),
    "exact_fit": ("EllipticEnvelope", {}, flat),
    "sparse_pca": ("PCA", {"n_components": 2}, wide),
    "kernel_detector": ("DensityDetector", {"model": gunjip.KernelDensity(), "contamination": 0.2}),
    "gappy_encoder": ("TableEncoder", {}, gappy),
}
KINDS = {name: (name, {}) for name in ESTIMATORS} | VARIANTS


def rows_for(kind, dtype=np.float64):
    """Rows to fit, and new ones of which some lie far out."""
    form = KINDS[kind][2] if len(KINDS[kind]) > 2 else lambda X, fitted: X
    X, new = rows(45, 0), rows(21, 1) * np.linspace(0.8, 1.6, 21)[:, None]
    return form(X, X).astype(dtype), form(new, X).astype(dtype)


def fitted(kind, dtype=np.float64):
    name, params = KINDS[kind][:2]
    model = ESTIMATORS[name](**params)
    known = model.get_params()
    model.set_params(**{"random_state": 0} if "random_state" in known else {})
    model.set_params(**THREE if "n_clusters" in known and kind == name else {})
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        return model.fit(rows_for(kind, dtype)[0])


def outputs(model, X, like=None):
    """By method. A NativeModel is asked for the methods of the estimator that it is `like`."""
    like, found = model if like is None else like, {}
    for name in METHODS[:-1]:
        if hasattr(like, name):
            found[name] = getattr(model, name)(X)
    if hasattr(like, "mahalanobis"):
        found["score_samples"] = -like.mahalanobis(X) if model is like else model.score_samples(X)
    if hasattr(like, "kneighbors") or hasattr(like, "search"):
        search = getattr(model, "search", None) or model.kneighbors
        found["distances"], found["indices"] = search(X, 3)
    return found


def fixtures(version):
    """The files of that format's archive, by name."""
    with tarfile.open(archive_of(version)) as archive:
        return {file.name: archive.extractfile(file).read() for file in archive}


def archive_of(version):
    return Path(__file__).with_name(f"format_{version}.tar.gz")


def write_fixtures():
    with (
        tempfile.TemporaryDirectory() as name,
        tarfile.open(archive_of(state.FORMAT), "w:gz") as archive,
    ):
        folder = Path(name)
        for kind in KINDS:
            model, new = fitted(kind), rows_for(kind)[1]
            gunjip.save(model, folder / f"{kind}.gunjip")
            if kind in ESTIMATORS:
                (folder / f"{kind}.pickle").write_bytes(pickle.dumps(model, 4))
            dense = new.toarray() if sparse.issparse(new) else new
            np.savez(folder / kind, X=dense, **outputs(model, new))
        for file in sorted(folder.iterdir()):
            entry = tarfile.TarInfo(file.name)
            entry.size = file.stat().st_size
            with file.open("rb") as content:
                archive.addfile(entry, content)


if __name__ == "__main__":
    write_fixtures()
