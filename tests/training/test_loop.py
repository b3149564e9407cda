import numpy as np
import pytest

from helpers import SGD, LevenbergMarquardt
from helpers.activations import ACTIVATIONS, Activation
from helpers.losses import CROSS_ENTROPY, SQUARED_ERROR
from helpers.network import Network
from helpers.training.loop import Data, Member, Stack

COSTS = {
    "one target": (SQUARED_ERROR, 1),
    "three targets": (SQUARED_ERROR, 3),
    "two classes": (CROSS_ENTROPY, 1),
    "three classes": (CROSS_ENTROPY, 3),
}
L2 = 0.05


def setup(activation="tanh", cost="one target", hidden=(4, 3), rows=9, rate=1.0):
    (loss, outputs), rng = COSTS[cost], np.random.default_rng(0)
    network, weights = Network((2, *hidden, outputs), activation), rng.uniform(0.5, 2, rows)
    inputs = np.column_stack([rng.normal(size=(rows, 2)), np.ones(rows)])
    data = Data(inputs, np.eye(3)[np.arange(rows) % 3, :outputs], weights / weights.mean())
    member = Member(network.initial(rng, 0.7), np.random.default_rng(1))
    units = np.ones(data.residuals_per_row(loss))
    stack = Stack(network, loss, [member], [SGD(rate)], np.array([L2]), units)
    return stack, data, member.params.copy()


def cost_of(stack, data, x):
    return stack.mean_losses(x[None], data).sum() + L2 * np.sum(x[stack.network.is_weight()] ** 2)


def differences(f, x):
    return np.array([(f(x + h) - f(x - h)) / 2e-6 for h in 1e-6 * np.eye(len(x))]).T


def gradient_error(*settings):
    """One full-batch step at rate 1 is minus the gradient."""
    stack, data, x = setup(*settings)
    stack.train(data, [1.0], None)
    expected = differences(lambda x: cost_of(stack, data, x), x)
    return abs(x - stack.members[0].params - expected).max()


@pytest.mark.parametrize("hidden", [(), (1,), (4, 3)])
@pytest.mark.parametrize("cost", COSTS)
@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_gradient_and_jacobian_agree_with_differences(activation, cost, hidden):
    assert gradient_error(activation, cost, hidden) < 1e-7
    stack, data, x = setup(activation, cost, hidden)
    residual, jacobian, penalty, *_ = stack.problem(data)
    np.testing.assert_allclose(jacobian(x), differences(residual, x), atol=1e-7)
    total = residual(x) @ residual(x) + x @ (penalty * x)
    assert total == pytest.approx(9 * cost_of(stack, data, x))


def test_the_check_rejects_a_gradient_that_is_slightly_wrong(monkeypatch):
    wrong = Activation(ACTIVATIONS["tanh"].apply, lambda a: 1 - 0.999 * a * a)
    monkeypatch.setitem(ACTIVATIONS, "tanh", wrong)
    assert gradient_error() > 1e-5


@pytest.mark.parametrize(("rows", "batch"), [(9, 4), (9, 100), (5000, 300)])
def test_minibatch_epochs_equal_a_plain_loop(rows, batch):
    stack, data, x = setup(hidden=(), rows=rows, rate=0.1)
    stack.train(data, [1.0, 0.5], batch)
    shuffle = np.random.default_rng(1)
    for rate in (0.1, 0.05):
        for part in np.split(shuffle.permutation(rows), range(batch, rows, batch)):
            X, y, w = (array[part] for array in data)
            x -= rate * (2 * (w * (X @ x - y[:, 0])) @ X / len(part) + 2 * L2 * x * [1, 1, 0])
    np.testing.assert_allclose(stack.members[0].params, x, rtol=1e-12)


@pytest.mark.parametrize("optimizer", [SGD(0.01), LevenbergMarquardt()], ids=repr)
@pytest.mark.parametrize("cost", COSTS)
def test_the_curve_holds_the_cost_before_each_full_batch_step(optimizer, cost):
    for epochs in (1, 2):
        stack, data, x = setup(cost=cost)
        stack.optimizers = [optimizer]
        stack.train(data, [1.0] * epochs, None)
        if epochs == 1:
            expected = [cost_of(stack, data, params) for params in (x, stack.members[0].params)]
    assert stack.members[0].costs == pytest.approx(expected)


def test_a_jacobian_in_blocks_equals_the_whole(monkeypatch):
    stack, data, x = setup(cost="three targets", rows=50)
    whole = stack.problem(data).jacobian(x)
    monkeypatch.setattr("helpers.training.loop.MAX_ENTRIES", whole.size // 2)
    blocks = list(stack.problem(data).jacobian(x).rows())
    assert len(blocks) > 2
    np.testing.assert_allclose(np.vstack(blocks), whole, atol=1e-14)


@pytest.mark.parametrize(
    ("highest", "end", "diverged"),
    [
        (9e3, 2.9, False),
        (9e3, 3.1, True),
        (2e4, 0.009, False),
        (2e4, 0.011, True),
        (np.inf, 0.009, True),
        (1, np.nan, True),
    ],
)
def test_divergence_is_judged_as_the_docs_say(highest, end, diverged):
    member = Member(np.zeros(1), None, start_loss=1, start_cost=1, costs=[1, highest], loss=end)
    assert member.diverged == diverged
