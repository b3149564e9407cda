"""The box cut into patches, and the functions that their networks make up together."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from helpers.checks import Array
from helpers.equations.layout.basis import Products
from helpers.equations.layout.selection import Selection
from helpers.equations.layout.shapes import OUTSIDE, SCAN, Geometry, Lines
from helpers.network import BLOCK
from helpers.taylor import Order

GROUP_LENGTH, GROUPS_AT_ONCE = 256, 32  # in evaluating a solution: so that tables fit the cache


class Resolution(NamedTuple):
    """Boxes, in each of which no patch may be wider than `widths`. All are (boxes, variables)."""

    low: Array
    high: Array
    widths: Array

    @classmethod
    def joined(cls, parts: list[Self], dimensions: int) -> Self:
        """Return what meets all the parts."""
        nothing = [np.empty((0, dimensions))] * 3
        return cls(*map(np.concatenate, zip(nothing, *parts, strict=True)))


@dataclass(frozen=True)
class Tree:
    """Boxes, of which each is a leaf or is split in two along an `axis`. The first is the root.

    A box's two halves are ``child`` and ``child + 1``. `grading` counts the rounds in a row in
    which a box came from a split towards a singularity.
    """

    low: Array
    high: Array
    axis: Array
    child: Array
    grading: Array

    @classmethod
    def over(cls, box: Array, cuts: list[Array]) -> Self:
        """Return a box (variables, 2), cut at these values of each variable."""
        tree = cls(box.T[:1], box.T[1:], np.full(1, -1), np.zeros(1, int), np.zeros(1, int))
        for axis, values in enumerate(cuts):
            while len(values):
                first = values.searchsorted(tree.low[tree.leaves, axis], side="right")
                last = values.searchsorted(tree.high[tree.leaves, axis])
                if not (wide := first < last).any():
                    break
                tree = tree.split(tree.leaves[wide], axis, values[(first + last)[wide] // 2])
        return tree

    @cached_property
    def leaves(self) -> Array:
        """The boxes that are not split, and not empty."""
        return np.flatnonzero((self.axis < 0) & (self.low < self.high).all(axis=1))

    def split(self, boxes: Array, axis: int, position: Array) -> Self:
        """Return the tree with these leaves split. Their halves come last, in pairs."""
        low, high = self.low[boxes].repeat(2, axis=0), self.high[boxes].repeat(2, axis=0)
        high[::2, axis] = low[1::2, axis] = position
        axes = np.append(self.axis, np.full(len(low), -1))
        child = np.append(self.child, np.zeros(len(low), int))
        axes[boxes], child[boxes] = axis, len(self.axis) + 2 * np.arange(len(boxes))
        grading = np.append(self.grading, self.grading[boxes].repeat(2))
        low, high = np.vstack([self.low, low]), np.vstack([self.high, high])
        return type(self)(low, high, axes, child, grading)

    def halved(self, boxes: Array, along: Array) -> tuple[Self, Array, Array]:
        """Halve leaves along the axes in a mask (boxes, variables), as far as rounding allows.

        Returns the tree, the pieces, and the position in `boxes` from which each piece came.
        """
        tree, along, origin = self, along & self.can_split(boxes), np.arange(len(boxes))
        for axis in np.flatnonzero(along.any(axis=0)).tolist():
            chosen, first = along[origin, axis], len(tree.axis)
            middle = (tree.low + tree.high)[boxes[chosen], axis] / 2
            tree = tree.split(boxes[chosen], axis, middle)
            boxes = np.append(boxes[~chosen], np.arange(first, len(tree.axis)))
            origin = np.append(origin[~chosen], origin[chosen].repeat(2))
        return tree, boxes, origin

    def can_split(self, boxes: Array) -> Array:
        """Return along which axes the boxes are still far wider than rounding."""
        low, high = self.low[boxes], self.high[boxes]
        size = np.maximum(np.maximum(abs(low), abs(high)), 1e-12 * (self.high[0] - self.low[0]))
        return high - low > 1e4 * np.spacing(size)

    def resolving(self, wanted: Resolution, most: float = np.inf) -> Self:
        """Halve leaves until none is wider than wanted, or until there are more than `most`."""
        tree, pending = self, self.leaves
        while len(wanted.low) and len(pending) and len(tree.leaves) <= most:
            before, too_wide = len(tree.axis), np.zeros((len(pending), tree.low.shape[1]), bool)
            overlaps = np.ones((len(pending), len(wanted.low)), bool)
            for axis, (low, high) in enumerate(zip(wanted.low.T, wanted.high.T, strict=True)):
                overlaps &= tree.low[pending, axis, None] < high
                overlaps &= tree.high[pending, axis, None] > low
            ours, theirs = overlaps.nonzero()
            pair, axes = ((tree.high - tree.low)[pending[ours]] > wanted.widths[theirs]).nonzero()
            too_wide[ours[pair], axes] = True
            tree = tree.halved(pending, too_wide)[0]
            pending = tree.leaves[tree.leaves >= before]
        return tree

    def until(self, axis: int, end: float) -> Self:
        """Return the part of the tree before a value on one axis."""
        high = self.high.copy()
        high[:, axis] = np.minimum(high[:, axis], end)
        return replace(self, high=high)

    def locate(self, points: Array) -> Array:
        """Return each point's leaf."""
        box = np.zeros(points.shape[1], int)
        while len(pending := np.flatnonzero(self.axis[box] >= 0)):
            axis, child = self.axis[box[pending]], self.child[box[pending]]
            low, high = self.low[child + 1, axis], self.high[child + 1, axis]
            box[pending] = child + ((points[axis, pending] >= low) & (low < high))
        return box


