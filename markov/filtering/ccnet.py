"""Normalise and score documents as CCNet does (Wenzek and others, 2020).

Its published models know only text that `normalize_document` has processed. The rules are those
of `text_normalizer.py` and `perplexity.py` in facebookresearch/cc_net.
"""

import unicodedata
from collections.abc import Sequence

import numpy as np

from markov.ngram.text_scorer import TextScorer
from markov.spans import has_other_whitespace
from markov.table.backoff import LN_10
from markov.tokenizers.sentencepiece import SentencePieceTokenizer
from markov.vocabulary import END, START, START_ID

_CHARACTERS_BY_REPLACEMENT = {
    '"': "„“”«»「」《》",
    "'": "´’",
    ",": "，、",
    ".": "。",
    ". ": "．",
    "...": "…",
    "-": "–━►",
    " - ": "—",
    ":": "∶：",
    **dict(zip(";?!()[]<>~%", "；？！（）【】〈〉～％", strict=True)),
}


class _TranslationTable(dict[int, str | None]):
    """For `str.translate`: drops accents and control characters, and turns digits into 0.

    It drops with None, as "" would disable the fast path for ASCII text.
    """

    def __missing__(self, code_point: int) -> str | None:
        category = unicodedata.category(character := chr(code_point))
        self[code_point] = {"Mn": None, "Cc": None, "Nd": "0"}.get(category, character)
        return self[code_point]


_TRANSLATIONS = _TranslationTable(
    (ord(character), replacement)
    for replacement, characters in _CHARACTERS_BY_REPLACEMENT.items()
    for character in characters
)


def normalize_document(text: str) -> str:
    """Return one line in lower case: line breaks are control characters, and leave no space."""
    return unicodedata.normalize("NFD", text.strip().lower()).translate(_TRANSLATIONS)


def compute_perplexities(
    scorer: TextScorer, tokenizer: SentencePieceTokenizer, documents: Sequence[str]
) -> np.ndarray:
    """Return each document's perplexity, unrounded; NaN for one without pieces."""
    lines = tokenizer.encode_lines(list(map(normalize_document, documents)))
    text = "\n".join(lines).encode()
    scores = scorer.batch.score(text)
    # KenLM sums in single precision, which moves a long document's perplexity by over 1e-5.
    log_probs = (scores.log_probs / LN_10).astype(np.float32)
    parts = np.split(log_probs, np.flatnonzero(scores.ids == START_ID)[1:])
    totals = np.array([part.cumsum()[-1] for part in parts], float)
    piece_counts = np.array(list(map(len, parts))) - 2
    splits_differently = has_other_whitespace(text + b"  ")
    for index, line in enumerate(lines):
        if splits_differently or "s>" in line:
            piece_counts[index] = len(pieces := line.split())
            if START in pieces or END in pieces:  # which `batch` would drop
                totals[index] = scorer.incremental.score_words(line.encode(), True, True)[0] / LN_10
    lengths = np.where(piece_counts, piece_counts + 1, np.nan)
    return 10.0 ** np.minimum(-totals / lengths, 308)
