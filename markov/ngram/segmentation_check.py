"""Detect raw Chinese given to a model that has no tokenizer, and so splits at whitespace."""

import re

from markov.corpus.reader import Block
from markov.errors import TokenizerError
from markov.lexicon import WordIndex
from markov.tokenizers.builtin import CHARACTERS, JIEBA
from markov.tokenizers.normalization import split_tokens
from markov.tokenizers.unicode_ranges import HAN, format_ranges
from markov.word_table import MISSING

_HAN = re.compile(f"[{format_ranges(HAN)}]")


def may_be_unsegmented(line: str) -> bool:
    """Return whether a non-ASCII line's tokens average three characters or more."""
    return not line.isascii() and len(line) >= 4 * line.count(" ") + 3


def reject_unsegmented(block: Block, lexicon: WordIndex) -> None:
    """Raise `TokenizerError` if a line's Chinese is unknown tokens of three or more words each."""
    sentences = block.sentences.split("\n") if isinstance(block.sentences, str) else block.sentences
    lines = [line for line in sentences if isinstance(line, str) and line]
    # Where there are spaces, a long token may be a name, so jieba is asked; else characters count.
    spaced = any(" " in line.strip() for line in lines)
    for line in filter(may_be_unsegmented, lines):
        if runs := list(filter(_HAN.search, split_tokens(line))):
            ids = lexicon.find_words(" ".join(runs).encode())
            unknown = [run for run, i in zip(runs, ids, strict=True) if i == MISSING]
            words = (JIEBA if spaced and unknown else CHARACTERS).tokenize(" ".join(unknown))
            if len(list(filter(_HAN.search, words))) >= 3 * len(runs):
                raise TokenizerError(
                    f"{unknown[0][:20]!r} looks like unsegmented Chinese, and the model names no "
                    "tokenizer: use --tokenizer jieba, char or space (tokenizer= in Python)"
                )
