"""Fits to measurements. Read in this order:

- ``inverse``: the constants whose solution misses the data least, and their covariance
- ``noise``: how much each measurement counts, and what the data determine
- ``smoothing``: how smooth an unknown function is taken to be
"""
