import numpy as np
import pytest

from markov import SimpleMarkovModel


@pytest.fixture(scope="session")
def build_chain():
    def build(P, **options):
        model = SimpleMarkovModel(np.shape(P)[0], **options)
        model.P = P
        return model

    return build


@pytest.fixture(scope="session")
def toutiao_sentences(shared):
    with (shared / "data/toutiao_mini.txt").open(encoding="utf-8") as lines:
        return [line.strip().split(" ") for line in lines]
