"""A run as an MP4 or GIF: the full scan with its lines, beside the posterior mean with its saliency."""

import os
import re
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction
from functools import lru_cache
from pathlib import Path

import av
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from workbench.core.pictures import CALIPER_COLOUR, LINE_COLOUR, NO_STROKES
from workbench.core.run import Run
from workbench.core.timing import UNTIMED_FPS
from workbench.export.provenance import provenance
from workbench.export.summary import frame_reading

_LOWEST_PANE = 400
_TEXT_HEIGHT = 28
_TICKS_PER_S = 10_000
_GLOW = (
    (119, 33, 129, 0),
    (164, 48, 125, 33),
    (209, 66, 110, 67),
    (242, 99, 92, 100),
    (253, 151, 104, 133),
    (254, 203, 142, 167),
    (251, 252, 191, 200),
)
"""Saliency from none to its peak, as red, green, blue and opacity: the upper part of the magma colour map."""
_ENCODER = {"crf": "20", "preset": "ultrafast"}
_BATCH = 32
"""Frames that are drawn at once, which bounds the memory."""


class _Painter:
    """Draws any frame of a run, on any thread."""

    def __init__(self, run: Run) -> None:
        self._run, self._pictures = run, (pictures := run.modality.pictures(run.recording, run.settings))
        rows, columns = pictures.shape
        aspect = pictures.pixel_size[1] / pictures.pixel_size[0]
        self._zoom = max(1, _LOWEST_PANE / rows) * np.array([aspect, 1])
        self._size: tuple[int, int] = tuple(np.rint(self._zoom * (columns, rows)).astype(int).tolist())
        stops = np.linspace(0, 255, len(_GLOW))
        glow = np.stack([np.interp(np.arange(256), stops, part) for part in np.transpose(_GLOW)], axis=1)
        self._glow = glow.astype(np.uint8).tobytes()
        self._font = ImageFont.load_default(15)
        self._word = lru_cache(maxsize=1024)(self._draw_word)

    def __call__(self, frame: int) -> Image.Image:
        run, pictures, (width, height) = self._run, self._pictures, self._size
        step, belief = run.steps[frame], run.beliefs.read(frame, samples=False)
        first = pictures.acquired(frame, step.lines, belief) if run.is_live else pictures.full(frame)
        greys = [first, pictures.render(belief.mean)]
        if not (run.is_live or pictures.lines_cross_image):
            greys.append(pictures.acquired(frame, step.lines, belief))
        # H.264 in the form that every player shows needs even sides.
        across, down = (side + side % 2 for side in (len(greys) * width, height + _TEXT_HEIGHT))
        canvas = Image.new("L", (across, down))
        for index, grey in enumerate(greys):
            canvas.paste(self._pane(grey), (index * width, 0))
        self._write(canvas, frame)
        canvas = canvas.convert("RGB")
        glow = self._pane(255 * pictures.saliency(step, belief))
        if box := glow.getbbox():
            (glow := glow.crop(box)).putpalette(self._glow, "RGBA")
            canvas.paste(coloured := glow.convert("RGBA"), (width + box[0], box[1]), coloured)
        draw = ImageDraw.Draw(canvas)
        for index, strokes, colour in (
            (2 * (len(greys) - 2), pictures.rays(step.lines & ~step.lines.all()), LINE_COLOUR),
            (0, NO_STROKES if run.is_live else pictures.marks(step, reference=True), CALIPER_COLOUR),
            (1, pictures.marks(step, reference=False), CALIPER_COLOUR),
        ):
            for stroke in ((strokes[..., ::-1] + 0.5) * self._zoom + (index * width, 0)).reshape(-1, 4):
                draw.line(stroke.tolist(), colour, 2)
        return canvas

    def _pane(self, values: np.ndarray) -> Image.Image:
        picture = Image.fromarray(values.clip(0, 255).astype(np.uint8))
        return (
            picture if picture.size == self._size else picture.resize(self._size, Image.Resampling.BILINEAR)
        )

    def _write(self, canvas: Image.Image, frame: int) -> None:
        run, left = self._run, 8
        text = f"Frame {frame}, {run.steps[frame].lines.sum()} lines. {frame_reading(run, frame)}"
        text += ". Full scan corrected by hand" * (frame in run.uncorrected)
        # Setting type is slow, so each word and each digit is set once.
        for word in map(self._word, re.findall(r"\d|\D+", text)):
            canvas.paste(word, (left, self._size[1]))
            left += word.width

    def _draw_word(self, text: str) -> Image.Image:
        picture = Image.new("L", (round(self._font.getlength(text)), _TEXT_HEIGHT))
        ImageDraw.Draw(picture).text((0, 5), text, 255, self._font)
        return picture


def _drawn[Drawn](count: int, draw: Callable[[int], Drawn]) -> Iterator[Drawn]:
    """In order, on every core: nearly all of the drawing runs outside the interpreter's lock."""
    # The first frame fills the caches that the others share.
    yield draw(0)
    with ThreadPoolExecutor(os.cpu_count()) as threads:
        for start in range(1, count, _BATCH):
            yield from threads.map(draw, range(start, min(start + _BATCH, count)))


def _for_video(picture: Image.Image) -> av.VideoFrame:
    # Pillow holds four bytes a pixel, so this is a plain copy.
    pixels = np.frombuffer(picture.tobytes("raw", "RGBX"), np.uint8).reshape(picture.height, picture.width, 4)
    return av.VideoFrame.from_numpy_buffer(pixels, "rgba").reformat(format="yuv420p", threads=1)


def write_movie(run: Run, path: Path) -> None:
    """Plays at the recording's own rate where that is known."""
    fps, paint, count = run.fps or UNTIMED_FPS, _Painter(run), len(run.steps)
    times = np.arange(count) / fps if run.times_s is None else run.times_s - run.times_s[0]
    if path.suffix.lower() == ".gif":
        # A GIF counts hundredths of a second, and players slow down anything under two.
        ticks = np.maximum(np.diff(np.rint(100 * np.append(times, times[-1] + 1 / fps))), 2)
        pictures = _drawn(count, lambda frame: paint(frame).quantize())
        options = {"duration": (10 * ticks).astype(int).tolist(), "loop": 0, "comment": provenance(run)}
        next(pictures).save(path, save_all=True, append_images=pictures, **options)
        return
    with av.open(str(path), "w") as container:
        container.metadata["comment"] = provenance(run)
        stream = container.add_stream("libx264", Fraction(fps).limit_denominator(1001), _ENCODER)
        stream.codec_context.time_base = Fraction(1, _TICKS_PER_S)
        for time, encoded in zip(times, _drawn(count, lambda frame: _for_video(paint(frame))), strict=True):
            if time == 0:
                stream.codec_context.width, stream.codec_context.height = encoded.width, encoded.height
            encoded.pts, encoded.time_base = round(time * _TICKS_PER_S), Fraction(1, _TICKS_PER_S)
            container.mux(stream.encode(encoded))
        container.mux(stream.encode())
