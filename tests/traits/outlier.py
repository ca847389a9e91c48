from traits import Traits, in_units

TRAITS = {
    "LocalOutlierFactor": Traits({"novelty": True}, unitless=in_units({"score_samples": 0})),
}
LONG_FITS = {
    "LocalOutlierFactor": ({}, (600_000, 40)),
}
