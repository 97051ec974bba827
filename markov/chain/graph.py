"""The chain as a directed graph: its communicating classes, closed classes and periods.

`rates[i, j]` is the probability of a step from i to j. The diagonal is dropped, so a probability
such as 1 - 1e-14 is never used, and its rounding error has no effect.
"""

from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components, dijkstra

from markov.chain.transitions import Transitions


class Graph:
    """A chain's edges and its communicating classes, numbered in order of their lowest state."""

    def __init__(self, edges: sparse.csr_array) -> None:
        self.edges = edges  # (nodes, nodes) the rates, perhaps with the diagonal
        count, component_of = connected_components(edges, connection="strong")
        lowest_state = np.full(count, len(component_of))
        np.minimum.at(lowest_state, component_of, np.arange(len(component_of)))
        self.class_of = lowest_state.argsort().argsort().take(component_of)  # (nodes,)
        self.lowest_state = np.sort(lowest_state)  # (classes,)

    @cached_property
    def is_closed(self) -> np.ndarray:
        """For each class, whether no edge leaves it."""
        is_closed = np.ones(len(self.lowest_state), bool)
        if len(is_closed) > 1:
            class_of = self.class_of.astype(np.int32)
            source = class_of.repeat(np.diff(self.edges.indptr))
            is_closed[source[source != class_of[self.edges.indices]]] = False
        return is_closed


_graph_cache: WeakKeyDictionary[Transitions, Graph] = WeakKeyDictionary()


def get_graph(matrix: Transitions) -> Graph:
    if matrix not in _graph_cache:
        # Self-loops change no class, so a plain sparse matrix needs no copy.
        is_plain = not (matrix.fill.any() or matrix.is_restart.any()) and matrix.values.all()
        _graph_cache[matrix] = Graph(matrix.excess.T if is_plain else build_rates(matrix))
    return _graph_cache[matrix]


def build_rates(matrix: Transitions) -> sparse.csr_array:
    """Return the rates between the V states and up to two auxiliary nodes after them.

    A fill value or a restart would add up to V edges for each state. One edge to an auxiliary
    *hub*, which has those V edges once, keeps the graph sparse. Leaving a hub takes no time.
    """
    size = matrix.size
    if (matrix.excess.data < 0).any():  # an observed entry is below its column's fill value
        matrix = Transitions.from_matrix(matrix.to_dense(), size, "P")
    rates = matrix.excess.T.copy()
    rates.data[matrix.rows == matrix.columns] = 0
    rates.eliminate_zeros()
    inflows = np.array([matrix.fill * size, matrix.is_restart])
    outflows = np.array([np.full(size, 1 / size), matrix.restart])
    if not (is_used := inflows.any(axis=1)).any():
        return rates
    blocks = [[rates, sparse.csr_array(inflows[is_used].T)], [outflows[is_used], None]]
    return sparse.block_array(blocks, format="csr")


def list_classes(matrix: Transitions, *, closed_only: bool) -> list[list[int]]:
    """Return the sorted states of each communicating class, or of each closed class."""
    graph = get_graph(matrix)
    if len(graph.lowest_state) == 1:
        return [list(range(matrix.size))]
    class_of = graph.class_of[: matrix.size]
    states = np.flatnonzero(graph.is_closed[class_of]) if closed_only else np.arange(matrix.size)
    grouped = states[class_of[states].argsort(kind="stable")].tolist()
    sizes = np.bincount(class_of[states])
    ends = sizes[sizes > 0].cumsum().tolist()
    return [grouped[start:end] for start, end in zip([0, *ends], ends, strict=False)]


def compute_periods(matrix: Transitions, state: int | None) -> list[int]:
    """Return the period of each closed class, or only that of the class of `state`.

    A period is the greatest common divisor of a class's cycle lengths. With distances d from one of
    its states, that equals the greatest common divisor of d[i] + 1 - d[j] over its edges (i, j).
    """
    graph = get_graph(matrix)
    rates, class_of, is_closed = graph.edges, graph.class_of, graph.is_closed
    selected = np.flatnonzero(is_closed) if state is None else class_of[[state]]
    periods = np.zeros(len(is_closed), int)
    periods[class_of[: matrix.size][matrix.get_diagonal() > 0]] = 1  # self-loops
    if len(remaining := selected[periods[selected] == 0]):
        source, target = rates.tocoo().coords
        # Lengths are in half steps, because a step through a hub consists of two edges.
        lengths = np.where(np.maximum(source, target) < matrix.size, 2.0, 1.0)
        weighted = sparse.csr_array((lengths, rates.indices, rates.indptr), rates.shape)
        distances = dijkstra(weighted, indices=graph.lowest_state[remaining], min_only=True)
        is_inside = (class_of[source] == class_of[target]) & np.isin(class_of, remaining)[source]
        source, target = source[is_inside], target[is_inside]
        differences = distances[source] + lengths[is_inside] - distances[target]
        np.gcd.at(periods, class_of[source], differences.astype(int) // 2)
    return periods[selected].tolist()


def find_ancestors(rates: sparse.csr_array, is_target: np.ndarray) -> np.ndarray:
    """Return a mask of the nodes that have a path to a target, including the targets."""
    targets = np.flatnonzero(is_target)
    return np.isfinite(dijkstra(rates.T, indices=targets, unweighted=True, min_only=True))
