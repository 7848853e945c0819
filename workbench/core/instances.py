"""A user's policy, task, sampler or scanner, ready to call."""

from typing import Any

from workbench.core.errors import InputError
from workbench.core.text_forms import code_name
from workbench.core.user_code import imported


def instance(given: Any, method: str = "__call__") -> Any:
    """A function, or an object with `method`.

    An import path gives what it names, and a class gives a new object, so that each scan starts afresh.
    """
    found = imported(given) if isinstance(given, str) else given
    found = found() if isinstance(found, type) else found
    if not (callable(found) or hasattr(found, method)):
        raise InputError(f"{code_name(given)}: is not a function, and has no {method} method")
    return found
