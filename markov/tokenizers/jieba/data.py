"""jieba's dictionary and hidden Markov model as arrays, cached in the user's cache directory."""

import contextlib
import functools
import importlib.util
import io
import math
import pickle
import re
from collections.abc import Collection, Iterable
from itertools import filterfalse
from pathlib import Path
from typing import NamedTuple

import numpy as np
import platformdirs

from markov.errors import MissingDependencyError
from markov.files import atomic_write
from markov.tokenizers.jieba.dictionary_diff import DictionaryDiff
from markov.tokenizers.unicode_ranges import JIEBA_HAN_LAST
from markov.trie import Trie, union

CODE_POINTS = JIEBA_HAN_LAST + 1  # jieba looks up nothing above its range of Chinese characters
STATES = "BEMS"  # a character begins, ends, is in the middle of, or is singly a word
_IMPOSSIBLE = -3.14e100


class JiebaData(NamedTuple):
    code_point: np.ndarray  # the dictionary, as a trie of characters
    first_child: np.ndarray
    log_frequency: np.ndarray  # by node; -inf if it is no word
    log_total: float
    is_split: np.ndarray  # by node, or empty for none: words that the HMM must not produce
    start: np.ndarray  # (4,)
    transition: np.ndarray  # (4, 4), [from, to]
    emission: np.ndarray  # (CODE_POINTS, 4)


class _CachedData(NamedTuple):
    code_point: np.ndarray
    first_child: np.ndarray
    sizes: np.ndarray
    log_frequency: np.ndarray  # by node
    total: np.ndarray  # () of the frequencies
    start: np.ndarray
    transition: np.ndarray
    emission: np.ndarray


@functools.lru_cache(8)
def load_data(diff: bytes | None = None) -> JiebaData:
    """Return jieba's dictionary and model, with a serialised `DictionaryDiff` applied."""
    code_point, first_child, sizes, log_frequency, _, *hidden_markov_model = _load_cached()
    trie = Trie(code_point, first_child, tuple(sizes.tolist()))
    is_split, frequencies_sum = np.zeros(0, np.bool_), get_total_frequency()
    if diff:
        changed, split, frequencies_sum = DictionaryDiff.from_bytes(diff)
        changed, split = (
            {word: changed[word] for word in _filter_in_range(changed)},
            _filter_in_range(split),
        )
        added, nodes = _build_trie([*changed, *split])
        trie, (base_nodes, added_nodes) = union(
            [trie, added], [code_point[trie.level(1)]] * 2, CODE_POINTS
        )
        old, log_frequency = log_frequency, np.full(len(trie), -np.inf)
        log_frequency[base_nodes] = old
        log_frequency[added_nodes[nodes[: len(changed)]]] = _compute_logs(changed.values())
        is_split = np.zeros(len(trie) if split else 0, np.bool_)
        is_split[added_nodes[nodes[len(changed) :]]] = True
    dictionary = trie.word, trie.first_child, log_frequency, math.log(frequencies_sum), is_split
    return JiebaData(*dictionary, *hidden_markov_model)


def get_total_frequency() -> int:
    return int(_load_cached().total)


def _find_package() -> Path:
    # Found, not imported: importing jieba is slow and prints warnings.
    spec = importlib.util.find_spec("jieba")
    if spec is None or spec.origin is None:
        raise MissingDependencyError("the jieba tokenizer needs its dictionary: pip install jieba")
    return Path(spec.origin).parent


@functools.cache
def _load_cached() -> _CachedData:
    size = (_find_package() / "dict.txt").stat().st_size
    cache = platformdirs.user_cache_path("markov") / f"jieba-{size}-v3.npz"
    with contextlib.suppress(Exception), cache.open("rb") as file:  # damage can raise anything
        return _CachedData(**np.load(file))
    data = _CachedData(*_read_dictionary(), *_read_hidden_markov_model(_find_package()))
    with contextlib.suppress(OSError, ValueError):  # a read-only home only costs time
        cache.parent.mkdir(parents=True, exist_ok=True)
        # In memory first: a zip file that meets a full disk prints a traceback later.
        np.savez(packed := io.BytesIO(), **data._asdict())
        with atomic_write.open_atomic(cache) as file:
            file.write(packed.getbuffer())
    return data


def _read_dictionary() -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    fields = (_find_package() / "dict.txt").read_text(encoding="utf-8").split()  # three a line
    counts = list(map(int, fields[1::3]))
    frequency = dict(zip(fields[::3], counts, strict=True))
    frequencies_sum = sum(counts)  # a repeated word counts twice
    words = _filter_in_range(frequency)
    trie, nodes = _build_trie(words)
    log_frequency = np.full(len(trie), -np.inf)
    log_frequency[nodes] = _compute_logs(map(frequency.__getitem__, words))
    return (
        trie.word,
        trie.first_child,
        np.array(trie.sizes),
        log_frequency,
        np.array(frequencies_sum),
    )


def _filter_in_range(words: Iterable[str]) -> list[str]:
    return list(filterfalse(re.compile(f"[^\0-{chr(JIEBA_HAN_LAST)}]").search, words))


def _compute_logs(counts: Iterable[int]) -> np.ndarray:
    """Take logs with `math.log`, as jieba does: NumPy's rounding could break ties differently."""
    distinct, indexes = np.unique(list(counts), return_inverse=True)
    return np.array([math.log(x) if x else -math.inf for x in distinct.tolist()])[indexes]


def _build_trie(words: Collection[str]) -> tuple[Trie, np.ndarray]:
    """Return the words' characters as a trie, and each word's node."""
    code_points = np.frombuffer("".join(words).encode("utf-32-le"), np.int32)
    lengths = np.fromiter(map(len, words), np.int64)
    offsets = lengths.cumsum() - lengths
    # In NumPy, not with a `TrieBuilder`: compiling that would double a first run's time.
    last_words, children = [np.arange(CODE_POINTS)], []
    indexes = code_points[offsets].astype(np.int64)
    for column in range(1, lengths.max(initial=1) + 1):  # one more, so that each word is a context
        longer = np.flatnonzero(lengths > column)
        keys = indexes[longer] * CODE_POINTS + code_points[offsets[longer] + column]
        distinct, indexes[longer] = np.unique(keys, return_inverse=True)
        children.append(np.bincount(distinct // CODE_POINTS, minlength=len(last_words[-1])))
        last_words.append(distinct % CODE_POINTS)
    trie = Trie.from_levels(last_words, children)
    starts = np.array([trie.level(order).start for order in range(trie.order)])
    return trie, starts[lengths] + indexes


def _read_hidden_markov_model(package: Path) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    # jieba ships each table as a module too, which takes ten times as long to read.
    start, transition, emitted = (
        pickle.loads((package / "finalseg" / f"prob_{name}.p").read_bytes())
        for name in ("start", "trans", "emit")
    )
    emission = np.full((CODE_POINTS, len(STATES)), _IMPOSSIBLE)
    for column, state in enumerate(STATES):
        for character, log_prob in emitted[state].items():
            if ord(character) < CODE_POINTS:
                emission[ord(character), column] = log_prob
    return (
        np.array([start[state] for state in STATES]),
        np.array([[transition[a].get(b, _IMPOSSIBLE) for b in STATES] for a in STATES]),
        emission,
    )
