import pickle
from dataclasses import dataclass
from itertools import product

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from IPython.core.formatters import DisplayFormatter
from matplotlib.colors import to_hex, to_rgb

from helpers import plots

pytestmark = pytest.mark.filterwarnings("error")


@dataclass
class Adam:  # Unhashable, as an optimizer may be.
    rate: float


@pytest.fixture
def ax():
    with plt.rc_context():
        plots.use_style()
        (ax,) = plots.panels(1, r"A caption with $\unknown$ in it")
        yield ax
        ax.figure.canvas.draw()


@pytest.fixture
def table():
    rows = product([1.0, 0.1, 10.0], [(5,), (5, 5)], [0, 1])
    table = pd.DataFrame(rows, columns=["rate", "hidden", "fold"])
    table["score"] = table["rate"] + table["hidden"].map(len) + table["fold"]
    table["diverged"] = (table["rate"] == 10) & (table["score"] > 11)
    table["curve"] = [score * np.ones(4) for score in table["score"]]
    return table


def texts(artists):
    return [artist.get_text() for artist in artists]


def test_each_optimizer_has_its_own_colour():
    names = ["SGD", "Momentum", "Nesterov", "AdaGrad", "RMSprop", "Adam", "Levenberg-Marquardt"]
    assert len({plots.color(name) for name in names}) == 7
    assert plots.color("SGD") == plots.color("Gradient descent")
    with pytest.raises(ValueError, match="Adamm"):
        plots.color("Adamm")


def test_panels_are_labelled():
    axes = plots.panels(5, "Figure 1", titles="abcde", xlabel="Epoch", yscale="log")
    assert [ax.get_title() for ax in axes] == list("abcde")
    assert {(ax.get_xlabel(), ax.get_yscale()) for ax in axes} == {("Epoch", "log")}
    assert axes[0].figure.get_supxlabel() == "Figure 1"
    assert axes[4].get_subplotspec().get_geometry() == (2, 3, 4, 4)


def test_a_notebook_gets_the_caption_as_alternative_text():
    caption = "A long-winded caption. " * 9 + "The end."
    (ax,) = plots.panels(1, caption)
    data, metadata = DisplayFormatter().format(pickle.loads(pickle.dumps(ax.figure)))
    assert metadata["image/png"]["alt"] == caption
    assert data["text/plain"].startswith("<Figure size")


def test_log_ticks_are_plain_numbers(ax):
    ax.set(yscale="log", ylim=(0.008, 0.3))
    plots.plain_log_ticks(ax)
    shown = [label for label in ax.get_yticklabels() if 0.008 < label.get_position()[1] < 0.3]
    assert texts(shown) == ["0.01", "0.02", "0.05", "0.1", "0.2"]


def test_a_close_up_names_the_peak_that_it_cuts_off(ax):
    ax.plot([1, 1, 1])
    ax.plot([2, 2.5, 2])
    plots.close_up(ax)
    assert ax.get_ylim()[1] > 2.5 and not ax.texts
    ax.plot([2, 40, 2])
    plots.close_up(ax)
    assert ax.get_ylim()[1] == 3 and texts(ax.texts) == ["highest point: 40"]


def test_plain_text_is_neither_mathematics_nor_hidden(ax):
    ax.plot([0, 1], label=plots.plain(r"_cost $\unknown$"))
    assert texts(ax.legend().texts) == ["\u200b_cost \\$\\unknown\\$"]


def test_band_uses_each_run_while_it_is_finite(ax):
    plots.band(ax, None, [[1, 1, np.nan], [2, np.inf, np.nan], [6, 3]], "runs")
    np.testing.assert_array_equal(ax.lines[0].get_xydata(), [[1, 2], [2, 2], [3, np.nan]])
    heights = ax.collections[0].get_paths()[0].vertices[:, 1]
    assert (heights.min(), heights.max()) == pytest.approx((1.2, 5.2))


def test_curves_order_numbers_and_name_what_diverged(ax, table):
    plots.curves(table[table["hidden"] == (5,)], "curve", "rate", ax)
    assert texts(ax.get_legend().texts) == ["0.1", "1", "10 (1 of 2 diverged)"]
    assert [line.get_ydata()[0] for line in ax.lines] == pytest.approx([1.6, 2.5, 11])
    assert np.all(np.diff([sum(to_rgb(line.get_color())) for line in ax.lines]) < 0)
    plots.curves(table[table["hidden"] == (5, 5)], "curve", "rate", ax)
    assert texts(ax.get_legend().texts)[-1] == "10 (diverged)"


def test_curves_give_an_optimizer_its_colour(ax):
    plots.curves(pd.DataFrame({"rule": [Adam(1), Adam(1)], "c": [[1], [2]]}), "c", "rule", ax)
    assert [to_hex(line.get_color()).upper() for line in ax.lines] == [plots.color("Adam")]


def test_heatmap_averages_folds_and_marks_divergence(ax, table):
    plots.heatmap(table, "rate", "hidden", ax=ax)
    drawn = ax.collections[0].get_array().filled(np.nan)
    np.testing.assert_allclose(drawn, [[1.6, 2.5, np.nan], [2.6, 3.5, np.nan]])
    assert texts(ax.get_xticklabels()) == ["0.1", "1", "10"]
    assert texts(ax.get_yticklabels()) == ["(5,)", "(5, 5)"]
    marks = [text.get_position() for text in ax.texts if "diverged" in text.get_text()]
    assert marks == [(2.5, 0.5), (2.5, 1.5)]


def test_heatmap_takes_objects_and_a_grid_that_all_diverged(ax, table):
    plots.heatmap(
        table.assign(rate=table["rate"].map(Adam), diverged=True), "rate", "hidden", ax=ax
    )
    assert texts(ax.get_xticklabels())[0] == "Adam(rate=1.0)"
    assert len(ax.texts) == 6


def test_another_varying_key_is_not_averaged_over(table):
    both = pd.concat({0.0: table, 0.1: table}, names=["l2"]).reset_index(level=0)
    with pytest.raises(ValueError, match="one value of l2 first"):
        plots.heatmap(both, "rate", "hidden")
    with pytest.raises(ValueError, match="one value of hidden first"):
        plots.curves(table, "curve", "rate")
    with pytest.raises(ValueError, match="rat"):
        plots.heatmap(table, "rat", "hidden")


def test_log_field_shows_magnitudes_and_keeps_zeros(ax):
    plots.field(ax, np.arange(3), np.arange(2), np.array([[0, -1, 0.1], [1, 1, 1]]), "error", True)
    assert list(ax.collections[0].get_array()[0]) == [1e-6, 1, 0.1]
    assert ax.figure.axes[1].get_ylabel() == "error"


def test_diagram_draws_each_weight_between_its_neurons(ax):
    coefs = [np.array([[1.0, -2.0], [0.5, 4.0]]), np.array([[1.0], [-1.0]])]
    plots.network_diagram(coefs, ["a", "b"], ax)
    first = ax.collections[0]
    assert list(first.get_linewidths()) == [1, 2, 0.5, 4]
    assert first.get_segments()[1].tolist() == [[0, 0.5], [1, -0.5]]
    assert to_hex(first.get_colors()[1]).upper() == plots.ORANGE
    with pytest.raises(ValueError, match="input_names"):
        plots.network_diagram(coefs, ["a"], ax)
