from traits import Traits, in_units

TRAITS = {
    "NearestNeighbors": Traits(unitless=in_units({"kneighbors": 1})),
}
LONG_FITS = {}
