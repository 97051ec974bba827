"""The two scorer interfaces. Our hash index and KenLM's binary files each implement both."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

import numpy as np

from markov.errors import InvalidStateError
from markov.spans import NEWLINE

MAX_SHORT_BYTES = 2048  # the buffers for one sentence of this length fit on the stack
NO_NEWLINE = -1  # makes a text one sentence
NO_CONTEXT = 0  # the state of every model in which no word has been read
INVALID_STATE = -1  # what a step gives for a state that cannot be this model's
_POOLED_CAPACITY = 1 << 19


class Scores(NamedTuple):
    """Per-token results for lines framed as `<s> ... </s>`. Unscored markers have log 0."""

    ids: np.ndarray
    log_probs: np.ndarray
    orders: np.ndarray  # of the longest n-gram that matched
    totals: np.ndarray  # one per line


class LineScorer(ABC):
    """Scores segmented lines."""

    def score(
        self,
        text: bytes,
        newline: int = NEWLINE,
        keep_empty: bool = True,
        bos: bool = True,
        eos: bool = True,
    ) -> Scores:
        """Score segmented lines. Without `bos` a line has no context, and without `eos` no end."""
        with _borrow_buffers(len(text) + 2) as (spans, tokens, scores):
            line_options = newline, keep_empty, bool(bos), bool(eos)
            count, lines = self._fill_scores(text, *line_options, spans, tokens, scores)
            lengths = count, count, count, lines
            return Scores(*[column[:n].copy() for column, n in zip(scores, lengths, strict=True)])

    @property
    @abstractmethod
    def score_short(self) -> Callable[[bytes, bool, bool], float]:
        """A function from (sentence, bos, eos) to its log probability, up to MAX_SHORT_BYTES."""

    @abstractmethod
    def _fill_scores(self, *arguments: object) -> tuple[int, int]:
        """Call a kernel that takes the model and then the arguments of `batch._score_text`."""


class StateScorer(ABC):
    """Scores words from decoder states. Logs are natural, and single words are UTF-8."""

    vocabulary_size: int
    sentence_start: int  # the state after <s>

    def step(self, states: np.ndarray, ids: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return each word's log probability after its state, and the next state; broadcast."""
        shape = np.broadcast(states, ids).shape
        next_states, word_ids = np.empty(shape, np.int64), np.empty(shape, np.int64)
        next_states[...], word_ids[...] = states, ids
        log_probs = np.empty(shape)
        valid_count = self._step_all(next_states.ravel(), word_ids.ravel(), log_probs.ravel())
        if valid_count < word_ids.size:
            if 0 <= (word := word_ids.flat[valid_count]) < self.vocabulary_size:
                raise make_state_error()
            raise ValueError(f"no word has id {word}: the ids are 0 to {self.vocabulary_size - 1}")
        return log_probs, next_states

    @property
    @abstractmethod
    def step_word(self) -> Callable[[int, bytes], tuple[float, int, int]]:
        """A function from (state, word) to (log probability, next state, matched length).

        The state is INVALID_STATE for invalid input, and the length is negative for an unknown
        word.
        """

    @property
    @abstractmethod
    def score_words(self) -> Callable[[bytes, bool, bool], tuple[float, int]]:
        """A function from (segmented text, bos, eos) to (log probability, unknown word count).

        As in KenLM, any ASCII whitespace separates words, and a marker is scored as a word.
        """

    @abstractmethod
    def _step_all(self, states: np.ndarray, ids: np.ndarray, log_probs: np.ndarray) -> int:
        """Replace `states` and fill `log_probs`; return the first invalid index, or else n."""


def make_state_error() -> InvalidStateError:
    return InvalidStateError(
        "a state is not one of this model's: pass a result of its start_state or step"
    )


_buffer_pool: list[tuple[np.ndarray, np.ndarray, Scores]] = []


@contextmanager
def _borrow_buffers(capacity: int) -> Iterator[tuple[np.ndarray, np.ndarray, Scores]]:
    """Lend pooled buffers for `capacity` bytes of text; page faults make new ones slow."""
    is_pooled = capacity <= _POOLED_CAPACITY
    buffers = None
    if is_pooled:
        capacity = _POOLED_CAPACITY
        with suppress(IndexError):
            buffers = _buffer_pool.pop()
    if buffers is None:
        scores = Scores(
            *(np.empty(2 * capacity, dtype) for dtype in (np.int32, float, np.int8, float))
        )
        buffers = np.empty((capacity, 2), np.int32), np.empty(capacity, np.int32), scores
    yield buffers
    if is_pooled:
        _buffer_pool.append(buffers)
