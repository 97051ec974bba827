"""Train a table from sentences: count, restrict the vocabulary, then smooth or tune."""

__lazy_modules__ = ["distributed"]  # Dask is optional

import warnings
from collections.abc import Callable, Sequence

from distributed import Client

from markov import limits, validation
from markov.corpus.reader import Sentences
from markov.table import Table
from markov.table.counts import Counts
from markov.table.metadata import ModelMetadata
from markov.tokenizers.builtin import WhitespaceTokenizer
from markov.tokenizers.detokenizer import get_spacing_rules
from markov.tokenizers.protocol import Tokenizer
from markov.training.count_sources import collect_counts, validate_thresholds
from markov.training.smoothing import estimate_table, get_smoother
from markov.training.tuning.tuner import Tuner, TuningError

_CALLER = 3  # the `stacklevel` of the code that called `NgramModel.train`


def train_table(
    sentences: Sentences,
    order: int,
    tokenizer: Tokenizer | None,
    *,
    smoothing: str,
    alpha: float | None,
    heldout: Sentences | None,
    growth: float,
    restrict: Callable[[Counts], Counts],
    prune: Sequence[int] | None,
    client: Client | None,
) -> tuple[Table, ModelMetadata]:
    """Implement `NgramModel.train`. All options are validated before any text is read.

    restrict: from `count_sources.make_vocabulary_filter`
    """
    order = validation.validate_integer("order", order, 1, limits.ORDER)
    create_smoother = get_smoother(smoothing, alpha)
    thresholds = validate_thresholds(prune, order)
    tuner = Tuner.from_options(smoothing, heldout, growth, on_cluster=client is not None)

    on_block = tuner.observe_block if tuner else None
    counts = collect_counts(sentences, order, tokenizer, client, on_block)
    tokenizer = counts.tokenizer
    if isinstance(tokenizer, WhitespaceTokenizer) and tokenizer.is_inferred:
        tokenizer = None  # so the model rejects raw Chinese, which it could only score as unknown
    metadata = ModelMetadata(
        tokenizer,
        smoothing,
        spacing=get_spacing_rules(counts.spacing),
        verbatim=tokenizer is None or tokenizer.keeps_spacing,
    )
    if tuner:
        try:
            return tuner.build_table(counts, restrict, thresholds), metadata
        except TuningError as error:
            warnings.warn(f"{error}, so the model is plain Kneser-Ney", stacklevel=_CALLER)
            metadata = metadata._replace(smoothing="kneser-ney")
    counts = restrict(counts)
    smoother = create_smoother(counts)
    if smoother.warning:
        warnings.warn(smoother.warning, stacklevel=_CALLER)
    table = estimate_table(counts, smoother, thresholds)
    return table, metadata._replace(discounts=smoother.discounts)
