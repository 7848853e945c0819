"""A run as an MP4 or GIF: the full scan with its lines, beside the posterior mean with its saliency."""

from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from matplotlib import colormaps
from PIL import Image, ImageDraw, ImageFont

from workbench.core.pictures import CALIPER_COLOUR, LINE_COLOUR, NO_STROKES
from workbench.core.run import Run
from workbench.core.timing import UNTIMED_FPS
from workbench.export.provenance import provenance
from workbench.export.summary import frame_reading

_LOWEST_PANE = 400
_TEXT_HEIGHT = 28
_TICKS_PER_S = 10_000


def _pictures(run: Run) -> Iterator[Image.Image]:
    pictures, font = run.modality.pictures(run.recording, run.settings), ImageFont.load_default(15)
    rows, columns = pictures.shape
    zoom = max(1, _LOWEST_PANE / rows) * np.array([pictures.pixel_size[1] / pictures.pixel_size[0], 1])
    # H.264 in the form that every player shows needs even sides.
    width, height = (2 * np.ceil(zoom * (columns, rows) / 2)).astype(int).tolist()
    glow = colormaps["magma"](np.linspace(0.35, 1, 256), bytes=True)
    glow[:, 3] = np.linspace(0, 200, 256)
    for frame, step in enumerate(run.steps):
        belief = run.beliefs[frame]
        greys = [pictures.render(belief.mean)]
        if run.is_live:
            greys.insert(0, pictures.acquired(frame, step.lines, belief))
        else:
            greys.insert(0, pictures.full(frame))
            greys += [] if pictures.lines_cross_image else [pictures.acquired(frame, step.lines, belief)]
        panes = [Image.fromarray(grey.clip(0, 255).astype(np.uint8)).convert("RGBA") for grey in greys]
        shown = pictures.saliency(step, belief)
        panes[1].alpha_composite(Image.fromarray(glow[(255 * shown).astype(np.uint8)]))
        canvas = Image.new("RGB", (len(panes) * width, height + _TEXT_HEIGHT))
        for index, pane in enumerate(panes):
            canvas.paste(pane.resize((width, height), Image.Resampling.BILINEAR), (index * width, 0))
        draw = ImageDraw.Draw(canvas)
        for index, strokes, colour in (
            (2 * (len(panes) - 2), pictures.rays(step.lines & ~step.lines.all()), LINE_COLOUR),
            (0, NO_STROKES if run.is_live else pictures.marks(step, reference=True), CALIPER_COLOUR),
            (1, pictures.marks(step, reference=False), CALIPER_COLOUR),
        ):
            for stroke in (strokes[..., ::-1] + 0.5) * zoom + (index * width, 0):
                draw.line(stroke.ravel().tolist(), colour, 2)
        text = f"Frame {frame}, {step.lines.sum()} lines. {frame_reading(run, frame)}"
        text += ". Full scan corrected by hand" * (frame in run.uncorrected)
        draw.text((8, height + 5), text, "white", font)
        yield canvas


def write_movie(run: Run, path: Path) -> None:
    """Plays at the recording's own rate where that is known."""
    fps = run.fps or UNTIMED_FPS
    times = np.arange(len(run.steps)) / fps if run.times_s is None else run.times_s - run.times_s[0]
    if path.suffix.lower() == ".gif":
        # A GIF counts hundredths of a second, and players slow down anything under two.
        ticks = np.maximum(np.diff(np.rint(100 * np.append(times, times[-1] + 1 / fps))), 2)
        pictures = (picture.quantize() for picture in _pictures(run))
        options = {"duration": (10 * ticks).astype(int).tolist(), "loop": 0, "comment": provenance(run)}
        next(pictures).save(path, save_all=True, append_images=pictures, **options)
        return
    with av.open(str(path), "w") as container:
        container.metadata["comment"] = provenance(run)
        stream = container.add_stream(
            "libx264", Fraction(fps).limit_denominator(1001), {"crf": "18", "preset": "veryfast"}
        )
        stream.codec_context.time_base = Fraction(1, _TICKS_PER_S)
        for time, picture in zip(times, _pictures(run), strict=True):
            if time == 0:
                stream.codec_context.width, stream.codec_context.height = picture.size
            encoded = av.VideoFrame.from_image(picture)
            encoded.pts, encoded.time_base = round(time * _TICKS_PER_S), Fraction(1, _TICKS_PER_S)
            container.mux(stream.encode(encoded))
        container.mux(stream.encode())
