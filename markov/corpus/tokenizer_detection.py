"""Infer the tokenizer of a corpus for which none is named."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from markov.tokenizers import characters, registry
from markov.tokenizers.builtin import INFERRED_WHITESPACE, JIEBA, WORDS
from markov.tokenizers.protocol import Tokenizer

_MAX_SAMPLE_LENGTH = 16_000_000  # characters
# In Chinese characters. Words average 1.6, and clauses or verses between spaces 3 or more.
_MAX_MEAN_WORD_LENGTH, _MAX_WORD_LENGTH = 2.5, 8


@dataclass
class _SegmentationStats:
    """Statistics of the tokens that `space` would give."""

    token_count: int = 0
    chinese_token_count: int = 0
    chinese_pair_count: int = 0  # adjacent tokens of one line that both have Chinese
    overlong_length: int = 0  # the Chinese characters in tokens over _MAX_WORD_LENGTH

    def update(self, code_points: np.ndarray, kinds: np.ndarray) -> None:
        """Add the tokens of a text that ends with a newline."""
        ends = np.flatnonzero(code_points <= ord(" "))
        lengths = np.diff(np.cumsum(kinds == characters.CHINESE, dtype=np.int32)[ends], prepend=0)
        is_token = np.diff(ends, prepend=-1) > 1
        line_indexes = np.cumsum(is_newline := code_points[ends] == ord("\n")) - is_newline
        lengths, line_indexes = lengths[is_token], line_indexes[is_token]
        is_pair = (lengths[:-1] > 0) & (lengths[1:] > 0) & (np.diff(line_indexes) == 0)
        self.token_count += len(lengths)
        self.chinese_token_count += int(np.count_nonzero(lengths))
        self.chinese_pair_count += int(np.count_nonzero(is_pair))
        self.overlong_length += int(lengths[lengths > _MAX_WORD_LENGTH].sum())

    def is_segmented(self, chinese_length: int) -> bool:
        return (
            chinese_length <= _MAX_MEAN_WORD_LENGTH * self.chinese_token_count
            and self.chinese_pair_count >= self.token_count / 4
            and self.overlong_length <= chinese_length / 20
        )


def infer_tokenizer(texts: Iterable[str]) -> Tokenizer:
    """Return jieba for raw Chinese, `space` for segmented Chinese, and `words` for other text.

    Reading stops at the first of `texts` that shows the corpus to be raw Chinese.
    """
    histogram, stats = np.zeros(len(characters.KINDS), np.int64), _SegmentationStats()
    is_chinese = False
    for text in texts:
        if text.isascii():
            histogram[characters.ENGLISH] += len(text)
            stats.token_count += len(text) // 6  # an estimate, as counting would slow English
        else:
            code_points = characters.to_code_points(text + "\n")
            kinds = characters.get_kinds(code_points)
            counts = np.bincount(kinds, minlength=len(histogram))
            histogram += counts
            if counts[characters.CHINESE]:
                stats.update(code_points, kinds)
            else:
                stats.token_count += int(counts[characters.SPACE])
        # A stray name doesn't count, as jieba would split every word with a letter such as é or я.
        chinese_length, length = int(histogram[characters.CHINESE]), int(histogram.sum())
        is_chinese |= chinese_length > max(length / 1000, int(histogram[characters.LETTER]))
        if is_chinese and not stats.is_segmented(chinese_length):
            return registry.add_user_words(JIEBA)
        if length > _MAX_SAMPLE_LENGTH:
            break
    tokenizer = INFERRED_WHITESPACE if is_chinese else WORDS
    logging.getLogger("markov").warning(
        "the text is %s, so the tokenizer is %s; to change that, use --tokenizer "
        "(tokenizer= in Python)",
        "already segmented" if is_chinese else "not Chinese",
        tokenizer.name,
    )
    return tokenizer
