"""The interface of KenLM's Python module, over KenLM's binary files, ARPA and our own models.

As there, logs are to base 10, and text is already split into words. docs/decoding.md has more.
"""

import os
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from functools import total_ordering
from pathlib import Path
from typing import Any, NamedTuple
from unicodedata import is_normalized

from markov.ngram import NgramModel
from markov.scoring.protocols import INVALID_STATE, NO_CONTEXT, make_state_error
from markov.table.backoff import LN_10
from markov.tokenizers.normalization import compose

__all__ = [
    "ARPALoadComplain",
    "Config",
    "FullScoreReturn",
    "LanguageModel",
    "LoadMethod",
    "Model",
    "State",
    "install",
]


def install() -> None:
    """Make `import kenlm` give this module, here and in the processes that are started later.

    Call it before importing what uses KenLM.
    """
    directory = str(Path(__file__).with_name("kenlm-shim"))
    if directory not in sys.path:
        sys.path.insert(0, directory)
    inherited = [path for path in os.environ.get("PYTHONPATH", "").split(os.pathsep) if path]
    os.environ["PYTHONPATH"] = os.pathsep.join(dict.fromkeys([directory, *inherited]))
    sys.modules["kenlm"] = sys.modules[__name__]


class LoadMethod:
    LAZY, POPULATE_OR_LAZY, POPULATE_OR_READ, READ, PARALLEL_READ = range(5)


class ARPALoadComplain:
    ALL, EXPENSIVE, NONE = range(3)


@dataclass(slots=True)
class Config:
    """Accepted and unused: loading prints nothing, and maps any file that can be mapped."""

    load_method: int = LoadMethod.POPULATE_OR_READ
    show_progress: bool = True
    arpa_complain: int = ARPALoadComplain.ALL


class FullScoreReturn(NamedTuple):
    log_prob: float
    ngram_length: int
    oov: bool


@total_ordering
class State:
    """The context of a decoder. Equal states score all continuations alike."""

    _context = NO_CONTEXT  # with no `__init__`, making one costs a third less

    def __eq__(self, other: object) -> bool:
        return self._context == other._context if isinstance(other, State) else NotImplemented

    def __lt__(self, other: State) -> bool:
        return self._context < other._context if isinstance(other, State) else NotImplemented

    def __hash__(self) -> int:
        return self._context

    def __copy__(self) -> State:
        state = State()
        state._context = self._context
        return state


class Model:
    """A KenLM binary, ARPA or native file; or an `NgramModel`, whose `path` is then empty."""

    def __init__(
        self, path: str | bytes | os.PathLike[str] | NgramModel, config: Config | None = None
    ) -> None:
        if isinstance(path, NgramModel):
            self.path, self._model = b"", path
        else:
            file = os.path.abspath(Path(os.fsdecode(path)).expanduser())  # noqa: PTH100 (links stay)
            self.path = os.fsencode(file)
            try:
                self._model = NgramModel.load(file, tokenizer="space")
            except ValueError as error:  # KenLM's callers expect an OSError
                raise OSError(f"Cannot read model: {error}") from None
        self._scorer = self._model.scorer.incremental
        self._step = self._scorer.step_word

    @property
    def order(self) -> int:
        return self._model.order

    def score(self, sentence: str | bytes, bos: bool = True, eos: bool = True) -> float:
        """Return the log probability of some words; by default with a sentence's start and end."""
        total, unknown = self._scorer.score_words(_to_utf8(sentence), bool(bos), bool(eos))
        if unknown and _is_decomposed(sentence):
            return sum(log_prob for log_prob, _, _ in self.full_scores(sentence, bos, eos))
        return total / LN_10

    def perplexity(self, sentence: str | bytes) -> float:
        return 10.0 ** (-self.score(sentence) / (len(_to_utf8(sentence).split()) + 1))

    def full_scores(
        self, sentence: str | bytes, bos: bool = True, eos: bool = True
    ) -> Iterator[tuple[float, int, bool]]:
        """For each word, then the end: its log probability, the length of the n-gram that
        matched, and whether it is unknown."""
        state = self._scorer.sentence_start if bos else NO_CONTEXT
        for word in _to_utf8(sentence).split():
            log_prob, state, matched = self._step_normalized(state, word)
            yield log_prob / LN_10, abs(matched), matched < 0
        if eos:
            log_prob, _, matched = self._step(state, b"</s>")
            yield log_prob / LN_10, abs(matched), False

    def BeginSentenceWrite(self, state: State) -> None:
        state._context = self._scorer.sentence_start

    def NullContextWrite(self, state: State) -> None:
        state._context = NO_CONTEXT

    def BaseScore(self, in_state: State, word: str, out_state: State) -> float:
        """Return the word's log probability after `in_state`, and update `out_state`."""
        log_prob, state, matched = self._step(in_state._context, str.encode(word))
        if matched <= 0 and (state == INVALID_STATE or not is_normalized("NFC", word)):
            return self.BaseFullScore(in_state, word, out_state).log_prob
        out_state._context = state
        return log_prob / LN_10

    def BaseFullScore(self, in_state: State, word: str, out_state: State) -> FullScoreReturn:
        log_prob, state, matched = self._step_normalized(in_state._context, str.encode(word))
        if state == INVALID_STATE:
            raise make_state_error()
        out_state._context = state
        return FullScoreReturn(log_prob / LN_10, abs(matched), matched < 0)

    def __contains__(self, word: str | bytes) -> bool:
        return self._step_normalized(NO_CONTEXT, _to_utf8(word))[2] > 0

    def __repr__(self) -> str:
        return f"<Model from {Path(os.fsdecode(self.path)).name or self._model}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return Model, (self.path or self._model,)

    def _step_normalized(self, state: int, word: bytes) -> tuple[float, int, int]:
        """Score a word, retrying in NFC if it is unknown as written."""
        result = self._step(state, word)
        if result[2] < 0 and _is_decomposed(word):
            return self._step(state, compose(word.decode(errors="replace")).encode())
        return result


class LanguageModel(Model):
    """KenLM's older name."""


def _to_utf8(text: str | bytes) -> bytes:
    return text if isinstance(text, bytes) else str.encode(text)


def _is_decomposed(text: str | bytes) -> bool:
    decoded = text.decode(errors="replace") if isinstance(text, bytes) else text
    return not is_normalized("NFC", decoded)
