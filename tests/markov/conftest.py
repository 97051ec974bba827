import logging
import math
import os
import warnings
from collections import Counter

import pytest

from markov import NgramModel
from markov.kernels import jit

MARKERS = ("<unk>", "<s>", "</s>")

# Compiling can start in any test, whose log must not show it. `jit` has read MARKOV_COMPILE, and
# the processes that tests start keep the default.
logging.getLogger("markov").addFilter(lambda record: "compiling" not in record.getMessage())
os.environ.pop("MARKOV_COMPILE", None)


def pytest_runtest_setup(item):
    is_large = item.get_closest_marker("needs_jit") or "headlines" in item.fixturenames
    if is_large and jit.NEVER_COMPILE:
        pytest.skip("needs compiled kernels, and NUMBA_DISABLE_JIT is set")


@pytest.fixture(scope="session", autouse=True)
def isolate_snapshots(tmp_path_factory):
    """Keep the snapshots of indexed models out of the user's cache directory."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MARKOV_SNAPSHOTS", str(tmp_path_factory.mktemp("snapshots")))
        yield


@pytest.fixture
def compile_at_once(monkeypatch):
    """Make a warm-up call compile its kernels, so that no later measurement includes that."""
    monkeypatch.setattr(jit, "always_compile", True)


@pytest.fixture(scope="session")
def headlines(shared):
    """The reference split of the segmented Toutiao headlines: training and test lines."""
    lines = (shared / "data/toutiao_mini.txt").read_text(encoding="utf-8").split("\n")
    return lines[:9000], lines[9000:]


@pytest.fixture(scope="session")
def train():
    """Train on segmented text, without the warning that tiny corpora bring."""

    def train(sentences, order=3, **options):
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "the text is too small")
            return NgramModel.train(sentences, order, **{"tokenizer": "space", **options})

    return train


@pytest.fixture(scope="session")
def scratch_directory(tmp_path_factory):
    """A directory that the examples of a property-based test can share."""
    return tmp_path_factory.mktemp("scratch_directory")


@pytest.fixture(scope="session")
def serialize_model(scratch_directory):
    """A model's whole content, for comparing."""

    def serialize_model(model):
        model.save(scratch_directory / "saved.lm")
        return (scratch_directory / "saved.lm").read_bytes()

    return serialize_model


class ReferenceModel:
    """The back-off rule over a dictionary: n-gram -> (log10 probability, log10 back-off)."""

    def __init__(self, entries, order):
        self.entries, self.order = entries, order
        self.words = sorted(g[0] for g in entries if len(g) == 1 and g != ("<s>",))

    def log_prob(self, word, prefix):
        known = [w if (w,) in self.entries else "<unk>" for w in ["<s>", *prefix, word]]
        gram, total = tuple(known[-self.order :]), 0
        while gram not in self.entries:
            total += self.entries.get(gram[:-1], (0, 0))[1]
            gram = gram[1:]
        return (total + self.entries[gram][0]) * math.log(10)

    def score_sentence(self, words):
        return sum(self.log_prob(word, words[:i]) for i, word in enumerate([*words, "</s>"]))

    def to_arpa(self):
        orders = range(1, self.order + 1)
        sizes = Counter(map(len, self.entries))
        lines = ["\\data\\", *(f"ngram {n}={sizes[n]}" for n in orders)]
        for n in orders:
            lines += ["", f"\\{n}-grams:"]
            for gram, (log_prob, backoff) in self.entries.items():
                if len(gram) == n:
                    lines.append(f"{log_prob}\t{' '.join(gram)}\t{backoff}")
        return "\n".join([*lines, "", "\\end\\", ""])


@pytest.fixture(scope="session")
def arbitrary_model(scratch_directory):
    """From a `random.Random`: a random back-off model, as a reference and loaded from ARPA."""

    def arbitrary_model(random):
        order, words = random.randint(1, 4), ["a", "b", "c", "d"]
        grams = [(word,) for word in [*MARKERS, *words]]
        for n in range(2, order + 1):
            for _ in range(random.randint(0, 12)):
                middle = random.choices([*words, "<unk>"], k=n - 2)
                grams.append(
                    (random.choice(["<s>", *words]), *middle, random.choice([*words, "</s>"]))
                )
        random.shuffle(grams)
        entries = {g: (-3 * random.random(), random.uniform(-2, 2)) for g in grams}
        reference = ReferenceModel(entries, order)
        (scratch_directory / "arbitrary.arpa").write_text(reference.to_arpa())
        return reference, NgramModel.load(scratch_directory / "arbitrary.arpa")

    return arbitrary_model
