"""Which of the panel's buttons apply at the moment, and what they say."""

from napari_plugin.controller import Controller
from napari_plugin.panel import Panel


def update_buttons(panel: Panel, controller: Controller) -> None:
    source, running, navigator = controller.source, controller.running, controller.view.navigator
    done = len(controller.run.steps) if controller.run else 0
    scanned, opened = done > 0 and not running, source is not None
    panel.run.enabled = panel.step.enabled = opened and not running
    panel.pause.enabled, panel.stop.enabled, panel.place.enabled = running, controller.scanning, opened
    panel.save.enabled = panel.export.enabled = scanned and not panel.shows_masks
    panel.rerun.enabled = panel.pin.enabled = panel.command.enabled = scanned and opened
    panel.play.enabled = scanned and not controller.scanning and done > 1
    panel.earlier.enabled = panel.later.enabled = bool(navigator.marks)
    panel.calibrate.enabled = panel.sector.enabled = bool(source and source.clip)
    panel.play.text = "Hold" if navigator.playing else "Play"
    on_kspace = source is not None and source.is_kspace
    place, undo = ("Draw a region", "Whole image") if on_kspace else ("Place calipers", "Use the model")
    panel.place.text = undo if controller.placing.placed else place
