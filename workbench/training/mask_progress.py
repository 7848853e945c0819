"""Mask learning that keeps its progress in a folder."""

import pickle
from collections.abc import Iterator
from pathlib import Path

from workbench.core.errors import InputError
from workbench.export.files import finish_killed_saves, new_file
from workbench.export.saved_masks import CHECKPOINT, check_mask_destination, save_masks
from workbench.training.masks import MaskLearner

_CHECKPOINT_STEPS = 100


def save_progress(learner: MaskLearner, folder: Path) -> None:
    """The checkpoint, and whichever methods are finished."""
    if learner.model.networks:
        save_masks(learner.model, folder, overwrite=True, checkpoint=learner.checkpoint)
    else:
        with new_file(folder / CHECKPOINT, overwrite=True) as partial:
            learner.checkpoint(partial)


def learn_in(folder: Path, learner: MaskLearner, overwrite: bool = False) -> Iterator[None]:
    """`learner.learn()`, resumed from the folder if that holds the same training, and saved as it goes."""
    checkpoint = folder / CHECKPOINT
    finish_killed_saves(folder)
    resumes = not overwrite and checkpoint.is_file()
    try:
        changed = learner.restore(checkpoint) if resumes else []
    except (RuntimeError, EOFError, KeyError, pickle.UnpicklingError) as error:
        raise InputError(f"{checkpoint}: is damaged; use `overwrite` to start again") from error
    if changed:
        raise InputError(
            f"{folder}: already holds a set of masks, learned with other {' and '.join(changed)}; choose "
            "another name, or use `overwrite`"
        )
    check_mask_destination(folder, overwrite or resumes)
    saved = (learner.steps_done // _CHECKPOINT_STEPS, len(learner.model.networks))
    for _ in learner.learn():
        if saved != (reached := (learner.steps_done // _CHECKPOINT_STEPS, len(learner.model.networks))):
            save_progress(learner, folder)
            saved = reached
        yield
    save_progress(learner, folder)
