"""Find the user's changes to jieba's dictionary: those made in this process, and those in a file.

jieba itself chooses a frequency for a word that has none, as that depends on every word before it.
"""

import functools
import logging
import re
import sys
import warnings
from pathlib import Path
from typing import Any
from unicodedata import normalize

from markov.errors import FormatError
from markov.files import decoding
from markov.tokenizers.jieba import data
from markov.tokenizers.jieba.dictionary_diff import MAX_WORD_LENGTH, DictionaryDiff
from markov.tokenizers.unicode_ranges import JIEBA_HAN, format_ranges

# jieba takes single spaces only, and silently reads "word<tab>3" as a word that never occurs.
_ENTRY = re.compile(r"(.+?)(?: (\d+)(?: [A-Za-z]+)?| [a-z]+)?")
_SPLIT_RULE = "jieba always splits at spaces, at most punctuation and at letters such as é"
_FORMAT = "each line is a word, and perhaps a whole number and a tag, with spaces between them"
_VALID_TOKEN = re.compile(f"[{format_ranges(JIEBA_HAN)}a-zA-Z0-9+#&._%-]+|.")
_log = logging.getLogger("markov")


def compute_diff(path: Path | None) -> bytes | None:
    """Serialise the changes from this process's `add_word` calls and then `path`; None if none."""
    entries = _read_entries(path) if path else ()
    process = _get_process_version()
    return _compute_diff(process, entries) if process or entries else None


def _get_process_version() -> tuple[object, ...] | None:
    """Return a cache key for the state of `jieba.cut`'s dictionary; None while it is unmodified."""
    jieba: Any = sys.modules.get("jieba")
    segmenter = getattr(jieba, "dt", None)
    if segmenter is None:
        return None
    split = jieba.finalseg.Force_Split_Words
    if (
        segmenter.dictionary is None
        and not split
        and segmenter.total in (0, data.get_total_frequency())
    ):
        return None
    segmenter.check_initialized()
    deleted = frozenset((word, segmenter.FREQ.get(word)) for word in split)
    return segmenter.dictionary, segmenter.total, next(reversed(segmenter.FREQ)), deleted


@functools.cache
def _load_jieba() -> tuple[Any, dict[str, int], int]:
    with warnings.catch_warnings(action="ignore"):  # deprecation warnings
        import jieba

    return jieba, *jieba.Tokenizer.gen_pfdict(jieba.Tokenizer().get_dict_file())


@functools.lru_cache(4)
def _compute_diff(process: object, entries: tuple[tuple[str, int | None], ...]) -> bytes:
    jieba, defaults, total = _load_jieba()
    segmenter, split = jieba.Tokenizer(), set(jieba.finalseg.Force_Split_Words)
    segmenter.FREQ = frequencies = dict(jieba.dt.FREQ if process else defaults)
    segmenter.total, segmenter.initialized = jieba.dt.total if process else total, True
    for word, frequency in entries:
        if frequency == 0:  # `add_word` would split it for every user of jieba in this process
            frequencies[word] = 0
            split.add(word)
        else:
            segmenter.add_word(word, frequency)
    changed = {word: n for word, n in frequencies.items() if n != defaults.get(word, 0)}
    changed |= {word: 0 for word, n in defaults.items() if n and word not in frequencies}
    changed = {word: n for word, n in changed.items() if _VALID_TOKEN.fullmatch(word)}
    return DictionaryDiff(changed, sorted(filter(None, split)), segmenter.total).to_bytes()


def _read_entries(path: Path) -> tuple[tuple[str, int | None], ...]:
    """Return each line's word and frequency. Its part of speech makes no difference to tokens."""
    name, entries = decoding.get_display_name(path), {}
    chunks = decoding.read_text(path, "utf-8-sig", hint="save a user dictionary as UTF-8")
    for block in decoding.iter_whole_lines(chunks, name):
        for number, line in enumerate(block.text.split("\n"), block.line_number):
            if len(line) > MAX_WORD_LENGTH:
                raise FormatError(f"{name}, line {number} is too long for a word: {_FORMAT}")
            if entry := _ENTRY.fullmatch(" ".join(normalize("NFC", line.lstrip("\ufeff")).split())):
                entries[number] = entry[1], int(entry[2]) if entry[2] else None
    if not entries:
        _log.warning(f"{name} has no words, so it changes nothing")
    # Real dictionaries have a few such words, and jieba takes them. Many mean another format.
    unusable = [n for n, (word, _) in entries.items() if not _VALID_TOKEN.fullmatch(word)]
    if unusable:
        number, (word, _) = unusable[0], entries[unusable[0]]
        if 2 * len(unusable) > len(entries):
            raise FormatError(
                f"{name}, line {number}: {word[:40]!r} can be no token, as {_SPLIT_RULE}; {_FORMAT}"
            )
        _log.warning(
            f"{name}: {len(unusable):,} of the words, such as {word[:40]!r} in line {number}, can "
            f"be no token, as {_SPLIT_RULE}"
        )
    return tuple(entries.values())
