"""Digests of everything that decides a trial, so that it is run again exactly when one of them changes."""

from functools import cache
from importlib.metadata import PackageNotFoundError, packages_distributions, version

from workbench.cohort.design import Arm
from workbench.core.dependencies import Dependencies
from workbench.core.digests import digest_of, own_code
from workbench.core.run_table import exported_settings
from workbench.core.text_forms import is_import_path
from workbench.core.user_code import dependencies
from workbench.echo.modality import ECHO
from workbench.echo.settings import EchoSettings
from workbench.io.datasets import Entry

_LIBRARIES = ("av", "numpy", "pillow", "pydicom", "scikit-image", "scipy", "torch")
"""Those that decode a clip or compute on it."""
_distributions = cache(packages_distributions)


def clip_content(entry: Entry) -> str:
    """The same for a copy under any name."""
    return digest_of(entry.files)


def clip_origin(entry: Entry, content: str) -> str:
    """With what else decides how it is read."""
    problem = entry.problem and entry.problem.cause
    return digest_of([content, entry.path.suffix.lower(), entry.cm_per_pixel, problem])


def users_code(settings: EchoSettings) -> list[str]:
    """The import paths in the settings, and in their changes."""
    parts = (settings.as_dict(), *settings.changes.values())
    values = (part.get(name) for part in parts for name in ("policy", "task", "sampler"))
    return [value for value in values if isinstance(value, str) and is_import_path(value)]


def _needed(settings: EchoSettings) -> list[Dependencies]:
    return list(map(dependencies, users_code(settings)))


def method(settings: EchoSettings) -> str:
    """Linewise's code, the user's and the models: what a worker must have as the cohort does."""
    return digest_of([own_code(), ECHO.model_hashes(settings), [each.sources for each in _needed(settings)]])


@cache
def _version(library: str) -> list[str]:
    """By the name that it is installed or imported under. The list of the latter takes a second to make."""
    try:
        return [version(library)]
    except PackageNotFoundError:
        return [version(name) for name in _distributions().get(library, ())]


def arm_origin(arm: Arm) -> str:
    """Where files lie is left out, and so is the device unless it is swept: a study may move."""
    needed = _needed(arm.settings)
    libraries = {*_LIBRARIES, *(name for each in needed for name in each.libraries)}
    return digest_of(
        [
            exported_settings(arm.settings) | {"device": arm.place.get("device")},
            method(arm.settings),
            [each.data for each in needed],
            # After the plus comes the kind of device that a build is for.
            {name: [each.partition("+")[0] for each in _version(name)] for name in libraries},
        ]
    )
