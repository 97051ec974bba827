"""Score text against a KenLM binary file."""

from functools import cached_property, partial
from typing import Any

import numpy as np

from markov.kernels.intrinsics import select, stack_array, to_int64
from markov.kernels.jit import kernel
from markov.scoring.batch import make_sentence_scorer, sum_lines
from markov.scoring.kenlm_matches import ENTRY_CAPACITY, Matches, match_ngrams, score_position
from markov.scoring.protocols import LineScorer, Scores
from markov.spans import find_spans
from markov.storage.kenlm_binary.fields import BATCH_SIZE
from markov.storage.kenlm_binary.model import BinaryModel
from markov.storage.kenlm_binary.tables import Tables, find_ids, to_word
from markov.vocabulary import START_ID
from markov.word_table import add_sentence_markers

PREDICTED_START = -1  # the id of an <s> that is scored as a word, and starts no sentence


class KenlmBatchScorer(LineScorer):
    def __init__(self, model: BinaryModel) -> None:
        self._model = model

    @cached_property
    def score_short(self) -> Any:
        return self._model.bind_kernel(_score_short, (b"", True, True))

    def _fill_scores(self, *arguments: object) -> tuple[int, int]:
        return self._model.call_kernel(_score_text, *arguments)


@kernel
def score_ids(
    tables: Tables, ids: np.ndarray, bos: bool, log_probs: np.ndarray, orders: np.ndarray
) -> None:
    """Score each token after those before it, as `batch._score_ids` does."""
    matches = Matches(
        tables, stack_array(ENTRY_CAPACITY, np.int64), stack_array(BATCH_SIZE, np.int8)
    )
    max_orders = stack_array(BATCH_SIZE, np.int8)
    order, first, length = len(tables.levels) - 1, 0, 0
    while first < len(ids):
        start = max(first - order + 1, 0)  # blocks overlap by the context of their first token
        stop = min(start + BATCH_SIZE, len(ids))
        for t in range(stop - start):
            word_id = ids[start + t]
            matches.entries[t] = to_word(tables, abs(word_id))
            max_orders[t] = select(word_id == START_ID, 1, min(order, t + 1))
        match_ngrams(matches, max_orders[: stop - start])
        for t in range(first, stop):
            log_probs[t], orders[t], length = score_position(matches, t - start, length)
            length = select(ids[t] == START_ID, to_int64(bos), length)
        first = stop


@partial(kernel, sized_by="text")
def _score_text(
    tables: Tables,
    text: bytes,
    newline: int,
    keep_empty: bool,
    bos: bool,
    eos: bool,
    spans: np.ndarray,
    tokens: np.ndarray,
    scores: Scores,
) -> tuple[int, int]:
    count = find_spans(text, newline, tokens, spans)
    find_ids(tables, text, spans[:count], tokens)
    count = add_sentence_markers(tokens[:count], scores.ids, keep_empty)
    score_ids(tables, scores.ids[:count], bos, scores.log_probs, scores.orders)
    return count, sum_lines(scores, count, eos)


_score_sentence = make_sentence_scorer(_score_text)


@partial(kernel, nogil=False, sized_by="text")
def _score_short(tables: Tables, text: bytes, bos: bool, eos: bool) -> float:
    return _score_sentence(tables, text, bos, eos)
