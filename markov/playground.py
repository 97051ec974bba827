"""A notebook widget: type a prefix, and see a model's next words and continuations."""

__lazy_modules__ = ["markov.ngram"]

from collections.abc import Iterable
from typing import Any

import ipywidgets

from markov.markup import escape_text
from markov.ngram import NgramModel

__all__ = ["Playground"]

_NEXT_WORDS = 8
_CONTINUATIONS = 3
_SNAPSHOT_NOTE = (
    "<p><small>A static snapshot: run this cell in JupyterLab to type in it. "
    "这是静态快照，在 JupyterLab 中运行本单元即可输入。</small></p>"
)


class Playground(ipywidgets.VBox):
    """Make it the last expression of a cell: `Playground(lm, "国产")`."""

    def __init__(self, model: NgramModel, prefix: str = "") -> None:
        self.model = model
        self.prefix = ipywidgets.Text(prefix, description="prefix 开头")
        self.temperature = ipywidgets.FloatSlider(
            0.8, min=0.1, max=2, step=0.1, description="temp. 温度", continuous_update=False
        )
        self.again = ipywidgets.Button(description="sample again 再抽")
        self.view = ipywidgets.HTML()
        self._seed = 0
        controls = ipywidgets.HBox([self.prefix, self.temperature, self.again])
        controls.layout.flex_flow = "row wrap"
        super().__init__([controls, self.view])
        self.prefix.observe(self._refresh, "value")
        self.temperature.observe(self._refresh, "value")
        self.again.on_click(self._sample_again)
        self._refresh()

    def _sample_again(self, _button: object) -> None:
        self._seed += 1
        self._refresh()

    def _refresh(self, _change: object = None) -> None:
        try:
            self.view.value = self._render(self.prefix.value)
        except ValueError as error:  # Raised in a callback, it would go to a log that nobody sees.
            self.view.value = escape_text(str(error))

    def _render(self, prefix: str) -> str:
        model = self.model
        options: dict[str, Any] = {"temperature": self.temperature.value, "seed": self._seed}
        found = {
            "fluent 通顺的续写": model.generate(prefix, _CONTINUATIONS, **options),
            "greedy 贪婪搜索": [model.greedy(prefix)],
            "beam 束搜索": model.beam_search(prefix, width=5)[:_CONTINUATIONS],
            "sampled 采样": model.sample(prefix, _CONTINUATIONS, **options),
        }
        continuations = "".join(
            _render_section(title, map(escape_text, dict.fromkeys(h.text for h in hypotheses)))
            for title, hypotheses in found.items()
        )
        next_words = _render_section(
            "next word 下一个词", _render_bars(model.next_words(prefix, k=_NEXT_WORDS))
        )
        return _render_unknown_words(model, prefix) + (
            '<div style="display:flex;flex-wrap:wrap;gap:0 2.5em;line-height:1.6">'
            f'<div>{next_words}</div><div style="flex:1 1 20em">{continuations}</div></div>'
        )

    def _repr_mimebundle_(self, **options: Any) -> dict[str, Any]:
        """Where no Python runs, as on a saved page, the widget's present view stands in for it."""
        prefix = f"<p>prefix 开头: {escape_text(self.prefix.value)}</p>"
        return {
            **super()._repr_mimebundle_(**options),
            "text/html": _SNAPSHOT_NOTE + prefix + self.view.value,
            "text/plain": f"<Playground at {self.prefix.value!r}>",
        }


def _render_unknown_words(model: NgramModel, prefix: str) -> str:
    """Render the prefix with its unknown words marked; nothing if all are known."""
    scores = model.token_scores(prefix)[:-1]
    if not any(score.oov for score in scores):
        return ""
    marked = '<mark style="background:none;color:inherit;border:2px dashed #c0392b">{}</mark>'
    words = ((marked if s.oov else "{}").format(escape_text(s.token)) for s in scores)
    note = "the model doesn't know the boxed words 模型不认识框中的词"
    return f'<div>{" ".join(words)} <small style="opacity:.7">({note})</small></div>'


def _render_section(title: str, rows: Iterable[str]) -> str:
    return f"<b>{title}</b>" + "".join(f"<div>{row}</div>" for row in rows)


def _render_bars(words: list[tuple[str, float]]) -> Iterable[str]:
    for word, probability in words:
        width = f"{probability / words[0][1]:.0%}"
        yield (
            '<span style="display:inline-block;width:11em;padding-left:.3em;background:'
            f'linear-gradient(90deg,#5aa0dc66 {width},transparent 0)">{escape_text(word)}</span>'
            f" {probability:.3f}"
        )
