"""The settings in force at each frame of a scan."""

from dataclasses import replace
from typing import Any

from workbench.core.errors import InputError
from workbench.core.policies import Policy, check_lines, make_policy
from workbench.core.settings import LoopSettings


class Plan:
    """Follows the planned `changes`, and any change that a user makes on the way."""

    def __init__(self, settings: LoopSettings, line_count: int) -> None:
        self._planned, self._line_count = settings, line_count
        for frame in (0, *settings.changes):
            check_lines(settings.changed_at(frame), line_count)
        self._current, self._wanted = settings.changed_at(0), dict[str, Any]()
        self._policy = make_policy(self._current.policy)

    def change(self, **values: Any) -> None:
        """From the next frame asked for."""
        live = self._current.live_values()
        if fixed := [name for name in values if name not in live]:
            raise InputError(f"{fixed[0]} cannot change during this scan; {', '.join(live)} can")
        check_lines(replace(self._current, **self._wanted | values), self._line_count)
        self._wanted |= values

    def at(self, frame: int) -> tuple[LoopSettings, Policy]:
        """Frames come in order."""
        if changes := self._planned.changes.get(frame, {}) | self._wanted:
            settings = replace(self._current, **changes)
            # A policy may be an object that remembers, so it is made again only when another is named.
            if settings.policy != self._current.policy:
                self._policy = make_policy(settings.policy)
            self._current, self._wanted = settings, {}
        return self._current, self._policy
