"""Model metadata."""

from typing import NamedTuple

from markov.tokenizers.protocol import Tokenizer

SMOOTHERS = ("kneser-ney", "tuned", "witten-bell", "additive")

Discounts = tuple[float, float, float]  # of counts 1, 2, and 3 or more


class ModelMetadata(NamedTuple):
    """A model's tokenizer, smoothing, discounts, mixture weights and spacing rules."""

    tokenizer: Tokenizer | None = None  # None for token lists, and for other tools' ARPA files
    smoothing: str | None = None
    discounts: tuple[Discounts, ...] = ()
    weights: tuple[float, ...] = ()  # of a mixture's parts
    spacing: tuple[str, ...] = ()  # such as "a ?": see `tokenizers.detokenizer`
    verbatim: bool = False  # whether training kept tokens as written: see `WordMatcher`
