"""The regions over which residuals hold, as points: the interior, faces, joins and edges.

Boxes get a grid of Gauss points. Where a curve cuts a box, lines are scanned through it, and each
stretch that belongs to the patch gets its own Gauss points. So no shape needs a mesh.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache, cached_property, lru_cache
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.polynomial import legendre
lazy from scipy.stats.qmc import Sobol  # slow to import, and few problems need it

from helpers.checks import Array
from helpers.equations.layout.patches import Patches
from helpers.equations.layout.selection import Selection
from helpers.equations.layout.shapes import OUTSIDE, Geometry, Lines
from helpers.equations.reading.formulas import Place

EXTRA_NODES = 2  # along an axis, beyond the degree: with fewer, a network could fit any residual
# Seen across lines, a polynomial on a curved part has up to twice its degree. If two axes across
# them are curved, fewer lines do as well.
CURVED_LINES = (2, 1.5)
GRID_DIMENSIONS = 3  # in more, a grid has too many points, and Sobol's take its place
SOBOL_POINTS = 2  # for each weight
SOBOL_LINES = 8  # likewise, to find a curved edge, which most lines miss


@dataclass(frozen=True)
class Sample:
    """Points (variables, count) of a region, and the `share` of a patch that each stands for.

    `patches` holds each point's patch, for each place of a residual or each side of a join.
    On an edge or a join, `step` leads from each point to one just ahead, along the `normal`.
    """

    points: Array
    share: Array
    patches: tuple[Array, ...]
    normal: Any = None
    step: Any = None

    def __len__(self) -> int:
        return len(self.share)

    def __getitem__(self, chosen: Array) -> Self:
        normal, step = (a if a is None else a[:, chosen] for a in (self.normal, self.step))
        patches = tuple(patch[chosen] for patch in self.patches)
        return type(self)(self.points[:, chosen], self.share[chosen], patches, normal, step)


class Boxes(NamedTuple):
    """Boxes that are flat along the same axes, each within one patch for each place."""

    low: Array
    high: Array
    patches: tuple[Array, ...] = ()

    def meeting(
        self, patches: Patches, candidates: Array, axes: list[int], across: int | None = None
    ) -> Boxes:
        """Return the overlaps along `axes` with the candidates, which may lie `across` a face."""
        low, high = patches.low[candidates], patches.high[candidates]
        overlap = np.ones((len(self.low), len(candidates)), bool)
        if across is not None:
            overlap &= self.high[:, None, across] == low[:, across]
        for axis in axes:
            overlap &= self.low[:, None, axis] < high[:, axis]
            overlap &= self.high[:, None, axis] > low[:, axis]
        ours, theirs = np.nonzero(overlap)
        new_low, new_high = self.low[ours], self.high[ours]
        new_low[:, axes] = np.maximum(new_low, low[theirs])[:, axes]
        new_high[:, axes] = np.minimum(new_high, high[theirs])[:, axes]
        return Boxes(new_low, new_high, (*(p[ours] for p in self.patches), candidates[theirs]))


@cache
def rule(degrees: tuple[int, ...], fresh: bool = False) -> tuple[Array, Array]:
    """Return a grid of points (axes, count) in the unit cube, and weights that add up to 1.

    There are enough for these degrees along the axes. The `fresh` points are others, which also
    come close to the faces.
    """
    if not degrees:
        return np.zeros((0, 1)), np.ones(1)
    count, (others, shares) = degrees[0] + EXTRA_NODES, rule(degrees[1:], fresh)
    nodes, weights = _lobatto(count + 1) if fresh else legendre.leggauss(count)
    points = np.vstack([(nodes.repeat(len(shares)) + 1) / 2, np.tile(others, len(nodes))])
    return points, np.outer(weights / 2, shares).ravel()


@lru_cache(maxsize=64)
def scattered(dimensions: int, count: int, fresh: bool = False) -> tuple[Array, Array]:
    """Return Sobol's points in place of a grid, with their weights."""
    points = Sobol(dimensions, rng=int(fresh)).random_base2(count.bit_length())[:count]
    return points.T, np.full(count, 1 / count)


def _lobatto(count: int) -> tuple[Array, Array]:
    """Return Lobatto's nodes and weights, with the ends moved in: data may be singular there."""
    nodes = np.r_[-1 + 1e-7, legendre.Legendre.basis(count - 1).deriv().roots().real, 1 - 1e-7]
    return nodes, np.linalg.solve(legendre.legvander(nodes, count - 1).T, 2 * np.eye(count)[0])


