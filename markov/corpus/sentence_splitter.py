"""Split running prose, in Chinese or English, into sentences.

`iter_sentences` joins hard-wrapped lines into paragraphs, and `split_paragraph` splits those. A
short quotation or parenthesis is never split, so that quotes and brackets stay balanced.
"""

import re
from collections.abc import Iterable, Iterator

from markov import limits
from markov.files.decoding import TextChunk
from markov.tokenizers.brackets import CLOSER_OF
from markov.tokenizers.normalization import BYTE_ORDER_MARK
from markov.tokenizers.unicode_ranges import UNSPACED, format_ranges

_MAX_QUOTE_LENGTH = 200  # characters in quotes or brackets
_MIN_WRAPPED_FRACTION = 0.7  # of adjacent lines' length, which varies in proportional type
_SPLIT_CHUNK_LENGTH = 1 << 16  # characters of an endless paragraph

_HAN = f"[{format_ranges(UNSPACED)}]"  # with its punctuation
_IS_HAN, _SEGMENTED = re.compile(_HAN), re.compile(f"{_HAN} {_HAN}+ {_HAN}")
_FIRST_WORD = re.compile(f"{_HAN}|\\S+")

_STOPS, _WIDE_STOPS = ".!?…", "。！？｡"
_CLOSERS = "".join(CLOSER_OF.values())
_SPANS = [
    f"{re.escape(opener)}[^{re.escape(opener + closer)}]{{0,{_MAX_QUOTE_LENGTH}}}+"
    f"{re.escape(closer)}"
    for opener, closer in CLOSER_OF.items()
    if opener not in "\"'‘"
] + [  # These marks also close, or are apostrophes.
    f'"(?<![A-Za-z,{_STOPS}{_WIDE_STOPS}]")(?=\\S)[^"]{{0,{_MAX_QUOTE_LENGTH}}}+"',
    f"['‘](?<![A-Za-z,{_STOPS}].)(?=\\S)(?:[^'’]|['’](?<=[A-Za-z].)(?=[a-z])){{0,{_MAX_QUOTE_LENGTH}}}+['’]",
]
_ENDING = f"[{_STOPS}{_WIDE_STOPS}](?: ?[{_STOPS}{_WIDE_STOPS}])*+(?: ?[”’」』）)»]|[\\]】》'])*+"
# A straight quote after a stop closes, unless a quotation in Chinese starts there.
_CANDIDATE = re.compile("|".join([*_SPANS, f'{_ENDING}(?:"(?!\\w))?']))
_NEXT = re.compile(r"(\s*)(\W{0,4})(\w*)")
_LAST_WORD = re.compile(r"[\w.'’]*$")

_TITLE = re.compile(
    r"mrs?|ms|messrs|dr|prof|rev|hon|st|mt|capt|col|gen|lt|sgt|sen|gov|vs|cf|viz|e\.g|i\.e"
)
_ABBREVIATION = re.compile(
    r"([^\W\d]\.)*[^\W\d]|etc|inc|ltd|co|corp|jr|sr|esq|ave|dept|approx|ph\.d|al"
)
_BEFORE_NUMBER = re.compile("nos?|fig|vol|ch|sec|pp|jan|feb|mar|apr|aug|sept?|oct|nov|dec")
_SENTENCE_STARTER = re.compile(
    "A|An|And|As|At|But|For|He|Her|His|How|I|If|In|It|My|Now|She|So|That|The|Then|There|These|They"
    "|This|We|What|When|Who|Why|You"
)
_SPEECH_TAG = re.compile(
    r"[^\W\d]{0,10}[说道问答喊叫嚷想](着|起来)?[。，]"
    r"|(?<=[!?].) ([A-Z][\w.]* ){1,3}(said|asked|cried|replied|shouted|exclaimed|whispered)\b"
)


