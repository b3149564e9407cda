"""Fits to measurements. Read in this order:

- ``inverse``: the constants whose solution misses the data least, and their covariance
- ``smoothing``: how smooth an unknown function is taken to be
"""
