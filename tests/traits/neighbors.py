from traits import Traits, in_units

TRAITS = {
    "NearestNeighbors": Traits(unitless=in_units({"kneighbors": 1}), shows_bar=False),
}
LONG_FITS = {}
