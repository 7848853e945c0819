"""The one error that users are meant to see."""

from pathlib import Path
from typing import Self


class InputError(ValueError):
    """A file or setting cannot be used. The message is one line that names it and the cause."""

    def __init__(self, message: str) -> None:
        super().__init__(message)
        self.cause = message
        """The message without the places added by `at`, whose names may be a patient's."""

    def at(self, place: Path | str) -> Self:
        self.args = (f"{place}: {self}",)
        return self
