"""Classes, period, absorption, hitting times and PageRank against QuantEcon, NetworkX and PyDTMC.

A chain object caches its results, so each call builds a new one from the matrix. NetworkX caches
nothing, and its graph is built beforehand. Each row reports the fastest peer.
"""

import re
import sys
from collections.abc import Callable, Iterator
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np
from scipy import sparse

from benchmarks import peers
from benchmarks.harness import Row, time_interleaved
from markov import SimpleMarkovModel
from markov.datasets import load_toutiao

SUCCESSOR_COUNT = 10
MAX_PYDTMC_STATES = 2000  # it is dense, and takes cubic time

Call = Callable[[], Any]


def measure_rows() -> Iterator[Row]:
    for name in ("quantecon", "networkx", "pydtmc"):
        sys.path.append(str(peers.install_package(name)))
    for size in (100, 20_000):
        yield from _time_graph_methods(_build_matrix(size, 0), "irreducible")
        yield from _time_graph_methods(_build_matrix(size, 10), "10 absorbing")
    headlines = SimpleMarkovModel.from_sequences(map(str.split, load_toutiao()))
    observed = sparse.csr_matrix(headlines.transitions.T)
    is_terminal = np.diff(observed.indptr) == 0
    yield from _time_graph_methods(observed + sparse.diags(is_terminal.astype(float)), "Toutiao")
    for size in (100, MAX_PYDTMC_STATES, 20_000):
        yield from _time_first_passage(_build_matrix(size, 10), 10)


def _build_matrix(size: int, absorbing_count: int) -> sparse.csr_matrix:
    """Return a random row-stochastic matrix, whose first `absorbing_count` states are absorbing."""
    rng, source = np.random.default_rng(0), np.arange(size).repeat(SUCCESSOR_COUNT)
    target = rng.integers(0, size, len(source))
    target[::SUCCESSOR_COUNT] = np.roll(np.arange(size), -1)  # a cycle through every state
    target = np.where(source < absorbing_count, source, target)
    weights = rng.dirichlet(np.ones(SUCCESSOR_COUNT), size).ravel()
    matrix = sparse.csr_matrix((weights, (source, target)), (size, size))
    matrix.data[:absorbing_count] = 1
    return matrix


def _build_chain(matrix: sparse.csr_matrix) -> SimpleMarkovModel:
    model = SimpleMarkovModel(matrix.shape[0])
    model.P = matrix.T
    return model


def _time_graph_methods(matrix: sparse.csr_matrix, description: str) -> Iterator[Row]:
    quantecon, networkx = import_module("quantecon"), import_module("networkx")
    graph = networkx.from_scipy_sparse_array(matrix, create_using=networkx.DiGraph)
    size = matrix.shape[0]
    build, build_peer = partial(_build_chain, matrix), partial(quantecon.MarkovChain, matrix)
    suffix = f", {size:,} states, {description}"

    def sort_classes(classes: Any) -> list[list[int]]:
        return sorted(map(sorted, classes))

    yield _compare(
        f"Communicating classes{suffix}",
        lambda: build().find_communicating_classes(),
        {
            "QuantEcon": lambda: build_peer().communication_classes,
            "NetworkX": lambda: list(networkx.strongly_connected_components(graph)),
        },
        lambda actual, expected: np.testing.assert_equal(actual, sort_classes(expected)),
    )
    yield _compare(
        f"Closed classes{suffix}",
        lambda: build().find_closed_classes(),
        {
            "QuantEcon": lambda: build_peer().recurrent_classes,
            "NetworkX": lambda: list(networkx.attracting_components(graph)),
        },
        lambda actual, expected: np.testing.assert_equal(actual, sort_classes(expected)),
    )
    yield _compare(
        f"Period{suffix}",
        lambda: build().compute_period(),
        {"QuantEcon": lambda: build_peer().period},
        np.testing.assert_equal,
    )
    # NetworkX stops at a total change of size * tol. This matches our error bound of 1e-12.
    tolerance = 1e-12 * 0.15 / 0.85 / size
    yield _compare(
        f"PageRank{suffix}",
        lambda: build().compute_pagerank(),
        {"NetworkX": lambda: [*networkx.pagerank(graph, tol=tolerance, max_iter=500).values()]},
        np.testing.assert_allclose,
    )


def _time_first_passage(matrix: sparse.csr_matrix, absorbing_count: int) -> Iterator[Row]:
    size, targets = matrix.shape[0], list(range(absorbing_count))
    has_peer = size <= MAX_PYDTMC_STATES
    build_peer = partial(
        import_module("pydtmc").MarkovChain, matrix.toarray() if has_peer else None
    )
    yield _compare(
        f"Absorption probabilities, {size:,} states",
        lambda: _build_chain(matrix).compute_absorption_probabilities()[:, absorbing_count:],
        {"PyDTMC": lambda: build_peer().absorption_probabilities()} if has_peer else {},
        partial(np.testing.assert_allclose, atol=1e-12),
    )
    yield _compare(
        f"Hitting times, {size:,} states",
        lambda: _build_chain(matrix).compute_hitting_times(targets),
        {"PyDTMC": lambda: build_peer().hitting_times("mean", targets)} if has_peer else {},
        np.testing.assert_allclose,
    )


def _compare(
    work: str, call: Call, peer_calls: dict[str, Call], check: Callable[[Any, Any], object]
) -> Row:
    """Check that the results agree, and time `call` against the fastest of `peer_calls`."""
    for peer_call in peer_calls.values():
        check(call(), peer_call())
    timing, *peer_timings = time_interleaved(call, *peer_calls.values(), repeats=5)
    if not peer_calls:
        return Row(work, timing)
    name, fastest = min(zip(peer_calls, peer_timings, strict=True), key=lambda x: x[1].seconds)
    return Row(work, timing, name, fastest, 2 if re.search(r"\d\d,\d{3} states", work) else None)
