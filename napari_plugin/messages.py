"""Telling the user. File names and header text appear in messages, and are never taken for markup."""

from magicgui.widgets import Label
from napari.utils.notifications import show_error

from napari_plugin.labels import with_labels
from workbench import InputError

_WORD_JOINER = "\u2060"


def literal(text: str) -> str:
    """For a label that guesses whether its text is HTML: an invisible character spoils every tag."""
    return text.replace("<", f"<{_WORD_JOINER}").replace("&lt;", f"&{_WORD_JOINER}lt;")


def report(error: BaseException, status: Label | None = None) -> None:
    message = with_labels(str(error)) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
    if status is not None:
        status.value = message
    show_error(literal(message))
