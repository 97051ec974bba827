"""List the n-grams of a KenLM trie, to build a `Table` of them."""

import numpy as np

from markov import limits
from markov.errors import FormatError, LimitError, ParseError, locate_errors
from markov.kernels.jit import kernel
from markov.lexicon import Lexicon
from markov.storage.container import require_field
from markov.storage.kenlm_binary import fields, packed_trie
from markov.storage.kenlm_binary.model import BinaryModel
from markov.storage.kenlm_binary.tables import Tables, to_id
from markov.storage.table_builder import Entries, build_table
from markov.table.backoff import LN_10, LOG_ZERO, MAX_ABS_LOG, Table
from markov.vocabulary import START_ID


def convert_to_table(model: BinaryModel) -> Table:
    """Return a table with the same scores. Unlike a query, this validates the whole file."""
    counts = model.header.counts
    if not model.header.is_trie:
        raise FormatError(
            f"{model.name} has KenLM's probing structure, which stores only hashes of its n-grams: "
            "it can score text, but predicting, generating, converting, pruning and mixing need "
            "a trie or the ARPA file"
        )
    if len(counts) > limits.ORDER:
        raise LimitError(
            f"{model.name} has order {len(counts)}: it can score text, but its n-grams can be "
            f"listed only up to order {limits.ORDER}"
        )
    limits.check_ngram_count(sum(counts))
    with locate_errors(model.name):
        lexicon, ids, is_used = _read_lexicon(model)
        sections, ngrams = [], np.arange(counts[0], dtype=np.int32)[:, None]
        for order, count in enumerate(counts, 1):
            words, values = np.empty(count, np.int32), np.zeros((count, 2), np.float32)
            pointers = np.zeros(count + 1, np.int64)
            _unpack_level(words, values, pointers, model.wait_for_tables(), order)
            values = np.nan_to_num(values, nan=np.inf, posinf=np.inf, neginf=LOG_ZERO)
            is_valid = (abs(values) <= MAX_ABS_LOG).all()
            require_field(is_valid, f"{order}-gram values", f"a range within ±{MAX_ABS_LOG:g}")
            if order > 1:
                ngrams = np.column_stack([words, ngrams])
                is_valid = ngrams.min(initial=0) >= 0 and ngrams.max(initial=0) < len(ids)
                require_field(is_valid, f"{order}-gram words", f"ids below {len(ids)}")
            rows = np.flatnonzero(is_used) if order == 1 else slice(None)
            sections.append(Entries(ngrams[rows], values[rows]))
            if order < len(counts):
                child_counts = np.diff(pointers)
                is_valid = (child_counts >= 0).all() and child_counts.sum() == counts[order]
                require_field(is_valid, f"{order}-gram pointers", f"a rise by {counts[order]}")
                ngrams = ngrams.repeat(child_counts, axis=0)
        lexicon, new_ids = lexicon.sorted()
        table = build_table(lexicon, new_ids[ids], sections)
    if count := _count_inconsistent_ngrams(table):
        raise FormatError(
            f"{model.name} can score text, but no full model has the same scores: KenLM ignores "
            f"{count:,} of its n-grams after some words and uses them after others. build_binary "
            "causes that with -b 1, and sometimes with -q on a pruned model: use the ARPA file, "
            "or a trie built without those options"
        )
    return table


def _count_inconsistent_ngrams(table: Table) -> int:
    """Count the n-grams that KenLM's states can miss, and whose absence changes a score.

    A back-off weight of -0.0 claims that no n-gram extends a context, so a state drops it unless a
    longer context is kept. build_binary can claim that wrongly: for every nonzero weight with -b 1,
    and for some of the suffixes that it adds to a pruned model. The added n-grams after those have
    their backed-off probabilities, so they matter only once they are quantized.
    """
    trie, backoff, log_prob = table.trie, table.backoff, table.log_prob
    is_dropped = (backoff == 0) & np.signbit(backoff)
    is_dropped[1 + START_ID : 2 + START_ID] = False  # the first state always holds it
    if not np.diff(trie.first_child)[is_dropped].any():
        return 0
    parents, suffixes = trie.compute_parents(), trie.compute_suffixes()
    for order in range(2, trie.order):
        is_dropped[trie.level(order)] |= is_dropped[parents[trie.level(order)]]
    nodes = np.flatnonzero(is_dropped[parents])
    backed_off = backoff[parents[nodes]] + log_prob[suffixes[nodes]]
    has_weight = np.pad(backoff != 0, (0, len(trie) - len(backoff)))[nodes]
    return int(np.count_nonzero(has_weight | ~np.isclose(log_prob[nodes], backed_off, atol=1e-5)))


def _read_lexicon(model: BinaryModel) -> tuple[Lexicon, np.ndarray, np.ndarray]:
    """Return the words, the id of each of the file's, and whether a query can find that copy."""
    words = model.read_words()
    text, lexicon = b"\n".join(words), Lexicon()
    try:
        text.decode()
    except UnicodeDecodeError as error:
        raise ParseError(f"its words are not all UTF-8, so it can only score: {error}") from None
    ids = lexicon.add_words(text)
    require_field(len(ids) == len(words), "words", "no empty word, and no whitespace within one")
    # A query finds only one copy of a repeated word, and the n-grams belong to that one.
    found, is_used = model.find_words(text), np.ones(len(words), np.bool_)
    _match_ids(found, model.wait_for_tables(), is_used)
    is_valid = np.array_equal(np.sort(ids[is_used]), np.unique(ids))
    require_field(is_valid, "words", "those whose hashes the vocabulary has")
    return lexicon, ids, is_used


@kernel
def _match_ids(ids: np.ndarray, tables: Tables, is_match: np.ndarray) -> None:
    """Set whether each of `ids`, (words,), is the id of the file's word at its index."""
    for word in range(1, len(ids)):
        is_match[word] = ids[word] == to_id(tables, word)


@kernel
def _unpack_level(
    words: np.ndarray, values: np.ndarray, pointers: np.ndarray, tables: Tables, order: int
) -> None:
    """Read every entry of one order.

    words: (n,) receives each first word
    values: (n, 2) zeros; receives each log probability and back-off weight, as natural logs
    pointers: (n + 1,) zeros; receives the pointers, below the top order
    """
    data, level, has_children = tables.data, tables.levels[order], order + 1 < len(tables.levels)
    for entry in range(len(words)):
        words[entry] = min(packed_trie.read_key(data, level, entry), tables.word_count)
        values[entry, 0] = LN_10 * fields.read_log_prob(data, level, entry)
        if has_children:
            values[entry, 1] = LN_10 * fields.to_float(fields.read_backoff_bits(data, level, entry))
    high = 0
    for entry in range(len(pointers) * has_children):
        while high + 1 < level.high_count and packed_trie.read_high(data, level, high + 1) <= entry:
            high += 1
        pointers[entry] = high << level.pointer_bits | packed_trie.read_low(data, level, entry)
