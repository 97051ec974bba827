"""How a user's dictionary differs from jieba's own, in the form that a model stores."""

import json
import reprlib
from typing import NamedTuple, Self

from markov.errors import TokenizerError

MAX_WORD_LENGTH = 1000  # characters


class DictionaryDiff(NamedTuple):
    frequencies: dict[str, int]  # that differ from jieba's; 0 for what is no longer a word
    split: list[str]  # deleted words, which the hidden Markov model may not guess either
    total: int  # jieba's sum of frequencies, in which a replaced one still counts

    def to_bytes(self) -> bytes:
        return json.dumps(self._asdict(), ensure_ascii=False, sort_keys=True).encode()

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        """Parse the output of `to_bytes`; raise `TokenizerError` for anything else."""
        try:
            fields = json.loads(data)
        except ValueError, RecursionError:
            fields = None
        match fields:
            case {"frequencies": dict(frequencies), "split": list(split), "total": int(total)} if (
                total > 0
                and all(type(n) is int and n >= 0 for n in frequencies.values())
                and all(
                    type(w) is str and 0 < len(w) <= MAX_WORD_LENGTH for w in [*frequencies, *split]
                )
            ):
                return cls(frequencies, split, total)
        raise TokenizerError(
            f"invalid jieba dictionary: expected words of 1 to {MAX_WORD_LENGTH:,} characters "
            f"with frequencies of at least 0, got {reprlib.repr(fields)}"
        )
