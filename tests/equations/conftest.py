"""The steps of `solve`, one at a time, for the tests of its parts."""

import numpy as np
import pytest

from helpers.equations.accuracy.refine import ITERATIONS
from helpers.equations.layout.patches import Patches, Tree
from helpers.equations.layout.selection import Selection
from helpers.equations.reading.measurements import read_data
from helpers.equations.reading.notation import On, listed
from helpers.equations.reading.problem import pose, read_geometry
from helpers.equations.reading.read import Reader
from helpers.equations.weights import newton
from helpers.equations.weights.collocation import Collocation
from helpers.equations.weights.start import Guess, first_guess
from helpers.runtime import numerics


class Steps:
    @staticmethod
    def problem(equations, conditions, domain, region=None, unknowns=(), data=None, trial=None):
        equations, conditions = listed("equation", equations), listed("condition", conditions)
        stated = [e for c in conditions for e in (c.conditions if isinstance(c, On) else [c])]
        reader = Reader(domain, equations + stated, equations, unknowns, {})
        if trial is not None:
            reader.set_trial(trial)
        geometry = read_geometry(reader, equations, region)
        columns = [] if data is None else read_data(reader, geometry, data, None)[0]
        return pose(reader, geometry, equations, conditions, columns, 1e-4)

    @staticmethod
    def patches(problem, halvings):
        tree = Tree.over(problem.geometry.box, problem.cuts)
        for _ in range(halvings):
            along = np.ones((len(tree.leaves), len(problem.cuts)), bool)
            tree = tree.halved(tree.leaves, along)[0]
        return Patches.of(tree, problem.geometry)

    def collocation(self, problem, halvings, degree):
        selection = Selection.up_to(len(problem.cuts), degree)
        return Collocation(problem, self.patches(problem, halvings), selection, lambda: None)

    def fitted(self, case, halvings, degree):
        problem = self.problem(case.equations, case.conditions, case.domain)
        collocation = self.collocation(problem, halvings, degree)
        start = first_guess(collocation, Guess(np.zeros(0), {}))
        return newton.fit(collocation, start, 1e-10, True, ITERATIONS)


@pytest.fixture
def steps():
    with numerics():
        yield Steps()
