import os
import subprocess
import sys
import textwrap

import pytest

from d2l_ext import settings


@pytest.fixture(autouse=True)
def chapter_directory(tmp_path_factory, monkeypatch):
    """Run every test as the book does: in a directory beside `data`, without a display."""
    book = tmp_path_factory.mktemp("book")
    for name in ("chapter", "data"):
        (book / name).mkdir()
    monkeypatch.chdir(book / "chapter")
    monkeypatch.setenv("MPLBACKEND", "agg")
    for variable in (settings.MAX_BATCHES, settings.FIGURES):
        monkeypatch.delenv(variable, raising=False)
    yield book / "chapter"
    if "matplotlib.pyplot" in sys.modules:
        sys.modules["matplotlib.pyplot"].close("all")


@pytest.fixture
def python():
    """Run a new interpreter on some code or arguments; return the finished process."""

    def run(code=None, *, arguments=(), status=0, **environment):
        command = ["-c", textwrap.dedent(code)] if code else arguments
        result = subprocess.run(
            [sys.executable, *command],
            env={**os.environ, **environment},
            capture_output=True,
            text=True,
            timeout=120,
        )
        assert result.returncode == status, result.stdout + result.stderr
        return result

    return run


@pytest.fixture
def small_iters():
    """Training batches of 100, 100 and 50 real images, shuffled, and two test batches."""
    import d2l_ext as d2l
    from d2l_ext.datasets.fashion_mnist import read_split

    def make(**settings):
        images, labels = read_split(train=False)
        return (
            d2l.ImageBatches(images[:250], labels[:250], 100, shuffle=True, **settings),
            d2l.ImageBatches(images[250:400], labels[250:400], 100, **settings),
        )

    return make


@pytest.fixture
def find_failed_metrics():
    """A function that returns the names of a history's metrics that are outside their bands."""
    from d2l_ext.course.chapters import select_chapters

    [chapter] = select_chapters(["softmax"])
    metrics = [metric for metric in chapter.metrics if metric.band and metric.revision == "bundled"]
    assert len(metrics) == 15
    return lambda history: [
        f.name
        for f in metrics
        if not f.band[0] <= eval(f.expression, {"history": history}) <= f.band[1]
    ]
