"""Blocks of sentences to counts: the step that one process and a cluster's workers share."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np

from markov.corpus.reader import Block
from markov.kernels.threads import ordered_map
from markov.table.counts import Counts
from markov.tokenizers import detokenizer
from markov.tokenizers.protocol import Tokenizer


def count_blocks(
    blocks: Iterable[Block],
    order: int,
    tokenizer: Tokenizer | None,
    threads: int | None,
    on_block: Callable[[bytes], None] | None = None,
) -> Counts:
    """Segment on `threads` threads, pass each block to `on_block`, and count on this thread."""
    all_votes = detokenizer.create_votes()

    def segment(block: Block) -> tuple[bytes, np.ndarray]:
        votes = detokenizer.create_votes()
        return block.segment(votes), votes

    def iter_segmented() -> Iterator[bytes]:
        for text, votes in ordered_map(segment, blocks, threads):
            all_votes[:] += votes
            if on_block:
                on_block(text)
            yield text

    return Counts.from_text(iter_segmented(), order).with_metadata(
        tokenizer, detokenizer.name_votes(all_votes)
    )