def iter_sentences(blocks: Iterable[TextChunk], name: str) -> Iterator[list[str]]:
    """Yield one file's sentences in batches, independently of its block boundaries."""
    pieces: list[str] = []  # of the paragraph so far
    length, max_length, previous, line = 0, _SPLIT_CHUNK_LENGTH, "", ""
    for block in blocks:
        found: list[str] = []
        for following in block.text.split("\n"):
            following = following.lstrip(BYTE_ORDER_MARK).rstrip()
            if pieces and _is_wrapped(previous, line, following):
                pieces.append(_get_line_separator(line, following))
            elif pieces:
                found += split_paragraph("".join(pieces))
                pieces, length, max_length, line = [], 0, _SPLIT_CHUNK_LENGTH, ""
            if following:
                pieces.append(following.lstrip().removesuffix("\xad"))
                length += len(following)
            if length > max_length:
                *complete, rest = split_paragraph("".join(pieces))
                if len(rest) > limits.LINE_CHARACTERS:
                    raise limits.make_line_length_error(
                        f"{name}, a sentence near line {block.line_number}"
                    )
                found += complete
                pieces, length, max_length = (
                    [rest],
                    len(rest),
                    max(_SPLIT_CHUNK_LENGTH, 2 * len(rest)),
                )
            previous, line = line, following
        yield found
    yield split_paragraph("".join(pieces))


def _is_wrapped(previous: str, line: str, following: str) -> bool:
    """Return whether `line` was hard-wrapped. A heading or a paragraph's last line is short."""
    text = following.lstrip()
    if not (word := _FIRST_WORD.match(text)):
        return False
    if text[0].islower():
        return True
    if len(following) - len(text) > len(line) - len(line.lstrip()):
        return False  # a new indentation
    is_full = len(line) + word.end() >= _MIN_WRAPPED_FRACTION * max(len(previous), len(following))
    return is_full or line[-1] in ",，、;；"


def _get_line_separator(line: str, following: str) -> str:
    if line[-1] in "-—\xad" and not line[-2:-1].isspace():
        return ""
    is_chinese = _IS_HAN.match(line[-1]) or (line[-1] != "." and _IS_HAN.match(following.lstrip()))
    return "" if is_chinese and not _SEGMENTED.search(f"{line}\n{following}") else " "


def split_records(records: list[str]) -> list[str]:
    """Return the sentences of these records. None runs on into the next record or line."""
    return [
        sentence for line in "\n".join(records).split("\n") for sentence in split_paragraph(line)
    ]


def split_paragraph(paragraph: str) -> list[str]:
    """Return the sentences of a text without line breaks."""
    found, start, has_capitals = [], 0, not paragraph.islower()
    for candidate in _CANDIDATE.finditer(paragraph):
        if _ends_sentence(candidate, start, has_capitals):
            found.append(paragraph[start : candidate.end()].strip())
            start = candidate.end()
    rest = paragraph[start:].strip()
    return [*found, rest] if rest else found


def _ends_sentence(candidate: re.Match[str], start: int, has_capitals: bool) -> bool:
    """Return whether a sentence ends after `candidate`: final punctuation, or a quotation."""
    text, (pos, end) = candidate.string, candidate.span()
    stop = candidate[0].rstrip(_CLOSERS + " ")[-1:]
    if not stop or stop not in _STOPS + _WIDE_STOPS:
        return False
    space, marks, word = _NEXT.match(text, end).groups()  # type: ignore[union-attr]
    if marks.startswith(tuple(",，、;；:：" + _STOPS + _WIDE_STOPS)):
        return False
    in_chinese = stop in _WIDE_STOPS or bool(_IS_HAN.match(word))
    if candidate[0][0] in CLOSER_OF:
        lead = text[max(start, pos - 3) : pos].strip()
        if not lead and _SPEECH_TAG.match(text, end):
            return False
        if candidate[0][0] in "《〈" or (lead and candidate[0][0] in "(（[【"):
            return False
        if in_chinese:  # 他喊着“加油！”跑了 goes on, and 他喊：“加油！” doesn't
            return stop == "。" or not lead or lead[-1] in "：:，,"
    elif in_chinese and stop != ".":
        return stop != "…"
    elif in_chinese and not space:
        return candidate[0] == "." and bool(_IS_HAN.match(text[pos - 1 : pos]))
    if not space or (word[:1].islower() and has_capitals):
        return False
    return candidate[0] != "." or not _is_abbreviation(text[max(start, pos - 12) : pos], word)


def _is_abbreviation(previous: str, following: str) -> bool:
    """Return whether a full stop only belongs to the word before it."""
    word = _LAST_WORD.search(previous)[0].lower()  # type: ignore[index]
    if _TITLE.fullmatch(word) or (word.isdecimal() and word == previous.strip()):
        return True  # or a list's number
    if _BEFORE_NUMBER.fullmatch(word):
        return following[:1].isdecimal()
    return bool(_ABBREVIATION.fullmatch(word)) and not _SENTENCE_STARTER.fullmatch(following)
