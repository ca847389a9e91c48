"""Each example runs, and shows what it sets out to."""

import re
import runpy
import sys
from pathlib import Path

import matplotlib
import pytest
from matplotlib import pyplot

EXAMPLES = Path(__file__).parents[2] / "docs/examples"


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    def printed(name):
        monkeypatch.setattr(sys, "argv", [name])
        runpy.run_path(str(EXAMPLES / f"{name}.py"))
        return capsys.readouterr().out

    matplotlib.use("agg")
    monkeypatch.chdir(tmp_path)
    yield printed
    pyplot.close("all")


def numbers(text, pattern=r"([\d.]+)%"):
    return [float(number) for number in re.findall(pattern, text)]


@pytest.mark.parametrize("name", ["clusters", "methods"])
def test_pictures_of_the_manual(run, name):
    run(name)
    drawn, shown = (pyplot.imread(at / f"{name}.png") for at in (Path(), EXAMPLES / "../images"))
    assert drawn.shape[:2] == shown.shape[:2]


def test_scores(run):
    text = run("scores")
    round_, dense = numbers(text, r"DBCV +(\S+)")
    assert round_ < 0 < dense
    assert numbers(text, r"index (\S+)")[1] == 1


def test_selection(run):
    text = run("selection")
    assert "Best k by silhouette: 4" in text
    assert "Best model by dbcv: DBSCAN" in text
    assert len(list(Path().glob("*.png"))) == 3


def test_customer_segments(run):
    assert sum(numbers(run("customer_segments"), r"(\d+) rows")) == 344


def test_color_segmentation(run):
    assert numbers(run("color_segmentation"), r"error of (\S+)")[0] < 5


def test_few_labels(run):
    at_random, typical, spread, *_ = numbers(run("few_labels"), r"([\d.]+)%\n")
    assert min(typical, spread) > at_random + 3


def test_similar_items(run):
    recalls = numbers(run("similar_items"))
    assert recalls == sorted(recalls)
    assert recalls[-1] > 90


def test_preprocessing(run):
    straight, bent = numbers(run("preprocessing"))
    assert straight < 90 < bent


def test_fraud_detection(run):
    assert min(numbers(run("fraud_detection"))) > 70


def test_tracking(run):
    assert numbers(run("tracking"), r"error is (\S+)")[0] < 1
