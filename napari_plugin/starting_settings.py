"""Which settings the panel shows when something is opened."""

from dataclasses import replace

from napari_plugin.source import Source
from workbench import KSpace, Settings
from workbench.core.text_forms import is_users_code

_USUAL_RATE = 0.2


def without_foreign_code(stored: Settings, own: Settings) -> Settings:
    """A saved run may come from anyone, so the code that it names runs only once the user names it too."""
    policies = {stored.policy, *(new.get("policy", "tbig") for new in stored.changes.values())}
    if any(is_users_code(name) and name != own.policy for name in policies):
        stored = replace(stored, policy=own.policy, changes={})
    if stored.has_own_task and stored.task != own.task:
        stored = replace(stored, task=own.task if own.has_own_task else Settings.task)
    if is_users_code(stored.sampler) and stored.sampler != own.sampler:
        stored = replace(stored, sampler=own.sampler, prior=own.prior)
    return stored


def starting_settings(source: Source, current: Settings, same_kind: bool) -> Settings:
    """A saved run's own; or the `current` ones, less what belonged to the last input."""
    if source.saved:
        stored = Settings(**source.saved.settings_until().given())
        return replace(without_foreign_code(stored, current), slice=source.slice)
    if isinstance(source.recording, KSpace):
        lines = min(
            round(_USUAL_RATE * source.recording.line_count), source.recording.available.sum(axis=1).min()
        )
        return Settings(
            lines=max(1, int(lines)), slice=source.slice, seed=current.seed, device=current.device
        )
    if not same_kind:
        return Settings(seed=current.seed, device=current.device)
    return replace(current, force=(), forbid=(), changes={})
