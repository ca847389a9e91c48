"""Outlier and novelty detection, and the PCA and robust covariance that it rests on."""

from gunjip.outlier._centroid import CentroidDetector
from gunjip.outlier._covariance import EllipticEnvelope, MinCovDet
from gunjip.outlier._density import DensityDetector
from gunjip.outlier._forest import IsolationForest
from gunjip.outlier._lof import LocalOutlierFactor
from gunjip.outlier._pca import PCA
from gunjip.outlier._reconstruction import ReconstructionDetector
from gunjip.outlier._svm import OneClassSVM
from gunjip.outlier._threshold import choose_threshold

__all__ = [
    "PCA",
    "CentroidDetector",
    "DensityDetector",
    "EllipticEnvelope",
    "IsolationForest",
    "LocalOutlierFactor",
    "MinCovDet",
    "OneClassSVM",
    "ReconstructionDetector",
    "choose_threshold",
]
