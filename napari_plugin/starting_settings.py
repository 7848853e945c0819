"""Which settings the panel shows when something is opened."""

from dataclasses import replace

from napari_plugin.case import Case
from napari_plugin.halves import half_of
from workbench import Settings
from workbench.core.text_forms import is_users_code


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


def starting_settings(case: Case, current: Settings, same_kind: bool) -> Settings:
    """A saved run's own; or the `current` ones, less what belonged to the last input."""
    if case.saved:
        return without_foreign_code(Settings(**case.saved.settings_until().given()), current)
    carried = current if same_kind else Settings(seed=current.seed, device=current.device)
    return half_of(case.recording).starting_settings(case, carried)
