"""From a table as pandas read it to advice on a model. Read in this order:

- ``cells``: whether a column holds numbers, dates or labels
- ``prepare``: `prepare`, which chooses the rows and columns to learn from
- ``race``: `race`, which compares optimizers and baselines on them
"""

from helpers.migration import moved_from

__getattr__ = moved_from(__name__)
