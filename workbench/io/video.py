"""AVI, MP4, MOV, MKV, WebM, WMV and GIF, through PyAV."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import dropwhile, islice
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer
from PIL import Image

from workbench.core.errors import InputError
from workbench.echo.recording import PLAYBACK_TIMES
from workbench.io.clip import Clip, Layout
from workbench.io.limits import require_sides

# FFmpeg goes by content, and would otherwise play a text file or a playlist that is named like a video.
CONTAINERS = "avi,gif,mov,matroska,asf,mpeg,mpegts"
# Seeking pays only if it skips at least this many frames.
SHORTEST_JUMP = 16


def open_video(path: Path) -> Clip:
    """Counts and times the frames that the file really holds, whatever its header says."""
    with _opened(path) as container:
        stream = container.streams.video[0]
        require_sides(stream.codec_context.height, stream.codec_context.width)
        packets = [
            (packet.dts if packet.pts is None else packet.pts, packet.is_corrupt, packet.is_keyframe)
            for packet in container.demux(stream)
            if packet.size and not packet.is_discard
        ]
        stamps = [stamp for stamp, is_corrupt, _ in packets if not is_corrupt]
        is_gif = container.format.name == "gif"
        if is_gif and not _has_gif_trailer(path):
            stamps = stamps[:-1]
        # Other containers stamp packets in the order of decoding, which is not always that of the frames.
        can_seek = (
            container.format.name.startswith(("mov", "matroska")) or not stream.codec_context.has_b_frames
        )
        # AVI declares its dropped frames too, and MP4 those that an edit list hides.
        declared, tick = stream.frames, stream.time_base
        is_cut = len(stamps) < len(packets) or _ends_early(container, stamps)
        aspect = float(stream.sample_aspect_ratio or 1)
    if not stamps:
        raise InputError("the video is truncated or holds no frames")
    if aspect != 1 and _is_on_its_side(path):
        aspect = 1 / aspect

    notes = ["Video has no physical scale, so lengths are in pixels."]
    if is_cut:
        of_declared = "" if is_gif else f" of {declared} declared"
        notes.append(f"The file is cut short: it holds {len(stamps)} whole frames{of_declared}.")
    times_s, keys = None, {}
    if is_gif:
        notes.append("GIF timing is not the acquisition's, so the frames have no times.")
    elif tick and len(set(stamps) - {None}) == len(stamps):
        ticks = np.sort(np.array(stamps))
        times_s = (ticks - ticks[0]) * float(tick)
        if can_seek and not is_cut:
            keys = {int(ticks.searchsorted(stamp)): stamp for stamp, _, is_key in packets if is_key and stamp}
        notes.append(PLAYBACK_TIMES)
    else:
        notes.append("The video's timestamps are missing or repeat, so the frames have no times.")
    return Clip(len(stamps), partial(_frames, path, keys), Layout(aspect=aspect), times_s, tuple(notes))


def _has_gif_trailer(path: Path) -> bool:
    """FFmpeg does not mark half a GIF frame as corrupt."""
    with path.open("rb") as file:
        file.seek(max(path.stat().st_size - 512, 0))
        return file.read().rstrip(b"\0\r\n").endswith(b"\0;")


def _ends_early(container: InputContainer, stamps: list[int | None]) -> bool:
    stream = container.streams.video[0]
    if not stamps or len(stamps) >= stream.frames:
        return False
    if container.format.name == "avi":
        return max(stamp or 0 for stamp in stamps) + 1 < stream.frames
    return not stream.duration or max(stamp or 0 for stamp in stamps) < stream.duration * (
        1 - 2 / len(stamps)
    )


def _frames(path: Path, keys: dict[int, int], indices: Sequence[int]) -> Iterator[Image.Image]:
    """`keys` gives the timestamps of the key frames by index, where those can be trusted for seeking."""
    starts = [0, *sorted(keys)]
    with _opened(path) as container:
        decoded, position = _decoded(container), 0
        for index in indices:
            key = starts[bisect_right(starts, index) - 1]
            if key >= position + SHORTEST_JUMP:
                container.seek(keys[key], stream=container.streams.video[0])
                decoded, position = _decoded(container, keys[key]), key
            frame = next(islice(decoded, index - position, None), None)
            if frame is None:
                return
            position = index + 1
            yield Image.fromarray(_upright(frame))


def _display_matrix(frame: av.VideoFrame) -> np.ndarray:
    """(2, 2): a stored (x, y) times this is where a player shows it (ISO/IEC 14496-12, the track header)."""
    stored = frame.side_data.get("DISPLAYMATRIX")
    return np.eye(2) if stored is None else np.frombuffer(bytes(stored), np.int32).reshape(3, 3)[:2, :2]


def _swaps_axes(matrix: np.ndarray) -> bool:
    return bool(abs(matrix[0, 1]) > abs(matrix[0, 0]))


def _upright(frame: av.VideoFrame) -> np.ndarray:
    """uint8 (rows, columns, 3). Phones store what the sensor saw, with the turn or mirroring to apply."""
    pixels, matrix = frame.to_ndarray(format="rgb24"), _display_matrix(frame)
    if _swaps_axes(matrix):
        pixels, matrix = pixels.swapaxes(0, 1), matrix[::-1]
    return pixels[:: -1 if matrix[1, 1] < 0 else 1, :: -1 if matrix[0, 0] < 0 else 1]


def _is_on_its_side(path: Path) -> bool:
    """The pixels' aspect is given for the stored picture, so a quarter turn inverts it."""
    with _opened(path) as container:
        first = next(_decoded(container), None)
        return first is not None and _swaps_axes(_display_matrix(first))


def _decoded(container: InputContainer, start: int | None = None) -> Iterator[av.VideoFrame]:
    """From the timestamp `start`, since a seek may land before it."""
    stream = container.streams.video[0]
    whole_packets = (packet for packet in container.demux(stream) if not packet.is_corrupt)
    frames = (frame for packet in whole_packets for frame in stream.decode(packet))
    return dropwhile(lambda frame: start is not None and frame.pts is not None and frame.pts < start, frames)


@contextmanager
def _opened(path: Path) -> Iterator[InputContainer]:
    try:
        with av.open(str(path.resolve()), options={"format_whitelist": CONTAINERS}) as container:
            if not container.streams.video:
                raise InputError("the file holds no video stream")
            if container.streams.video[0].codec_context is None:
                raise InputError("the video's codec is not supported")
            yield container
    except av.FFmpegError as error:
        raise InputError("not a readable video: it is truncated, damaged or another kind of file") from error
