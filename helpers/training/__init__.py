"""Training networks on rows of data. Read in this order:

- ``loop``: the one training loop, for a stack of networks
- ``scaling``: how features and targets are standardised
- ``stacking``: which estimators can share a stack, and how they are fitted together
- ``estimators``: `NetworkRegressor` and `NetworkClassifier`
- ``sweeps``: `sweep`, which fits a grid of settings
"""

from helpers.migration import moved_from

__getattr__ = moved_from(__name__)
