"""The user's generation constraints, and their translation into `SearchConstraints`."""

from collections.abc import Iterable
from typing import TypedDict

from markov import limits, search, validation
from markov.corpus import reader
from markov.corpus.reader import Sentences
from markov.lexicon import Lexicon
from markov.table.metadata import ModelMetadata
from markov.tokenizers.builtin import WHITESPACE
from markov.tokenizers.normalization import normalize_line, normalize_whitespace
from markov.tokenizers.protocol import Tokenizer
from markov.vocabulary import END, END_ID, START, START_ID, UNKNOWN_ID
from markov.word_table import MISSING

_DEFAULT_LENGTH_RANGE = 50  # words, from min_length to the default max_length


class Constraints(TypedDict, total=False):
    """Lengths count the new words only, so a prefix of any length is kept."""

    min_length: int | None  # by default 0, or 1 where there is no prefix
    max_length: int | None  # by default min_length + 50
    stop_words: Iterable[str]  # a sentence ends with the first of these
    exclude: Iterable[str]  # words or phrases that are never generated
    no_repeat_ngram: int | None  # no run of this many tokens occurs twice
    not_in: Sentences | None  # leave out the sentences of this corpus


def build_search_constraints(
    constraints: Constraints, prefix_length: int, lexicon: Lexicon, metadata: ModelMetadata
) -> search.SearchConstraints:
    for name in constraints.keys() - Constraints.__annotations__.keys():
        raise TypeError(
            f"no option is called {name!r}; see {', '.join(Constraints.__annotations__)}"
        )
    min_length, max_length = constraints.get("min_length"), constraints.get("max_length")
    if min_length is None:
        min_length = int(not prefix_length)
    min_length = validation.validate_integer("min_length", min_length, 0, limits.GENERATED_WORDS)
    if max_length is None:
        max_length = min_length + _DEFAULT_LENGTH_RANGE
    else:
        max_length = validation.validate_integer(
            "max_length", max_length, min_length, limits.GENERATED_WORDS
        )
    no_repeat = constraints.get("no_repeat_ngram")
    no_repeat = (
        0 if no_repeat is None else validation.validate_integer("no_repeat_ngram", no_repeat, 1)
    )
    stops = _encode_phrases("stop_words", constraints.get("stop_words"), lexicon, metadata)
    excluded = _encode_phrases("exclude", constraints.get("exclude"), lexicon, metadata)
    return search.SearchConstraints(
        max_steps=max_length,
        stops=search.Phrases.from_sequences({(END_ID,), *stops}),
        banned=search.Phrases.from_sequences({(UNKNOWN_ID,), (START_ID,), *excluded}),
        min_steps=min_length,
        end=END_ID,
        no_repeat=no_repeat if no_repeat <= prefix_length + max_length else 0,
    )


def _encode_phrases(
    name: str, words: Iterable[str] | None, lexicon: Lexicon, metadata: ModelMetadata
) -> set[tuple[int, ...]]:
    """Return the id sequences for each phrase: its own id if it is a token, else its parts'.

    Phrases with an unknown token are left out, as the model cannot generate them.
    """
    if words is None:
        return set()
    found, tokenizer = set(), metadata.tokenizer or WHITESPACE
    for word in validation.validate_words(name, words):
        if lexicon.find_word(word.encode()) == MISSING:
            word = normalize_line(word)
            word = word if metadata.verbatim else normalize_whitespace(word)
        token_ids = _find_known_ids([word], lexicon)
        tokenizations = {_find_known_ids(x, lexicon) for x in tokenizer.list_tokenizations(word)}
        if len(token_ids) == 1:
            # Its parts stay allowed, unless the tokenizer spells a word with extra symbols.
            found |= {token_ids, *(tokenizations if tokenizer.marks_spaces else ())}
            continue
        found |= {token_ids, *tokenizations}
        if tokenizer.detokenize(" ".join(word), metadata.spacing) == word:
            found.add(_find_known_ids(word, lexicon))  # characters that are written without spaces
    return found - {()}


def _find_known_ids(tokens: Iterable[str], lexicon: Lexicon) -> tuple[int, ...]:
    """Return the tokens' ids, or none if any is missing."""
    ids = tuple(lexicon.find_words(" ".join(tokens).encode()).tolist())
    return () if MISSING in ids else ids


def load_excluded_sentences(constraints: Constraints, tokenizer: Tokenizer) -> set[str]:
    """Read the sentences of `not_in`, normalised by `normalize_text`."""
    found: set[str] = set()
    if (sentences := constraints.get("not_in")) is None:
        return found
    for block in reader.iter_blocks(sentences, WHITESPACE):
        text = block._replace(tokenizer=WHITESPACE).segment().decode()
        text = text.replace(START, "").replace(END, "")
        found.update(normalize_text(line, tokenizer) for line in text.split("\n"))
    return found


def normalize_text(text: str, tokenizer: Tokenizer) -> str:
    """Normalise a sentence so that copies compare equal, whatever their spacing."""
    return "".join(tokenizer.canonicalize(normalize_line(text)).split())
