"""Which settings the panel shows when something is opened."""

from dataclasses import replace

from napari_plugin.source import Source
from workbench import KSpace, Settings
from workbench.core.settings import is_import_path

_USUAL_RATE = 0.2


def without_foreign_code(stored: Settings, own: Settings) -> Settings:
    """A saved run may come from anyone, so the code that it names runs only once the user names it too."""
    policies = {stored.policy, *(new.get("policy", "") for new in stored.schedule.values())}
    if any(is_import_path(name) and name != own.policy for name in policies):
        stored = replace(stored, policy=own.policy, changes=None)
    if is_import_path(stored.task) and stored.task != own.task:
        stored = replace(stored, task=own.task if is_import_path(own.task) else Settings.task)
    return stored


def starting_settings(source: Source, current: Settings, same_kind: bool) -> Settings:
    """A saved run's own; or the `current` ones, less what belonged to the last input."""
    if source.saved:
        return replace(without_foreign_code(source.saved.settings_until(), current), slice=source.slice)
    if isinstance(source.recording, KSpace):
        lines = min(
            round(_USUAL_RATE * source.recording.line_count), source.recording.available.sum(axis=1).min()
        )
        return Settings(
            lines=max(1, int(lines)), slice=source.slice, seed=current.seed, device=current.device
        )
    if not same_kind:
        return Settings(seed=current.seed, device=current.device)
    return replace(current, force="", forbid="", changes=None)
