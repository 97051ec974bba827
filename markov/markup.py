"""Render HTML for notebooks, with all corpus text escaped."""

import colorsys
import math
from collections.abc import Iterable
from html import escape
from typing import Any

_MAX_SURPRISAL_BITS = 20


def surprise_html(scores: Iterable[Any]) -> str:
    """Render `token_scores` as HTML, with each word coloured by its surprisal in bits."""
    words = []
    for score in scores:
        bits = abs(score.log_prob) / math.log(2)
        lightness = 97 - 37 * min(bits / _MAX_SURPRISAL_BITS, 1)
        hint = "unknown word" if score.oov else f"found as a {score.order}-gram"
        border = "2px dashed #8a1c0c" if score.oov else "2px solid transparent"
        words.append(
            f'<span title="{hint}" style="display:inline-block;margin:2px;padding:2px 6px;'
            f"border:{border};border-radius:5px;text-align:center;color:#111;"
            f'background:{_format_colour(lightness)}">{escape_text(score.token)}<br>'
            f"<small>{bits:.1f}</small></span>"
        )
    legend = "bits of surprise; a dashed box is an unknown word"
    return f'<div>{"".join(words)}<br><small style="opacity:.7">{legend}</small></div>'


def _format_colour(lightness: float) -> str:
    """Return a red of `lightness` percent in hex, as JupyterLab strips `hsl()` when untrusted."""
    channels = colorsys.hls_to_rgb(10 / 360, round(lightness) / 100, 0.9)
    return "#" + bytes(round(255 * channel) for channel in channels).hex()


def escape_text(text: str) -> str:
    """Escape `text` for HTML, and keep MathJax from typesetting anything between two $ signs."""
    return f'<span class="tex2jax_ignore mathjax_ignore">{escape(text)}</span>'
