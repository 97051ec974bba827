"""Count any mix of sentences, text files and saved counts."""

__lazy_modules__ = ["markov.training.cluster"]  # Dask is optional

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from markov import limits, validation
from markov.corpus import reader
from markov.corpus.reader import Corpus, Sentences
from markov.errors import TokenizerError
from markov.files import atomic_write, decoding
from markov.files.decoding import StrPath
from markov.lexicon import Lexicon
from markov.storage import native
from markov.table.counts import Counts
from markov.tokenizers import registry
from markov.tokenizers.builtin import WHITESPACE
from markov.tokenizers.normalization import normalize_whitespace
from markov.tokenizers.protocol import Tokenizer
from markov.training.cluster import collect_shards, count_shards
from markov.training.counting import count_blocks

if TYPE_CHECKING:
    from distributed import Client


def save_counts(
    sentences: Sentences,
    path: StrPath,
    order: int = 3,
    *,
    tokenizer: StrPath | None = None,
    user_dict: StrPath | None = None,
    client: "Client | None" = None,  # noqa: UP037 (inspect.signature must work without Dask)
) -> tuple[int, ...]:
    """Save raw counts, which `read_corpus` takes beside text. Return the n-grams by order."""
    atomic_write.check_output(path, sentences.paths if isinstance(sentences, Corpus) else ())
    counts = collect_counts(
        sentences, order, registry.resolve_tokenizer(tokenizer, user_dict), client
    )
    native.save_counts(path, counts)
    return counts.trie.sizes


def collect_counts(
    sentences: Sentences,
    order: int,
    tokenizer: Tokenizer | None,
    client: Client | None,
    on_block: Callable[[bytes], None] | None = None,
) -> Counts:
    """Count with `tokenizer`, else that of any saved counts, else one inferred from the text.

    on_block: called with each block of segmented text that this process counts
    """
    order = validation.validate_integer("order", order, 1, limits.ORDER)
    parts: list[Counts] = []
    if isinstance(sentences, Corpus):
        if tokenizer and sentences.tokenizer and not tokenizer.matches(sentences.tokenizer):
            raise TokenizerError(
                f"the corpus is read with the {sentences.tokenizer.name} tokenizer, "
                f"not {tokenizer.name}: give tokenizer= to read_corpus alone"
            )
        if sentences.tokenizer and not tokenizer:
            tokenizer = registry.add_user_words(sentences.tokenizer)
        parts, sentences = _load_saved_counts(sentences, order, tokenizer)
        tokenizer = sentences.tokenizer
    if client is not None:
        parts += collect_shards(count_shards(sentences, order, client))
    elif not isinstance(sentences, Corpus) or sentences.paths:
        tokenizer, blocks = reader.detect_tokenizer(sentences, tokenizer)
        threads = 1 if tokenizer is None or tokenizer.keeps_spacing else None
        parts.append(count_blocks(blocks, order, tokenizer, threads, on_block))
    if not any(part.sentence_count for part in parts):
        raise ValueError("there is nothing to count: the text has no words")
    return Counts.merge(parts)


def _load_saved_counts(
    source: Corpus, order: int, tokenizer: Tokenizer | None
) -> tuple[list[Counts], Corpus]:
    """Load a corpus's counts files; also return the remaining corpus, with their tokenizer."""
    saved, text = {}, []
    for index, path in enumerate(source.paths):
        if decoding.read_magic(path) == decoding.COUNTS_MAGIC:
            saved[index] = native.load_counts(path)
        else:
            text.append(path)
    is_named = tokenizer is not None
    tokenizer = tokenizer or next((x.tokenizer for x in saved.values() if x.tokenizer), None)
    for index, counts in saved.items():
        path = source.paths[index]
        if counts.tokenizer is None and not is_named and (text or tokenizer):
            raise TokenizerError(
                f"{path} was counted from token lists: name the tokenizer that gives such tokens "
                "with --tokenizer (tokenizer= in Python)"
            )
        if counts.tokenizer and tokenizer and counts.tokenizer != tokenizer:
            hint = f"use --tokenizer {counts.tokenizer.name} (tokenizer= in Python)"
            if counts.tokenizer.data or tokenizer.data:
                hint = "name no tokenizer or user dictionary, and mix only counts that share them"
            raise TokenizerError(
                f"{path} was counted with {counts.tokenizer.name} tokens, not {tokenizer.name}: "
                f"{hint}"
            )
        if counts.trie.order < order:
            raise ValueError(
                f"{path} has counts up to order {counts.trie.order} only: "
                f"lower the order, or count again at order {order}"
            )
    parts = [
        counts.truncate(order).with_metadata(tokenizer, counts.spacing) for counts in saved.values()
    ]
    return parts, replace(source, paths=tuple(text), tokenizer=tokenizer)


def make_vocabulary_filter(
    min_count: int, max_vocab: int | None, vocabulary: Iterable[str] | None
) -> Callable[[Counts], Counts]:
    """Return the function that turns the words that a model should not know into `<unk>`."""
    validation.validate_integer("min_count", min_count, 0)
    if max_vocab is not None:
        validation.validate_integer("max_vocab", max_vocab, 1)
    if vocabulary is None:
        return lambda counts: counts.keep_frequent_words(min_count, max_vocab)
    if min_count > 1 or max_vocab or isinstance(vocabulary, str):
        raise ValueError("vocabulary is a list of words, and replaces min_count and max_vocab")
    words = validation.validate_words("vocabulary", vocabulary)
    reader.reject_whitespace(words)

    def restrict(counts: Counts) -> Counts:
        tokenizer = counts.tokenizer or WHITESPACE
        word_list = tokenizer.normalize("\n".join(words))
        if not tokenizer.keeps_spacing:
            word_list = normalize_whitespace(word_list)
        return counts.with_vocabulary(Lexicon.from_bytes(word_list.encode()).sorted()[0])

    return restrict


def validate_thresholds(prune: Iterable[int] | None, order: int) -> Sequence[int]:
    """Return one count threshold per order, repeating the last one for higher orders."""
    if prune is None:
        return [0] * order
    if isinstance(prune, str) or not isinstance(prune, Iterable):
        raise TypeError(f"prune is a list of counts by order, such as [0, 0, 1], not {prune!r}")
    values = [
        validation.validate_integer("a pruning threshold", n, 0, limits.OCCURRENCES) for n in prune
    ]
    if not 1 <= len(values) <= order or values != sorted(values):
        raise ValueError(f"prune needs 1 to {order} thresholds that never decrease, not {values}")
    return values + values[-1:] * (order - len(values))
