"""Which of the panel's buttons apply at the moment, and what they say."""

from napari_plugin.controller import Controller
from napari_plugin.halves import half_of
from napari_plugin.panel import Panel


def update_buttons(panel: Panel, controller: Controller) -> None:
    case, running, navigator = controller.case, controller.running, controller.view.navigator
    done = len(controller.run.steps) if controller.run else 0
    scanned, opened = done > 0 and not running, case is not None
    half, scannable = half_of(case.recording if case else None), bool(case and case.can_scan)
    panel.run.enabled = panel.step.enabled = scannable and not running
    panel.pause.enabled, panel.stop.enabled, panel.place.enabled = running, controller.scanning, scannable
    panel.save.enabled = panel.export.enabled = scanned and not panel.shows_masks
    panel.pin.enabled = panel.command.enabled = scanned and opened
    panel.rerun.enabled = scanned and bool(case and case.recording.frame_count)
    panel.play.enabled = scanned and not controller.scanning and done > 1
    panel.earlier.enabled = panel.later.enabled = bool(navigator.marks)
    panel.sector.enabled = bool(case and half.screen_file(case))
    panel.calibrate.enabled = panel.sector.enabled and not controller.scanning
    panel.play.text = "Hold" if navigator.playing else "Play"
    panel.place.text = half.place_words[controller.placing.placed]
