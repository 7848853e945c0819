"""Mask learning that keeps its progress in a folder."""

import pickle
from collections.abc import Iterator
from pathlib import Path

from workbench.core.errors import InputError
from workbench.export.files import new_file
from workbench.export.saved_masks import CHECKPOINT, check_mask_destination, save_masks
from workbench.training.masks import MaskLearner

_CHECKPOINT_STEPS = 100


def save_progress(learner: MaskLearner, folder: Path) -> None:
    """The checkpoint, and whichever methods are finished."""
    with new_file(folder / CHECKPOINT, overwrite=True) as partial:
        learner.checkpoint(partial)
    if learner.model.networks:
        save_masks(learner.model, folder, overwrite=True)


def learn_in(folder: Path, learner: MaskLearner, overwrite: bool = False) -> Iterator[None]:
    """`learner.learn()`, resumed from the folder if that holds the same training, and saved as it goes."""
    checkpoint = folder / CHECKPOINT
    try:
        resumed = not overwrite and checkpoint.is_file() and learner.restore(checkpoint)
    except (RuntimeError, EOFError, KeyError, pickle.UnpicklingError) as error:
        raise InputError(f"{checkpoint}: is damaged; use `overwrite` to start again") from error
    check_mask_destination(folder, overwrite or resumed)
    saved = (learner.steps_done // _CHECKPOINT_STEPS, len(learner.model.networks))
    for _ in learner.learn():
        if saved != (reached := (learner.steps_done // _CHECKPOINT_STEPS, len(learner.model.networks))):
            save_progress(learner, folder)
            saved = reached
        yield
    save_progress(learner, folder)
