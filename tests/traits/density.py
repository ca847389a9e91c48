from traits import Traits, density_of_unit

TRAITS = {
    "KernelDensity": Traits(
        other_defaults=("bandwidth",),
        unitless=density_of_unit,
        most_rows=10_000,
        internals=("tree_",),
    ),
    # It sorts a bin number for each value.
    "HistogramDensity": Traits(
        unitless=density_of_unit,
        working_share=2,
        squares_values=False,
        scores_are_finite=False,
        shows_bar=False,
    ),
}
LONG_FITS = {
    "KernelDensity": ({"bandwidth": "cv"}, (600_000, 20)),
}
