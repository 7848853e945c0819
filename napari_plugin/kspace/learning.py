"""The user's own masks: starting, stopping and resuming their training."""

from typing import TYPE_CHECKING

from napari_plugin.kspace.subject import Subject
from napari_plugin.worker import Worker

if TYPE_CHECKING:
    from napari_plugin.kspace.training import Training
    from workbench.mri.masks.model import MaskModel


class Learning:
    def __init__(self) -> None:
        self.model: MaskModel | None = None
        """Learned here or opened; the shipped masks stand in where these do not fit."""
        self.training: Training | None = None
        self.worker: Worker | None = None
        """From the start of training until its end has been shown."""

    def can_resume(self, subject: Subject | None, baselines: bool) -> bool:
        training = self.training
        if training is None or training.complete:
            return False
        return (training.subject, training.baselines) == (subject, baselines)

    def start(self, subject: Subject, baselines: bool) -> None:
        """Resume the stopped training if nothing has changed, or else start one."""
        from napari_plugin.kspace.training import Training  # needs torch, which is slow to import

        if self.training is None or not self.can_resume(subject, baselines):
            self.training = Training(subject, baselines)
        self.worker = Worker(self.training.turns)
        self.worker.resume()

    def keep_finished(self) -> None:
        self.model = (self.training and self.training.model) or self.model

    def stop(self) -> None:
        if self.worker:
            self.worker.stop()

    def abandon(self) -> None:
        self.stop()
        self.keep_finished()
        self.training = None

    def close(self) -> None:
        if self.worker:
            self.worker.close()
