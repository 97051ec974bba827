"""A first-order Markov chain, with the interface of the class in zhulei227/ML_Notes."""

# SciPy is slow to import, and fitting, scoring and generation do not need it.
__lazy_modules__ = [
    "markov.chain.first_passage",
    "markov.chain.graph",
    "markov.chain.stationary",
    "scipy.sparse",
]

import math
from collections.abc import Hashable, Iterable
from functools import cached_property
from itertools import chain
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csc_array

from markov import search, validation
from markov.chain.errors import NotFittedError
from markov.chain.first_passage import compute_absorption_probabilities, compute_hitting_times
from markov.chain.graph import compute_periods, list_classes
from markov.chain.matrix_view import expose_matrix, read_matrix
from markov.chain.states import StateSpace, read_labels
from markov.chain.stationary import compute_pagerank, compute_stationary
from markov.chain.successors import TopSuccessors, sample_path
from markov.chain.terminal import POLICIES, apply_policy, find_reachable_dead_ends, reject_dead_ends
from markov.chain.transitions import Transitions
from markov.chain.validation import (
    encode_sequences,
    read_distribution,
    read_sequences,
    validate_column_sums,
    validate_total,
)

MAX_STATES = 100_000_000


class SimpleMarkovModel:
    """A chain over the states `0 .. status_num - 1`, or over labels, stored sparsely.

    `alpha` is added to every count of `pi` and `P`. `terminal` says what follows a state that has
    no observed successor: "absorb" stays there, "restart" draws from `pi`, and "uniform" jumps to
    any state. Without it, a result that depends on the choice raises `TerminalStateError`.
    """

    # Defaults for pickles that predate these attributes.
    _terminal: str | None = None
    _labels: tuple[Hashable, ...] | None = None

    def __init__(self, status_num: int, *, alpha: float = 0, terminal: str | None = None) -> None:
        self.status_num = validation.validate_integer("status_num", status_num, 1, MAX_STATES)
        self.alpha = validation.validate_float("alpha", alpha, allow_zero=True)
        self.terminal = terminal
        self._pi = np.zeros((self.status_num, 1))
        self._matrix: Transitions | None = None

    @classmethod
    def from_sequences(
        cls,
        sequences: Iterable[Iterable[Hashable]],
        *,
        alpha: float = 0,
        terminal: str | None = None,
    ) -> Self:
        """Fit a chain whose states are the labels in `sequences`, in order of first appearance."""
        labelled, is_flat = read_sequences("sequences", sequences)
        if is_flat:
            raise TypeError(
                f"sequences must contain lists of labels, got the label {labelled[0][0]!r}; "
                "wrap a single sequence in a list, and split strings into labels"
            )
        labels = read_labels("sequences", chain.from_iterable(labelled))
        model = cls(len(labels), alpha=alpha, terminal=terminal)
        model.states = labels
        return model.fit(labelled)

    def fit(self, x: Iterable[Any]) -> Self:
        """Estimate `pi` and `P` afresh, from many sequences of states or from one flat sequence.

        `pi` counts the first states of many sequences, and all states but the last of a flat one.
        """
        items, is_flat = read_sequences("x", x)
        sequences, size = encode_sequences("x", items, self._space), self.status_num
        current_states, next_states = sequences.get_current_states(), sequences.get_next_states()
        starts = current_states if is_flat else sequences.get_first_states()

        start_counts = np.bincount(starts, minlength=size) + self.alpha
        self.pi = start_counts / start_counts.sum()
        self._set_matrix(Transitions.from_steps(current_states, next_states, size, self.alpha))
        return self

    def fill_unseen(self, p: float) -> Self:
        """Replace every zero of `P` with `p`. Columns then sum to over 1, and serve as scores."""
        p = validation.validate_float("p", p, maximum=1)
        self._set_matrix(self._resolved.map_entries(lambda old: np.where(old == 0, p, old)))
        return self

    @property
    def states(self) -> list[Any]:
        """The label of each state, by index. Without labels, the indexes themselves."""
        return list(self._labels or range(self.status_num))

    @states.setter
    def states(self, labels: Iterable[Hashable]) -> None:
        values = list(labels)
        distinct = read_labels("states", values)
        if not len(values) == len(distinct) == self.status_num:
            raise ValueError(
                f"states must be {self.status_num} distinct labels, "
                f"got {len(values)} labels of which {len(distinct)} are distinct"
            )
        self._labels = distinct
        vars(self).pop("_space", None)

    @property
    def terminal(self) -> str | None:
        """What follows a state without successors: "absorb", "restart", "uniform" or None."""
        return self._terminal

    @terminal.setter
    def terminal(self, policy: str | None) -> None:
        self._terminal = (
            None if policy is None else validation.validate_choice("terminal", policy, POLICIES)
        )
        vars(self).pop("_resolved", None)

    @property
    def pi(self) -> np.ndarray:
        """The distribution of the first state, shape (V, 1)."""
        return self._pi

    @pi.setter
    def pi(self, distribution: ArrayLike) -> None:
        self._pi = read_distribution("pi", distribution, self.status_num)[:, None]
        vars(self).pop("_resolved", None)

    @property
    def P(self) -> Any:
        """`P[next, current]`, shape (V, V), read-only: an array, or for a large chain a view."""
        if self._matrix is None:
            return expose_matrix(Transitions.from_zeros(self.status_num))
        return expose_matrix(self._resolved)

    @P.setter
    def P(self, matrix: Any) -> None:
        self._set_matrix(read_matrix("P", matrix, self.status_num))

    @property
    def transitions(self) -> csc_array:
        """The observed entries of `P`, as a SciPy sparse array."""
        matrix = self._get_matrix()
        return csc_array((matrix.values, (matrix.rows, matrix.columns)), (self.status_num,) * 2)

    @property
    def sparsity(self) -> float:
        """The fraction of all V * V transitions that was never observed."""
        return 1 - len(self._get_matrix().values) / self.status_num**2

    def predict_log_joint_prob(self, status_list: Iterable[Any]) -> float:
        """Return the natural log of a sequence's probability; `-inf` if it is impossible."""
        states = self._space.encode("status_list", status_list)
        if not len(states):
            raise ValueError("status_list is empty, expected at least one state")
        first = self._get_pi()[states[0]]
        factors = np.append(first, self._resolved.get_entries(states[:-1], states[1:]))
        with np.errstate(divide="ignore"):
            return float(np.log(factors).sum())

    def predict_prob_distribution(
        self,
        time_steps: int,
        set_init_prob: ArrayLike | None = None,
        set_prob_trans_matrix: Any = None,
    ) -> np.ndarray:
        """Return `P` applied `time_steps` times to `pi`, shape (V, 1).

        `set_init_prob` replaces `pi`. `set_prob_trans_matrix` replaces `P`, and may leak: its
        columns, and the initial distribution, may then sum to less than 1.
        """
        steps = validation.validate_integer("time_steps", time_steps, 0)
        if set_prob_trans_matrix is None:
            matrix = self._get_stochastic_matrix()
        else:
            name = "set_prob_trans_matrix"
            matrix = read_matrix(name, set_prob_trans_matrix, self.status_num)
            validate_column_sums(name, matrix.column_sums, self._space, allow_leak=True)
        name = "pi" if set_init_prob is None else "set_init_prob"
        values = self._get_pi() if set_init_prob is None else set_init_prob
        start = read_distribution(name, values, self.status_num)
        validate_total(name, start, allow_leak=set_prob_trans_matrix is not None)
        reject_dead_ends(find_reachable_dead_ends(matrix, start, steps), self._space)
        return matrix.advance_by(steps, start)[:, None]

    def predict_next_step_prob_distribution(self, current_status: Any) -> np.ndarray:
        """Return the column of `P` for `current_status`, shape (V, 1)."""
        return self._get_column(self._get_stochastic_matrix(), current_status)[:, None]

    def predict_next_step_status(self, current_status: Any) -> Any:
        """Return the most probable next state; of several, the one with the lowest index."""
        index = int(self._get_column(self._resolved, current_status).argmax())
        return self._space.decode([index])[0]

    def stationary_distribution(self) -> np.ndarray:
        """Return the fixed point of `P`, shape (V, 1); of several, the one that `pi` leads to."""
        matrix = self._get_stochastic_matrix()
        start = self._pi[:, 0] if self._pi.any() else np.ones(self.status_num)
        reject_dead_ends(find_reachable_dead_ends(matrix, start), self._space)
        return compute_stationary(matrix, start / start.sum())[:, None]

    def find_communicating_classes(self) -> list[list[Any]]:
        """Return the maximal groups of states that all reach each other, in index order."""
        classes = list_classes(self._get_complete_matrix(), closed_only=False)
        return list(map(self._space.decode, classes))

    def find_closed_classes(self) -> list[list[Any]]:
        """Return the communicating classes that the chain never leaves, in index order."""
        classes = list_classes(self._get_complete_matrix(), closed_only=True)
        return list(map(self._space.decode, classes))

    def compute_period(self, state: Any = None) -> int:
        """Return the least common multiple of the closed classes' periods; 1 means aperiodic.

        With `state`, return that state's period, which is 0 if the chain cannot return to it.
        """
        index = None if state is None else self._space.encode_one("state", state)
        return math.lcm(*compute_periods(self._get_complete_matrix(), index))

    def compute_absorption_probabilities(self) -> np.ndarray:
        """Return `[c, i]`, the probability of ending in `find_closed_classes()[c]` from state i."""
        return compute_absorption_probabilities(self._get_complete_matrix())

    def compute_hitting_times(self, targets: Any) -> np.ndarray:
        """Return the expected number of steps from each state to any of `targets`, shape (V,).

        The result is 0 for a target, and `inf` where hitting one is not certain.
        """
        indexes = self._space.encode_one_or_many("targets", targets)
        if not len(indexes):
            raise ValueError("targets is empty, expected at least one state")
        matrix = self._get_stochastic_matrix()
        is_used = matrix.dead_end.copy()
        is_used[indexes] = False
        reject_dead_ends(is_used, self._space)
        return compute_hitting_times(matrix, indexes)

    def compute_pagerank(self, damping: float = 0.85) -> np.ndarray:
        """Return the long-run distribution, shape (V,), of a walk that sometimes teleports.

        It follows `P` with probability `damping`, and otherwise jumps to a uniformly random state.
        By PageRank's definition, so does a state without successors, unless `terminal` is set.
        """
        damping = validation.validate_float("damping", damping, allow_zero=True, maximum=1)
        matrix = apply_policy(self._resolved, "uniform", self._pi[:, 0])
        validate_column_sums("P", matrix.column_sums, self._space)
        return compute_pagerank(matrix, damping)

    def generate_status(
        self,
        step_times: int = 10,
        stop_status: Any = None,
        set_start_status: Any = None,
        search_type: str = "greedy",
        beam_num: int = 5,
        *,
        seed: int | None = None,
    ) -> list[Any]:
        """Return the start and at most `step_times` more states, up to the first of `stop_status`.

        The start is `set_start_status`, or is drawn from `pi`. `search_type` is "greedy", "sample"
        or "beam", which keeps `beam_num` paths.
        """
        validation.validate_choice("search_type", search_type, ("greedy", "beam", "sample"))
        matrix, constraints = self._resolved, self._build_constraints(step_times, stop_status)
        rng = np.random.default_rng(seed)
        if set_start_status is None:
            cumulative = self._get_pi().cumsum()
            start = int((cumulative / cumulative[-1]).searchsorted(rng.random(), "right"))
        else:
            start = self._space.encode_one("set_start_status", set_start_status)
        if search_type == "sample":
            return self._space.decode(sample_path(matrix, constraints, start, rng))
        beam = self._run_beam_search(start, beam_num if search_type == "beam" else 1, constraints)
        ended = beam.find_ended()
        best_nodes = ended[beam.log_prob[ended] == beam.log_prob[ended].max()]
        return self._space.decode([start, *min(map(beam.get_steps, best_nodes))])

    def trace_beam(
        self, start: Any, beam_num: int = 5, step_times: int = 10, stop_status: Any = None
    ) -> list[list[search.Path]]:
        """Return the paths that beam search keeps at each step, best first."""
        constraints = self._build_constraints(step_times, stop_status)
        beam = self._run_beam_search(self._space.encode_one("start", start), beam_num, constraints)
        return [
            [path._replace(states=tuple(self._space.decode([*path.states]))) for path in paths]
            for paths in beam.trace()
        ]

    def __repr__(self) -> str:
        terminal = f", terminal={self.terminal!r}" if self.terminal else ""
        return f"SimpleMarkovModel(status_num={self.status_num}, alpha={self.alpha:g}{terminal})"

    def __getstate__(self) -> dict[str, Any]:
        return {key: item for key, item in vars(self).items() if key not in ("_space", "_resolved")}

    @cached_property
    def _space(self) -> StateSpace:
        return StateSpace(self.status_num, self._labels)

    @cached_property
    def _resolved(self) -> Transitions:
        """The matrix with `terminal` applied. Smoothing zero counts gives a uniform column."""
        matrix = self._get_matrix()
        policy = self.terminal or ("uniform" if self.alpha and matrix.dead_end.any() else None)
        return apply_policy(matrix, policy, self._pi[:, 0]) if policy else matrix

    def _set_matrix(self, matrix: Transitions) -> None:
        self._matrix = matrix
        vars(self).pop("_resolved", None)

    def _get_matrix(self) -> Transitions:
        if self._matrix is None:
            raise NotFittedError("the model has no transition matrix; call fit, or assign P")
        return self._matrix

    def _get_stochastic_matrix(self) -> Transitions:
        validate_column_sums("P", self._resolved.column_sums, self._space)
        return self._resolved

    def _get_complete_matrix(self) -> Transitions:
        """Return the stochastic matrix, for a result that depends on every column."""
        reject_dead_ends(self._resolved.dead_end, self._space)
        return self._get_stochastic_matrix()

    def _get_column(self, matrix: Transitions, current_status: Any) -> np.ndarray:
        index = self._space.encode_one("current_status", current_status)
        if matrix.dead_end[index]:
            reject_dead_ends(np.arange(matrix.size) == index, self._space)
        return matrix.get_column(index)

    def _get_pi(self) -> np.ndarray:
        if not self._pi.any():
            raise NotFittedError("the model has no initial distribution; call fit, or assign pi")
        return self._pi[:, 0]

    def _build_constraints(self, step_times: int, stop_status: Any) -> search.SearchConstraints:
        stops = []
        if stop_status is not None:
            stops = self._space.encode_one_or_many("stop_status", stop_status).tolist()
        steps = validation.validate_integer("step_times", step_times, 0)
        return search.SearchConstraints(steps, search.Phrases(set(stops)))

    def _run_beam_search(
        self, start: int, beam_num: int, constraints: search.SearchConstraints
    ) -> search.Beam:
        width = validation.validate_integer("beam_num", beam_num, 1)
        successors = TopSuccessors(self._resolved)
        return search.beam_search(successors, constraints, np.array([start]), start, width)
