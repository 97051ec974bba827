"""Remove stateless widget views from saved notebooks. Also a Jupyter server extension."""

from typing import Any

_WIDGET = "application/vnd.jupyter.widget-view+json"


def drop_live_widgets(notebook: dict[str, Any]) -> None:
    """Remove widget views, which show an error instead of their image once the kernel exits."""
    if "widgets" in notebook.get("metadata", {}):
        return  # The widgets' state is saved, so they can be rendered again.
    for cell in notebook.get("cells", ()):
        for output in cell.get("outputs", ()):
            output.get("data", {}).pop(_WIDGET, None)


def _jupyter_server_extension_points() -> list[dict[str, str]]:
    return [{"module": __name__}]


def _load_jupyter_server_extension(server: Any) -> None:
    def pre_save_hook(model: dict[str, Any], **_: object) -> None:
        if model.get("type") == "notebook":
            drop_live_widgets(model["content"])

    server.contents_manager.register_pre_save_hook(pre_save_hook)
