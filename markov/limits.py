"""The maximum input sizes. docs/markov.md states them for users."""

from markov.errors import LimitError

ORDER = 8
KENLM_ORDER = 32  # of a KenLM binary file that is only scored
LINE_CHARACTERS = 10_000_000
WORDS = 100_000_000
VOCABULARY_BYTES = 2_000_000_000
NGRAMS = 2_000_000_000  # nodes are numbered with 32 bits
OCCURRENCES = 4_000_000_000  # of any one word or n-gram; counts have 32 bits
GENERATED_WORDS = 100_000  # in one sentence
SENTENCES = 10_000_000  # sampled, or kept by a beam, in one call


def check_vocabulary_size(count: int, byte_count: int) -> None:
    if count > WORDS or byte_count > VOCABULARY_BYTES:
        raise LimitError(
            f"more than {WORDS:,} different words, or {VOCABULARY_BYTES:,} bytes of them: "
            "check that the tokenizer suits the text"
        )


def check_ngram_count(count: int) -> None:
    if count > NGRAMS:
        raise LimitError(f"more than {NGRAMS:,} different n-grams: use a lower order or less text")


def make_line_length_error(location: str) -> LimitError:
    return LimitError(
        f"{location} is longer than {LINE_CHARACTERS:,} characters: put one sentence on each line"
    )
