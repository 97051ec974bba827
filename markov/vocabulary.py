"""Map words to integer ids and back."""

from collections.abc import Iterable, Iterator
from itertools import chain

from markov import validation

UNKNOWN, START, END = MARKERS = ("<unk>", "<s>", "</s>")
# Every n-gram model numbers the markers first.
UNKNOWN_ID, START_ID, END_ID = range(3)


class Vocabulary:
    """The distinct words of some sentences, numbered in order of first appearance.

    >>> vocabulary = Vocabulary([["我", "爱", "猫"], ["猫", "爱", "鱼"]])
    >>> vocabulary.encode(["猫", "爱", "我"])
    [2, 1, 0]
    >>> vocabulary.decode([3])
    ['鱼']

    Any string is a word, the empty one too.
    """

    def __init__(self, sentences: Iterable[Iterable[str]]) -> None:
        validation.reject_mapping("sentences", sentences)
        self.idx2word = tuple(
            dict.fromkeys(chain.from_iterable(map(_validate_sentence, sentences)))
        )
        self.word2idx = {word: idx for idx, word in enumerate(self.idx2word)}

    def encode(self, words: Iterable[str]) -> list[int]:
        return [self[word] for word in _validate_sentence(words)]

    def decode(self, ids: Iterable[int]) -> list[str]:
        words = []
        for idx in ids:
            if not 0 <= idx < len(self):
                raise ValueError(f"no word has id {idx}: the ids are 0 to {len(self) - 1}")
            words.append(self.idx2word[idx])
        return words

    def __getitem__(self, word: str) -> int:
        try:
            return self.word2idx[word]
        except KeyError:
            raise KeyError(f"{word!r} is not in the vocabulary") from None

    def __contains__(self, word: object) -> bool:
        return word in self.word2idx

    def __iter__(self) -> Iterator[str]:
        return iter(self.idx2word)

    def __len__(self) -> int:
        return len(self.idx2word)

    def __repr__(self) -> str:
        return f"<Vocabulary of {len(self):,} words>"


def _validate_sentence(sentence: Iterable[str]) -> Iterable[str]:
    if isinstance(sentence, str):
        raise TypeError(f"expected a list of words, not the string {sentence[:30]!r}: split it")
    if type(sentence) is not list:
        validation.reject_mapping("a list of words", sentence)
    return sentence
