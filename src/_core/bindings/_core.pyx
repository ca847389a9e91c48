# cython: language_level=3, boundscheck=False, wraparound=False, auto_pickle=False
# cython: freethreading_compatible=True
"""The C core, as Python sees it. Bindings convert and check sizes; they decide nothing."""

include "base.pxi"
include "distance.pxi"
include "neighbors.pxi"
include "kmeans.pxi"
include "hierarchy.pxi"
include "density.pxi"
include "affinity.pxi"
include "mixture.pxi"
