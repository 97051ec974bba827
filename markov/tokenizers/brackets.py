"""Brackets and quotation marks, in pairs."""

import re

from markov.tokenizers.unicode_ranges import EAST_ASIAN, format_ranges

_PAIRS = "() [] {} （） ［］ ｛｝ 【】 〔〕 〖〗 《》 〈〉 「」 『』 “” ‘’ «» ‹› „“ ‚‘ \"\" '' ＂＂"
CLOSER_OF = {pair[0]: pair[1] for pair in _PAIRS.split()}
_MARKS = re.escape(_PAIRS.replace(" ", ""))
# Between two letters a quote is an apostrophe, unless those are East Asian.
_LETTER = rf"[^\W_{format_ranges(EAST_ASIAN)}]"
_MARK = re.compile(f"[{_MARKS}](?!(?<={_LETTER}['’]){_LETTER})")  # not the apostrophe of don't
_EMPHASIS = re.compile(r"_(?:(?<!\w_)_*+(?=\S)|(?<=[^\s_]_)_*+(?!\w))")  # not that of snake_case


def are_balanced(text: str) -> bool:
    """Return whether brackets and quotes nest, and underscores for _italics_ come in pairs."""
    if "_" in text and len(_EMPHASIS.findall(text)) % 2:
        return False
    expected_closers: list[str] = []
    for match in _MARK.finditer(text):
        mark = match[0]
        if expected_closers and mark == expected_closers[-1]:
            expected_closers.pop()
        elif mark in "'’" and text.endswith("s", 0, match.start()):
            continue  # the boys' dog
        elif mark in CLOSER_OF:
            expected_closers.append(CLOSER_OF[mark])
        else:
            return False
    return not expected_closers
