"""From a table as pandas read it to advice on a model. Read in this order:

- ``cells``: whether a column holds numbers, dates or labels
- ``prepare``: `prepare`, which chooses the rows and columns to learn from
- ``encoding``: the transformer that turns those columns, and new rows, into numbers
- ``entrants``: the networks and baselines, and how each is tuned
- ``comparison``: which models predict better than the linear one, judged row by row
- ``race``: `race`, which compares the entrants on held-out rows
"""

from helpers.migration import moved_from

__getattr__ = moved_from(__name__)