@dataclass(frozen=True)
class Regions:
    """Gives the points of every region, enough for this `selection` on these patches."""

    patches: Patches
    selection: Selection
    fresh: bool = False

    @cached_property
    def interior(self) -> list[Sample]:
        """The points of the whole patches, and those of the cut ones."""
        boxes = Boxes(self.patches.low, self.patches.high, (np.arange(len(self.patches)),))
        return list(self._fill(boxes, self._axes))

    def at(self, places: list[Place]) -> Iterator[Sample]:
        """Yield the points of a residual whose terms are taken at these places."""
        if places == [(None,) * len(self._axes)]:
            yield from self.interior
            return
        patches, root = self.patches, self.patches.tree
        free = [axis for axis in self._axes if any(place[axis] is None for place in places)]
        first = np.array(places[0], float)
        is_free = np.isin(self._axes, free)
        boxes = Boxes(
            np.where(is_free, root.low[:1], first), np.where(is_free, root.high[:1], first)
        )
        if not free:
            found = tuple(patches.locate(np.array(place)[:, None]) for place in places)
            yield Sample(boxes.low.T, np.ones(1), found)
            return
        for place in places:
            axes = [axis for axis in free if place[axis] is None]
            boxes = boxes.meeting(patches, self._touching(place), axes)
        for sample in self._fill(boxes, free):
            yield self._in_region(sample, places) if self._has_shape else sample

    def joins(self, axis: int, earlier: Patches | None = None) -> Iterator[Sample]:
        """Yield the points where two patches meet across an axis. Those behind may be `earlier`."""
        behind, ahead = earlier or self.patches, self.patches
        others = [other for other in self._axes if other != axis]
        each = np.flatnonzero(np.isin(behind.high[:, axis], ahead.low[:, axis]))
        if not len(each):
            return
        faces = Boxes(behind.low[each], behind.high[each], (each,))
        boxes = faces.meeting(ahead, np.arange(len(ahead)), others, across=axis)
        boxes.low[:, axis] = boxes.high[:, axis]
        for sample in self._fill(boxes, others, behind):
            back, front = sample.patches
            widths = (behind.high - behind.low)[back, axis], (ahead.high - ahead.low)[front, axis]
            sample = _facing(sample, axis, 1, np.minimum(*widths))
            if ahead.is_cut[front].any() or behind.is_cut[back].any():
                labels = [ahead.geometry.label(sample.points + s * sample.step) for s in (-1, 1)]
                sample = sample[
                    (labels[0] == behind.label[back]) & (labels[1] == ahead.label[front])
                ]
            yield sample

    def interfaces(self) -> Iterator[Sample]:
        """Yield the points where the equation switches along a curve, between two patches."""
        for sample, beyond in self._curves:
            ahead = self.patches.find(self.patches.leaf[sample.patches[0]], beyond)
            both = replace(sample, patches=(*sample.patches, ahead))
            yield both[(ahead >= 0) & (beyond > self.patches.label[sample.patches[0]])]

    @cached_property
    def edge(self) -> list[Sample]:
        """The points of the region's edge, with normals that point outwards."""
        patches = self.patches
        samples = [sample[beyond == OUTSIDE] for sample, beyond in self._curves]
        for axis in self._axes:
            for side, ends in ((-1, patches.low), (1, patches.high)):
                samples += self._flat_edge(axis, side, ends[:, axis])
        return [sample for sample in samples if len(sample)]

    def _flat_edge(self, axis: int, side: int, ends: Array) -> Iterator[Sample]:
        """Yield the parts of the patches' faces, at one end of an axis, that bound the region."""
        patches = self.patches
        may_bound = np.isin(ends, patches.geometry.planes[axis])
        if patches.geometry.curves:  # a curve may have a flat part that lies just on a face
            beyond = (patches.low + patches.high).T / 2
            beyond[axis] = ends + side * 1e-9 * (patches.high - patches.low)[:, axis]
            may_bound |= patches.geometry.label(beyond) == OUTSIDE
        each = np.flatnonzero(may_bound)
        faces = Boxes(patches.low[each], patches.high[each], (each,))
        faces.low[:, axis] = faces.high[:, axis] = ends[each]
        for sample in self._fill(faces, [other for other in self._axes if other != axis]):
            (patch,) = sample.patches
            sample = _facing(sample, axis, side, (patches.high - patches.low)[patch, axis])
            inner, outer = (
                patches.geometry.label(sample.points + s * sample.step) for s in (-1, 1)
            )
            yield sample[(inner == patches.label[patch]) & (outer == OUTSIDE)]

    @cached_property
    def _curves(self) -> list[tuple[Sample, Array]]:
        """The points where curves bound the patches, with the label beyond each.

        A curve is met along every axis. Since the squares of a normal's components add up to 1,
        each crossing stands for its line's share times the component along the line.
        """
        patches, geometry, found = self.patches, self.patches.geometry, []
        cut = np.flatnonzero(patches.is_cut)
        for axis in geometry.curved_axes if len(cut) else ():
            others = [other for other in self._axes if other != axis]
            lines, box, share = self._lines(patches.low[cut], patches.high[cut], axis, others)
            line, position, curve = lines.crossings(geometry)
            points, patch = lines.at(line, position), cut[box[line]]
            normal, step = curve_normals(geometry, points, curve), np.zeros_like(points)
            step[axis] = 1e-12 * np.ptp(geometry.box[axis]) + 16 * np.spacing(abs(position))
            behind, ahead = geometry.label(points - step), geometry.label(points + step)
            outwards = np.where(behind == patches.label[patch], 1, -1)
            normal *= outwards * np.sign(normal[axis])
            local = normal * (patches.high - patches.low)[patch].T
            share = share[line] * abs(local[axis]) / np.linalg.norm(local, axis=0)
            bounds = ((behind == patches.label[patch]) ^ (ahead == patches.label[patch])) & (
                share > 0
            )
            sample = Sample(points, share, (patch,), normal, outwards * step)
            found.append((sample[bounds], np.where(outwards > 0, ahead, behind)[bounds]))
        if not found:
            return []
        return [(merged([sample for sample, _ in found]), np.concatenate([b for _, b in found]))]

    @property
    def _axes(self) -> list[int]:
        return list(range(self.patches.low.shape[1]))

    @property
    def _has_shape(self) -> bool:
        return bool(self.patches.geometry.curves) or not self.patches.geometry.is_box

    def _touching(self, place: Place) -> Array:
        """Return the patches that hold a place: of two that meet there, the one ahead."""
        low, high, at = self.patches.low, self.patches.high, np.array(place, float)
        may_end = [a in planes for a, planes in zip(at, self.patches.geometry.planes, strict=True)]
        holds = (low <= at) & ((at < high) | ((at == high) & (may_end | (at == high.max(axis=0)))))
        return np.flatnonzero((holds | np.isnan(at)).all(axis=1))

    def _in_region(self, sample: Sample, places: list[Place]) -> Sample:
        """Keep the points that belong to their patches. Of a plane, keep what bounds the region."""
        patches, geometry = self.patches, self.patches.geometry
        kept = np.ones(len(sample), bool)
        for place, patch in zip(places, sample.patches, strict=True):
            points = moved(sample.points, place)
            fixed = np.array([at is not None for at in place])[:, None]
            inwards = (patches.low + patches.high)[patch].T / 2 - points
            step = fixed * (1e-10 * inwards + 16 * np.sign(inwards) * np.spacing(abs(points)))
            kept &= geometry.label(points + step) == patches.label[patch]
            planes = zip(place, geometry.planes, strict=True)
            if fixed.sum() == 1 and any(at in values for at, values in planes):
                kept &= geometry.label(points - step) == OUTSIDE
        return sample[kept]

    def _fill(
        self, boxes: Boxes, free: list[int], owner: Patches | None = None
    ) -> Iterator[Sample]:
        """Yield points for the boxes in whole patches, and then for those in cut ones."""
        patches = owner or self.patches
        is_cut = patches.is_cut[boxes.patches[0]]
        across = [axis for axis in free if axis in patches.geometry.curved_axes]
        for each in np.flatnonzero(~is_cut), np.flatnonzero(is_cut):
            if not len(each):
                continue
            low, high, labels = (
                boxes.low[each],
                boxes.high[each],
                patches.label[boxes.patches[0][each]],
            )
            if not (across and is_cut[each[0]]):
                points, box, share = placed(low, high, free, *self._rule(free))
            elif self._is_scattered(free):
                points, box, share = self._scatter(low, high, free, labels)
            else:
                points, box, share = self._along_lines(low, high, free, across[0], labels)
            yield Sample(points, share, tuple(patch[each][box] for patch in boxes.patches))

    def _is_scattered(self, axes: list[int]) -> bool:
        return len(self._axes) > GRID_DIMENSIONS and len(axes) >= GRID_DIMENSIONS

    def _scattered(self, axes: list[int], count: int) -> tuple[Array, Array]:
        """Return Sobol's points, crowded towards the faces as Gauss's are.

        Along each axis, that goes as far as the share of the products that vary along it. It
        would only lead away from a curved edge.
        """
        points, _ = scattered(len(axes), count, self.fresh)
        crowding = (self.selection.degrees[:, axes] > 0).mean(axis=0)[:, None]
        crowding[np.isin(axes, self.patches.geometry.curved_axes)] = 0
        angles = 2 * np.pi * points
        weights = (1 - crowding * np.cos(angles)).prod(axis=0)
        return points - crowding * np.sin(angles) / (2 * np.pi), weights / weights.sum()

    def _rule(self, axes: list[int]) -> tuple[Array, Array]:
        if self._is_scattered(axes):
            return self._scattered(axes, SOBOL_POINTS * self.selection.count(axes))
        degrees = self.selection.highest[axes] - (len(axes) == GRID_DIMENSIONS)
        return rule(tuple(degrees.tolist()), self.fresh)

    def _lines(
        self, low: Array, high: Array, axis: int, others: list[int]
    ) -> tuple[Lines, Array, Array]:
        curved = self.patches.geometry.curved_axes
        if self._is_scattered(others):  # the lines along each curved axis bring their share
            count = SOBOL_LINES * self.selection.count(others) // len(curved)
            across = self._scattered(others, count)
        else:
            is_curved = np.isin(others, curved)
            degrees = self.selection.highest[others]
            degrees[is_curved] = degrees[is_curved] * CURVED_LINES[int(is_curved.sum() > 1)]
            across = rule(tuple(degrees.tolist()), self.fresh)
        start, box, share = placed(low, high, others, *across)
        return Lines(start, axis, high[box, axis]), box, share

    def _along_lines(
        self, low: Array, high: Array, free: list[int], axis: int, labels: Array
    ) -> tuple[Array, Array, Array]:
        lines, box, share = self._lines(low, high, axis, [a for a in free if a != axis])
        line, start, stop, label = lines.segments(self.patches.geometry)
        is_face = len(free) < len(self._axes)  # whose points are judged from either side, later
        own = is_face | (label == labels[box[line]])
        line, start, length = line[own], start[own, None], (stop - start)[own, None]
        (nodes,), weights = self._rule([axis])
        points = lines.at(line.repeat(len(nodes)), (start + length * nodes).ravel())
        shares = (share / (high - low)[box, axis])[line, None] * length * weights
        return points, box[line].repeat(len(nodes)), shares.ravel()

    def _scatter(
        self, low: Array, high: Array, free: list[int], labels: Array
    ) -> tuple[Array, Array, Array]:
        """Draw so many Sobol points that enough of them fall inside."""
        count = needed = SOBOL_POINTS * self.selection.count(free)
        for _ in range(2):
            points, box, share = placed(low, high, free, *self._scattered(free, count))
            own = self.patches.geometry.label(points) == labels[box]
            count = int(needed / own.mean()) if own.any() else max(needed, 2**14)
        return points[:, own], box[own], share[own]


