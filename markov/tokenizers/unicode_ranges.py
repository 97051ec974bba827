"""The code point ranges of Chinese and the scripts around it. Both bounds are inclusive."""

type Ranges = tuple[tuple[int, int], ...]

HAN: Ranges = ((0x3400, 0x9FFF), (0xF900, 0xFAFF), (0x20000, 0x3FFFF))
KANA: Ranges = ((0x3040, 0x312F),)  # and Bopomofo
HANGUL: Ranges = ((0x3130, 0x318F), (0xAC00, 0xD7FF))
# Radicals, punctuation and full-width forms.
WIDE_SYMBOLS: Ranges = ((0x2E80, 0x303F), (0x3190, 0x33FF), (0xFE30, 0xFE4F), (0xFF00, 0xFFEF))

UNSPACED = HAN + KANA + WIDE_SYMBOLS  # written without spaces between words
EAST_ASIAN = UNSPACED + HANGUL

# jieba's own definition of Chinese, which the segmenter needs to reproduce its tokens.
JIEBA_HAN_FIRST, JIEBA_HAN_LAST = 0x4E00, 0x9FD5
JIEBA_HAN: Ranges = ((JIEBA_HAN_FIRST, JIEBA_HAN_LAST),)


def contains_character(ranges: Ranges, character: str) -> bool:
    code_point = ord(character)
    return any(first <= code_point <= last for first, last in ranges)


def format_ranges(ranges: Ranges) -> str:
    """Format `ranges` for use between the brackets of a regular expression's character class."""
    return "".join(f"{chr(first)}-{chr(last)}" for first, last in ranges)