@dataclass(frozen=True)
class Patches:
    """The parts of a tree's leaves that lie in the region: one for each label in a leaf.

    `low` and `high` bound each part, and its network sees that box as [-1, 1]^d. A patch `is_cut`
    if a curve may pass through its box.
    """

    tree: Tree
    geometry: Geometry
    leaf: Array
    label: Array
    low: Array
    high: Array
    is_cut: Array

    def __len__(self) -> int:
        return len(self.leaf)

    @classmethod
    def of(cls, tree: Tree, geometry: Geometry) -> Self:
        """Find the patches in a tree's leaves."""
        low, high = tree.low[tree.leaves], tree.high[tree.leaves]
        if not geometry.curves:
            label = geometry.label(((low + high) / 2).T)
            kept = label != OUTSIDE
            is_cut = np.zeros(kept.sum(), bool)
            return cls(
                tree, geometry, tree.leaves[kept], label[kept], low[kept], high[kept], is_cut
            )
        box, label, least, most = _parts(geometry, low, high)
        is_cut, kept = np.bincount(box)[box] > 1, label != OUTSIDE
        box, label, least, most, is_cut = (a[kept] for a in (box, label, least, most, is_cut))
        low, high = low[box], high[box]
        pending, is_curved = (
            np.flatnonzero(is_cut),
            np.isin(range(low.shape[1]), geometry.curved_axes),
        )
        while len(pending):
            # A part reaches at most to the first line that missed it. If it is small, look closer.
            widths = (high - low)[pending]
            spacing = np.where(is_curved, widths / (SCAN - 1), np.inf)
            low[pending] = np.maximum(low[pending], least[pending] - spacing)
            high[pending] = np.minimum(high[pending], most[pending] + spacing)
            pending = pending[((high - low)[pending] < widths / 3).any(axis=1)]
            if len(pending):
                again, found, starts, stops = _parts(geometry, low[pending], high[pending])
                own = found == label[pending[again]]
                pending = pending[again[own]]
                least[pending], most[pending] = starts[own], stops[own]
        return cls(tree, geometry, tree.leaves[box], label, low, high, is_cut)

    def find(self, leaf: Array, label: Array) -> Array:
        """Return the patch of each leaf and label, or -1 where there is none."""
        labels = 2 ** len(self.geometry.interfaces) + 1
        keys, wanted = self.leaf * labels + self.label, leaf * labels + label
        patch = keys.searchsorted(wanted).clip(max=len(keys) - 1)
        return np.where(keys[patch] == wanted, patch, -1)

    def locate(self, points: Array) -> Array:
        """Return each point's patch. A point on an edge, or just beyond, gets the nearest."""
        label = self.geometry.label(points) if self.geometry.interfaces else 0 * points[0]
        patch = self.find(self.tree.locate(points), label.astype(int))
        strays = np.flatnonzero(patch < 0)
        for part in np.array_split(strays, 1 + len(strays) * self.low.size // BLOCK):
            offset = abs(2 * points.T[part, None] - self.low - self.high) / (self.high - self.low)
            patch[part] = (offset.max(axis=2) + (label[part, None] != self.label)).argmin(axis=1)
        return patch

    def local(self, points: Array, patch: Array) -> Array:
        """Return the coordinates in which each point's patch is [-1, 1]^d."""
        low, high = self.low.T[:, patch], self.high.T[:, patch]
        return 2 * (points - low) / (high - low) - 1

    def stretch(self, patch: Array, order: Order) -> Array:
        """Return what turns a derivative by local coordinates into one by the variables."""
        return np.prod((2 / (self.high - self.low)) ** np.array(order), axis=1)[patch]


def _parts(geometry: Geometry, low: Array, high: Array) -> tuple[Array, Array, Array, Array]:
    """Scan boxes along lines. Return each part's box and label, and the corners of what was met."""
    axes, found = geometry.curved_axes, []
    for axis in axes:
        others = [other for other in axes if other != axis]
        if len(others) < 3:
            grid = np.meshgrid(*[np.linspace(1e-8, 1 - 1e-8, SCAN)] * len(others))
            across = np.reshape(grid, (len(others), -1))
        else:
            across = np.random.default_rng(0).random((len(others), SCAN**2))
        unit = np.full((low.shape[1], across.shape[1]), 0.5)
        unit[others], unit[axis] = across, 0
        start = (low.T[..., None] + (high - low).T[..., None] * unit[:, None]).reshape(
            len(unit), -1
        )
        box = np.arange(len(low)).repeat(unit.shape[1])
        lines = Lines(start, axis, high[box, axis])
        line, begin, end, label = lines.segments(geometry)
        found.append((box[line], label, lines.at(line, begin).T, lines.at(line, end).T))
    box, label, starts, stops = map(np.concatenate, zip(*found, strict=True))
    order = np.lexsort((label, box))
    first = np.flatnonzero(np.diff(box[order], prepend=-1) | np.diff(label[order], prepend=-2))
    least, most = (
        np.minimum.reduceat(starts[order], first),
        np.maximum.reduceat(stops[order], first),
    )
    return box[order[first]], label[order[first]], least, most


def grouped(patches: tuple[Array, ...], longest: int | None = None) -> tuple[Array, Array]:
    """Arrange points in equally long groups that share their patches.

    Returns their indices (groups, length), and which of those are no filler.
    """
    order = np.lexsort(patches)
    is_first = np.diff(np.array(patches)[:, order], prepend=-1).any(axis=0)
    starts = np.flatnonzero(is_first)
    counts = np.diff(starts, append=len(order))
    length = counts.max() if counts.max() < 1.5 * counts.mean() else int(counts.mean()) + 1
    length = min(length, longest or length)
    first = np.flatnonzero((np.arange(len(order)) - starts.repeat(counts)) % length == 0)
    last, index = np.append(first[1:], len(order))[:, None] - 1, first[:, None] + np.arange(length)
    return order[np.minimum(index, last)], index <= last


@dataclass(frozen=True)
class Patchwork:
    """The unknown functions on a box, as one small network for each patch.

    `weights` is (patches, functions, products). `constants` are the unknowns that go with them.
    """

    patches: Patches
    selection: Selection
    weights: Array
    constants: Array

    @property
    def edges(self) -> Array:
        """The bounds of the box, (variables, 2)."""
        return np.column_stack([self.patches.tree.low[0], self.patches.tree.high[0]])

    def derivatives(self, points: Array, orders: list[Order]) -> dict[Order, Array]:
        """Return derivatives at points (points, variables), each as (points, functions)."""
        result = {order: np.empty((len(points), self.weights.shape[1])) for order in orders}
        for start in range(0, len(points), BLOCK):
            everywhere = self.patches.locate(points[start : start + BLOCK].T)
            groups = grouped((everywhere,), GROUP_LENGTH)[0]
            for index in np.array_split(groups, 1 + groups.size // (GROUP_LENGTH * GROUPS_AT_ONCE)):
                patch, index = everywhere[index[:, 0]], start + index
                local = self.patches.local(points.T[:, index], patch[:, None])
                products = Products(local, self.selection)
                for order, out in result.items():
                    values = products.values(self.weights[patch], order).mT
                    out[index] = values * self.patches.stretch(patch, order)[:, None, None]
        return result

    def values(self, points: Array) -> Array:
        """Return the functions at points (points, variables), as (points, functions)."""
        zero = (0,) * points.shape[1]
        return self.derivatives(points, [zero])[zero]
