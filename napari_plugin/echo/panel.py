"""The controls for correcting a measurement and reporting it, without their behaviour."""

from magicgui.widgets import Container, LineEdit, ProgressBar, TextEdit

from napari_plugin.forms import button, column, paragraph, row


class CorrectionPanel:
    def __init__(self) -> None:
        advice = paragraph()
        advice.value = "Drag any caliper on the full scan. The frames around it follow."
        self.diastole = button("ED here", "Move the nearby end-diastole to this frame, or add one (D).")
        self.systole = button("ES here", "Move the nearby end-systole to this frame, or add one (S).")
        self.drop = button("Drop", "Remove this frame's end-diastole or end-systole mark (X).")
        self.undo = button("Undo", "Take back the last correction (Ctrl+Z).")
        self.redo = button("Redo", "Make it again (Ctrl+Shift+Z).")
        self.reset = button("Reset frame", "Go back to the model's calipers on this frame.")
        self.read = button("Read table…", "Take the corrections from a label table.")
        self.label = LineEdit(
            label="Label", tooltip="Printed on the report and saved with the run, as typed."
        )
        self.comment = TextEdit(label="Comment", tooltip=self.label.tooltip)
        self.comment.max_height = 60
        self.comment.native.setAcceptRichText(False)
        self.report = button("Report…", "Save the one-page report as PDF.")
        self.learn = button("Learn…", "Fine-tune the model on every corrected clip that you have opened.")
        self.progress = ProgressBar(visible=False)
        self.learned = paragraph()
        remarks = Container(widgets=[self.label, self.comment])
        remarks.margins, remarks.max_height = (0, 0, 0, 0), 95
        self.page = column(
            advice,
            row(self.diastole, self.systole, self.drop),
            row(self.undo, self.redo, self.reset),
            remarks,
            row(self.report, self.read, self.learn),
            self.progress,
            self.learned,
        )