def placed(
    low: Array, high: Array, free: list[int], unit: Array, weights: Array
) -> tuple[Array, Array, Array]:
    """Lay a rule's points into each box. Return them, with the box and the share of each."""
    points = low.T[..., None].repeat(len(weights), axis=2)
    points[free] += (high - low).T[free, :, None] * unit[:, None]
    box = np.arange(len(low)).repeat(len(weights))
    return points.reshape(low.shape[1], -1), box, np.tile(weights, len(low))


def curve_normals(geometry: Geometry, points: Array, curve: Array) -> Array:
    """Return the unit normal of each point's curve, pointing either way."""
    normal = np.zeros_like(points)
    for i in np.unique(curve):
        normal[:, curve == i] = geometry.gradient(geometry.curves[i], points[:, curve == i])
    return normal / np.linalg.norm(normal, axis=0)


def _facing(sample: Sample, axis: int, side: int, widths: Array) -> Sample:
    """Give a sample on faces its normal, and a step that is tiny beside these widths."""
    normal = np.zeros_like(sample.points)
    normal[axis] = side
    length = 1e-11 * widths + 16 * np.spacing(abs(sample.points[axis]))
    return replace(sample, normal=normal, step=normal * length)


def merged(samples: list[Sample]) -> Sample:
    """Return the points of several samples of one kind as one."""

    def joined(name: str) -> Array:
        return np.concatenate([getattr(sample, name) for sample in samples], axis=-1)

    patches = tuple(joined("patches"))
    return Sample(joined("points"), joined("share"), patches, joined("normal"), joined("step"))


def moved(points: Array, place: Place) -> Array:
    """Return points (variables, ...) with the coordinates that a place fixes."""
    points = points.copy()
    for axis, value in enumerate(place):
        if value is not None:
            points[axis] = value
    return points
