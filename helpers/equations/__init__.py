"""Differential equations. Start at ``solving``."""

from helpers.migration import moved_from

__getattr__ = moved_from(__name__)
