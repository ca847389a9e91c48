from traits import Traits, in_units

TRAITS = {
    "ClusterIndex": Traits(params={"n_clusters": 4}, check_params={"n_clusters": 3}),
    "TableEncoder": Traits(
        unitless=in_units({"transform": 0}),
        reads_raw_tables=True,
        shows_bar=False,
        takes_missing=True,
        squares_values=False,
    ),
}
LONG_FITS = {
    "ClusterIndex": ({"n_clusters": 20_000, "max_iter": 1000}, (400_000, 64)),
}
