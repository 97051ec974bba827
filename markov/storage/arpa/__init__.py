"""The ARPA text format for back-off models, as KenLM, SRILM, IRSTLM and Kaldi use it."""

from markov.storage.arpa.reader import read_arpa
from markov.storage.arpa.writer import write_arpa

__all__ = ["read_arpa", "write_arpa"]
