"""The controls for masks, without their behaviour."""

from magicgui.widgets import CheckBox, ComboBox, FloatSlider, ProgressBar
from qtpy.QtWidgets import QSizePolicy

from napari_plugin.forms import Form, button, column, legend, paragraph, row
from workbench.mri.mask_settings import MaskSettings

_LABELS = {
    "rate": "Rate",
    "steps": "Steps",
    "loss": "Loss",
    "noise": "Noise",
    "pattern": "Pattern",
    "network": "Network",
    "size": "Grid size (0: own)",
    "frames": "Frames (0: own)",
    "calibration": "Central lines",
}


class MaskPanel:
    def __init__(self) -> None:
        self.form = Form(MaskSettings(), rate=FloatSlider(value=0.2, min=0.02, max=0.6, step=0.01))
        self.baselines = CheckBox(
            text="Tune the baselines too", value=True, tooltip="Each has the same freedom and network."
        )
        self.learn = button("Learn", "Learn a mask on this scan, or go on after a stop.")
        self.stop = button("Stop", "Stop training; it can be resumed.")
        self.compare = button("Compare", "Score each finished mask on every slice of this scan.")
        self.hold_out = button(
            "Score on…", "Score each finished mask on another scan, which it has not seen."
        )
        self.method = ComboBox(choices=(), tooltip="Which mask to show.")
        self.save = button("Save masks…", "Save the masks and their networks in a folder.")
        self.export = button(
            "Export mask…", "The mask on show or its probabilities: NumPy, MATLAB, BART, PNG, CSV or Pulseq."
        )
        self.progress = ProgressBar(visible=False)
        self.reading = paragraph("font-size: 13pt; font-weight: bold")
        self.page = column(
            self.form.section(_LABELS),
            self.form.problem,
            self.baselines,
            row(self.learn, self.stop),
            row(self.compare, self.hold_out),
            self.progress,
            self.method,
            row(self.save, self.export),
            self.reading,
            legend("Probability: 0 to 1", "viridis"),
            legend("Error: 0 to 5% of white", "magma"),
        )
        # A mask's title may be longer than the dock is wide.
        self.method.native.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.form.controls["noise"].step = 0.01  # type: ignore[attr-defined]
