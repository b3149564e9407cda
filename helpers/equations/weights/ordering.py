"""The order in which a sparse Cholesky factor eliminates its variables, and what fills in.

A variable is a block of unknowns: the weights of a patch, or a link between two patches. Rows
L x + R y that join two patches add 2 |L x|^2 + 2 |R y|^2 - |L x - R y|^2 to the cost. A link stands
for the last difference, and is as long as the rows are many. Patches then touch only links, and are
eliminated first. What remains is far smaller, as in hybridised finite elements.
"""

import heapq
from collections import Counter
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from helpers.checks import Array

LEAST_LINKED = 40  # weights of a patch: with fewer, links cost more calls than they save arithmetic
MOST_LINKED = 3  # times its weights: a patch with longer links is cheaper to keep than they are
Pair = tuple[int, int]


class Front(NamedTuple):
    """Variables that are `eliminated` together, and those `kept` that they touch by then.

    The `children` are the earlier fronts whose kept variables all occur in this one.
    """

    eliminated: list[int]
    kept: list[int]
    children: list[int]


class Run(NamedTuple):
    """Consecutive rows of a child's kept variables, and where they lie in its parent."""

    source: slice
    target: slice


class Step(NamedTuple):
    """A front in numbers: its `own` unknowns and the `others`, in the order of elimination.

    `starts` gives each variable's first row in the front, and `runs` holds a list for each child.
    """

    own: slice
    others: Array
    starts: dict[int, int]
    runs: dict[int, list[Run]]


class Plan(NamedTuple):
    """The `steps` of a factorisation of so many `unknowns`, and the place of each weight."""

    steps: list[Step]
    unknowns: int
    places: Array

    @property
    def entries(self) -> int:
        """The numbers in the factor, and in the largest front besides."""
        shapes = [(step.own.stop - step.own.start, len(step.others)) for step in self.steps]
        largest = max(others for _, others in shapes)
        return sum(own * (own + others) for own, others in shapes) + largest**2


class Ordering:
    """The fronts for `count` patches of `size` weights, with so many `rows` between some pairs.

    Patches are the first variables, and `links` gives the variable of each pair that has one.
    """

    def __init__(self, count: int, size: int, rows: dict[Pair, int]) -> None:
        linked = _linked(rows, size) if size >= LEAST_LINKED else []
        self.count, self.lengths = count, [rows[pair] for pair in linked]
        self.links = {pair: count + number for number, pair in enumerate(linked)}
        cliques = [{patch} for patch in range(count)]
        for pair in rows:
            if pair in self.links:
                for patch in pair:
                    cliques[patch].add(self.links[pair])
            else:
                cliques.append(set(pair))
        self.fronts = _minimum_degree(cliques, [size] * count + self.lengths)
        order = [variable for front in self.fronts for variable in front.eliminated]
        self.rank = {variable: rank for rank, variable in enumerate(order)}
        self.front_of = {v: i for i, front in enumerate(self.fronts) for v in front.eliminated}
        for front in self.fronts:
            front.kept.sort(key=self.rank.__getitem__)
        self.plans: dict[int, Plan] = {}

    def plan(self, size: int) -> Plan:
        """Return the fronts in numbers, for patches of this many weights."""
        if size not in self.plans:
            self.plans[size] = self._plan([size] * self.count + self.lengths)
        return self.plans[size]

    def _plan(self, sizes: list[int]) -> Plan:
        first = _starts(list(self.rank), sizes)
        every = np.arange(sum(sizes))
        unknowns = [every[first[v] : first[v] + size] for v, size in enumerate(sizes)]
        steps = []
        for eliminated, kept, children in self.fronts:
            starts = _starts(eliminated + kept, sizes)
            own = slice(first[eliminated[0]], first[eliminated[-1]] + sizes[eliminated[-1]])
            others = np.concatenate([every[:0], *(unknowns[variable] for variable in kept)])
            width = own.stop - own.start
            runs = {c: _runs(self.fronts[c].kept, starts, sizes, width) for c in children}
            steps.append(Step(own, others, starts, runs))
        return Plan(steps, len(every), np.array(unknowns[: self.count]))


def _linked(rows: dict[Pair, int], size: int) -> list[Pair]:
    """Return the pairs for which a link is shorter than what it replaces."""
    around = Counter[int]()
    for (i, j), count in rows.items():
        around[i] += count
        around[j] += count
    return [
        (i, j)
        for (i, j), count in rows.items()
        if count < size and max(around[i], around[j]) <= MOST_LINKED * size
    ]


def _starts(variables: list[int], sizes: list[int]) -> dict[int, int]:
    """Return where each variable starts, if they follow each other."""
    return dict(zip(variables, accumulate((sizes[v] for v in variables), initial=0), strict=False))


def _runs(variables: list[int], starts: dict[int, int], sizes: list[int], width: int) -> list[Run]:
    """Group variables that follow each other in a front, on one side of its first `width` rows."""
    runs: list[Run] = []
    row = 0
    for variable in variables:
        source, target, size = row, starts[variable], sizes[variable]
        row, stop = row + size, target + size
        if runs and runs[-1].target.stop == target != width:
            last = runs.pop()
            source, target = last.source.start, last.target.start
        runs.append(Run(slice(source, row), slice(target, stop)))
    return runs


def _minimum_degree(given: list[set[int]], sizes: list[int]) -> list[Front]:
    """Merge cliques of variables, always so that the fewest unknowns are kept.

    A merge eliminates the variables that no other clique holds. Those that one clique alone holds
    from the start go first, since they fill in nothing.
    """
    cliques = dict(enumerate(given))
    holders: list[set[int]] = [set() for _ in sizes]
    for number, clique in cliques.items():
        for variable in clique:
            holders[variable].add(number)

    def candidate(merged: frozenset[int]) -> tuple[bool, int, list[int], set[int]]:
        kept = {v for number in merged for v in cliques[number] if not holders[v] <= merged}
        return len(merged) > 1, sum(sizes[v] for v in kept), sorted(merged), kept

    queue = sorted(map(candidate, set(map(frozenset, holders))))
    fronts: list[Front] = []
    while queue:
        *_, merged, kept = heapq.heappop(queue)
        if not all(number in cliques for number in merged):
            continue
        eliminated = set().union(*(cliques.pop(number) for number in merged)) - kept
        new = len(given) + len(fronts)
        cliques[new] = kept
        for variable in kept:
            holders[variable].difference_update(merged)
            holders[variable].add(new)
        children = [number - len(given) for number in merged if number >= len(given)]
        fronts.append(Front(sorted(eliminated), list(kept), children))
        for group in {frozenset(holders[variable]) for variable in kept}:
            heapq.heappush(queue, candidate(group))
    return fronts
