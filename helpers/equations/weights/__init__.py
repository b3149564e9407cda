"""The least-squares fit of the output weights, on given patches. Read in this order:

- ``residuals``: what must vanish, and where
- ``tables``: the networks' products at groups of points
- ``collocation``: those residuals and their Jacobian, as functions of the weights
- ``scaling``: how much each one counts
- ``blocks``: the block-sparse Cholesky factor
- ``start``: where a nonlinear fit begins
- ``newton``: the steps of Levenberg-Marquardt
"""
