"""Linear interpolation of models, as one back-off model.

Every n-gram of any part gets the mixture's exact probability; the others back off, with weights
that make each context sum to 1. A part gives 0 to a word that only the other parts know.
"""

from collections.abc import Iterable, Sequence

import numpy as np

from markov import validation
from markov.errors import TokenizerError
from markov.lexicon import Lexicon
from markov.scoring.batch import BatchScorer
from markov.table.backoff import LOG_ZERO, Table
from markov.table.metadata import ModelMetadata
from markov.tokenizers.builtin import WHITESPACE
from markov.tokenizers.protocol import Tokenizer
from markov.trie import union
from markov.vocabulary import START_ID, UNKNOWN_ID

_NGRAMS_PER_BATCH = 1 << 16


def select_tokenizer(parts: Sequence[ModelMetadata]) -> Tokenizer | None:
    """Return the tokenizer that all the parts use. A part without one counts as `space`."""
    if len(names := sorted({(part.tokenizer or WHITESPACE).name for part in parts})) > 1:
        raise TokenizerError(
            f"the models use different tokenizers ({', '.join(names)}): if their tokens are "
            "alike, load them all with one --tokenizer (tokenizer= in Python)"
        )
    return next((part.tokenizer for part in parts if part.tokenizer), None)


def normalize_weights(weights: Iterable[float] | None, model_count: int) -> np.ndarray:
    """Validate one weight for each model and scale them to sum to 1. None means equal weights."""
    weights = [1] * model_count if weights is None else weights
    values = np.array(
        [validation.validate_float("a weight", weight, allow_zero=True) for weight in weights]
    )
    if len(values) != model_count or not values.any():
        raise ValueError(
            f"{model_count} models need {model_count} weights, not all 0; got {values.tolist()}"
        )
    return values / values.sum()


def fit_weights(scorers: Sequence[BatchScorer], blocks: Iterable[bytes]) -> np.ndarray:
    """Maximise the likelihood of held-out `blocks`, by expectation-maximisation."""
    columns = []
    for block in blocks:
        scores = [scorer.score(block, keep_empty=False) for scorer in scorers]
        log_probs = np.array([part.log_probs for part in scores])
        known = np.array([part.ids != UNKNOWN_ID for part in scores])
        # Words that no part knows would favour the part with the smallest vocabulary.
        counted = known.any(axis=0) & (scores[0].ids != START_ID)
        columns.append(np.where(known, log_probs, -np.inf)[:, counted])
    if not any(block.size for block in columns):
        raise ValueError("the held-out text has no sentences")
    log_probs = np.concatenate(columns, axis=1)
    probs = np.exp(log_probs - log_probs.max(axis=0))
    weights = np.full(len(scorers), 1 / len(scorers))
    for _ in range(1000):
        previous, weights = weights, weights * (probs @ (1 / (weights @ probs))) / probs.shape[1]
        if np.abs(weights - previous).max() < 1e-7:
            break
    return weights


def mix_tables(
    tables: Sequence[Table], scorers: Sequence[BatchScorer], weights: np.ndarray
) -> Table:
    lexicon, new_ids = Lexicon.merge([table.lexicon for table in tables])
    trie, _ = union([table.trie for table in tables], new_ids, len(lexicon))
    parents, prob = trie.compute_parents(), np.zeros(len(trie))
    id_maps = np.full((len(tables), len(lexicon)), UNKNOWN_ID, np.int32)
    for id_map, ids in zip(id_maps, new_ids, strict=True):
        id_map[ids] = np.arange(len(ids))
    for order in range(1, trie.order + 1):
        level = trie.level(order)
        for first in range(level.start, level.stop, _NGRAMS_PER_BATCH):
            nodes = np.arange(first, min(first + _NGRAMS_PER_BATCH, level.stop))
            ngrams = trie.get_ngrams(nodes, order, parents)
            for scorer, id_map, weight in zip(scorers, id_maps, weights, strict=True):
                ids = id_map.take(ngrams)
                log_probs = scorer.score_ids(ids.ravel(), order)[order - 1 :: order]
                known = (ids[:, -1] != UNKNOWN_ID) | (ngrams[:, -1] == UNKNOWN_ID)
                prob[nodes] += weight * known * np.exp(log_probs.clip(max=0))
    return Table.from_log_probs(lexicon, trie, np.log(prob.clip(np.exp(LOG_ZERO))))
