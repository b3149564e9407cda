from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from helpers.equations.layout.selection import MAX_DEGREE, Selection


def as_set(degrees):
    return set(map(tuple, degrees.tolist()))


def grown(size_of, dimensions, rounds):
    """Renew a selection, as if the weights had these sizes and those above 1 were significant."""
    selection = Selection.up_to(dimensions, 4)
    for _ in range(rounds):
        sizes = np.maximum(size_of(selection.degrees), 1e-3)
        selection = selection.renewed(sizes, 4, 10**4)
    return selection


@pytest.mark.parametrize("dimensions", [1, 2, 3, 5])
def test_the_narrower_networks_take_the_lower_degrees(dimensions):
    selection, every = Selection.up_to(dimensions, 5), list(product(range(6), repeat=dimensions))
    for count, degree in (len(selection), 5), (selection.narrow, 3), (selection.narrowest, 1):
        wanted = {row for row in every if sum(row) <= degree}
        assert as_set(selection.degrees[:count]) == wanted and count == len(wanted)


def test_a_product_has_its_double_if_the_degree_allows():
    selection = Selection.up_to(3, 6)
    doubled = selection.degrees.sum(axis=1, keepdims=True) + selection.degrees
    np.testing.assert_array_equal(selection.has_double, doubled <= 6)


def test_every_significant_product_is_found_among_few_others():
    def size_of(degrees):  # even in the first variable, and linear in the last
        is_present = (degrees[:, 0] % 2 == 0) & (degrees[:, 3] < 2)
        return 1e5 * is_present * np.prod(np.array([0.5, 0.2, 0.1, 1]) ** degrees, axis=1)

    every = Selection.up_to(4, 18).degrees
    significant, selection = as_set(every[size_of(every) > 1]), grown(size_of, 4, 8)
    assert significant <= as_set(selection.degrees[: selection.narrow])
    assert len(selection) < len(every) / 5


def test_no_degree_passes_that_of_the_hidden_layer():
    selection = grown(lambda degrees: 9.0 * ~degrees[:, 1:].any(axis=1), 4, 15)
    assert selection.highest[0] == MAX_DEGREE


@settings(max_examples=30, derandomize=True, deadline=None)
@given(st.integers(4, 10), st.integers(0, 99), st.sampled_from([3, 4]), st.integers(300, 3000))
def test_a_renewed_selection_keeps_its_base_and_adds_something_new(dimensions, seed, degree, room):
    first, base = Selection.up_to(dimensions, 3), Selection.up_to(dimensions, degree)
    sizes = np.random.default_rng(seed).lognormal(0, 3, len(first))
    renewed = first.renewed(sizes, degree, len(base) + room)
    assert renewed.starts_with(base)
    assert len(as_set(renewed.degrees)) == len(renewed) <= len(base) + room
    assert 0 < renewed.narrowest < renewed.narrow <= len(first) < len(renewed)
