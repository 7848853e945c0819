"""DICOM pixel data, a frame at a time. Frames are counted in the data, since headers get the count wrong."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np
from PIL import Image
from pydicom import Dataset, uid
from pydicom.dataelem import RawDataElement
from pydicom.encaps import encapsulate, generate_fragments, parse_basic_offsets
from pydicom.pixels import apply_color_lut, as_pixel_options, get_decoder

from workbench.core.errors import InputError

Samples = Callable[[Sequence[int]], Iterator[np.ndarray]]
"""Indices to frames of stored values, (rows, columns) or (rows, columns, 3), with no colour conversion."""

# The first bytes of a JPEG or JPEG-LS stream, a JPEG 2000 stream and a JP2 file.
FRAME_STARTS = (b"\xff\xd8\xff", b"\xff\x4f\xff\x51", b"\x00\x00\x00\x0cjP  ")
UNDEFINED_LENGTH = 0xFFFFFFFF


def open_pixels(path: Path, dataset: Dataset) -> tuple[int, Samples]:
    """The number of frames, and a function that decodes some of them."""
    syntax = dataset.file_meta.TransferSyntaxUID
    try:
        is_supported = get_decoder(syntax).is_available
    except NotImplementedError:
        is_supported = False
    if not is_supported:
        raise InputError(f"its compression is not supported ({syntax.name})")
    count, samples = _compressed(path, dataset) if syntax.is_encapsulated else _uncompressed(path, dataset)
    if count == 0:
        raise InputError("the DICOM file is truncated: it holds no whole frame")
    return count, samples


def _compressed(path: Path, dataset: Dataset) -> tuple[int, Samples]:
    syntax = dataset.file_meta.TransferSyntaxUID
    element = dataset.get_item("PixelData", keep_deferred=True)
    assert isinstance(element, RawDataElement)
    # Where each frame's fragments lie in the file, so that a long cine is never held whole.
    spans: list[list[tuple[int, int]]] = []
    with path.open("rb") as file:
        file.seek(element.value_tell)
        parse_basic_offsets(file)
        for fragment in generate_fragments(file):
            if syntax == uid.RLELossless or fragment.startswith(FRAME_STARTS):
                spans.append([])
            spans[-1].append((file.tell() - len(fragment), len(fragment)))
    options = as_pixel_options(dataset, number_of_frames=1)
    options.pop("extended_offsets", None)
    # Decoders upsample chroma differently, so the usual lossy format always goes through the same one.
    plugin = "pillow" if syntax == uid.JPEGBaseline8Bit else ""

    def samples(indices: Sequence[int]) -> Iterator[np.ndarray]:
        with path.open("rb") as file:
            for index in indices:
                stream = b""
                for start, length in spans[index]:
                    file.seek(start)
                    stream += file.read(length)
                frame = encapsulate([stream])
                yield get_decoder(syntax).as_array(frame, raw=True, decoding_plugin=plugin, **options)[0]

    return len(spans), samples


def _uncompressed(path: Path, dataset: Dataset) -> tuple[int, Samples]:
    element = dataset.get_item("PixelData", keep_deferred=True)
    assert isinstance(element, RawDataElement)
    syntax = dataset.file_meta.TransferSyntaxUID
    if element.length == UNDEFINED_LENGTH:
        raise InputError("its pixels are compressed, but the header that says how is missing")
    if not syntax.is_deflated and element.value_tell + element.length > path.stat().st_size:
        raise InputError("the DICOM file is truncated")
    samples_per_pixel = 2 if dataset.PhotometricInterpretation == "YBR_FULL_422" else dataset.SamplesPerPixel
    count = element.length // (
        dataset.Rows * dataset.Columns * samples_per_pixel * dataset.BitsAllocated // 8
    )
    if count > (dataset.get("NumberOfFrames") or count):
        raise InputError(
            "holds more pixel data than its frames need, as a 3D or 4D export does; export a 2D clip"
        )
    options = as_pixel_options(
        dataset, number_of_frames=count, pixel_keyword="PixelData", pixel_vr=element.VR
    )

    def samples(indices: Sequence[int]) -> Iterator[np.ndarray]:
        with path.open("rb") as file:
            file.seek(element.value_tell)
            # The decoder seeks to each frame of a stream; a deflated file can only be read whole.
            source = dataset.PixelData if syntax.is_deflated else file
            for index in indices:
                yield get_decoder(syntax).as_array(source, index=index, raw=True, **options)[0]

    return count, samples


def painter(dataset: Dataset) -> Callable[[np.ndarray], Image.Image]:
    """A function from one frame of stored values to the picture that the screen showed."""
    interpretation = dataset.PhotometricInterpretation
    if interpretation == "PALETTE COLOR":
        palette = _palette(dataset)
        return lambda samples: Image.fromarray(palette.take(samples, axis=0, mode="clip"))

    def paint(samples: np.ndarray) -> Image.Image:
        pixels = _to_bytes(samples, dataset.BitsStored)
        if pixels.ndim == 2:
            return Image.fromarray(255 - pixels if interpretation == "MONOCHROME1" else pixels)
        mode = "YCbCr" if _is_luma_and_chroma(pixels) else "RGB"
        return Image.frombytes(mode, (pixels.shape[1], pixels.shape[0]), pixels.tobytes())

    return paint


def _palette(dataset: Dataset) -> np.ndarray:
    """uint8 (stored values, 3)."""
    colours = apply_color_lut(np.arange(2**dataset.BitsStored), dataset)[:, :3]
    # pydicom reads a plain table as little-endian whatever the file's byte order.
    if (
        not dataset.file_meta.TransferSyntaxUID.is_little_endian
        and "RedPaletteColorLookupTableData" in dataset
    ):
        colours = colours.byteswap()
    # Tables declared as 16-bit often hold 8-bit entries.
    return _to_bytes(colours, 16 if colours.max() > 255 else 8)


def _to_bytes(values: np.ndarray, bits: int) -> np.ndarray:
    return values if values.dtype == np.uint8 else (values.clip(0) >> max(bits - 8, 0)).astype(np.uint8)


def _is_luma_and_chroma(pixels: np.ndarray) -> bool:
    """Tags and JPEG markers both lie about this, but a scanner's screen is mostly black or grey."""
    sparse = np.moveaxis(pixels[::8, ::8], -1, 0).astype(np.int16, order="C")
    colour_if_chroma = np.abs(sparse[1:] - 128).mean()
    colour_if_rgb = np.abs(sparse[1:] - sparse[:1]).mean()
    return bool(colour_if_chroma < colour_if_rgb)
