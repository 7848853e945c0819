"""Synthetic scans, and writers that put them in DICOM and video files."""

import zlib
from fractions import Fraction
from io import BytesIO

import av
import numpy as np
from PIL import Image, ImageDraw, ImageFont
from pydicom import Dataset, uid
from pydicom.dataset import FileMetaDataset
from pydicom.encaps import encapsulate
from pydicom.fileset import FileSet
from scipy import ndimage

from workbench.echo.resample import sector_mask
from workbench.echo.sector import Sector

SHAPE = (180, 240)
SECTOR = Sector(apex=(10.0, 120.0), angles=(-0.7, 0.7), radii=(0.0, 160.0))


def fan_clip(sector=SECTOR, shape=SHAPE, count=6, level=110, background=0, seed=0):
    """uint8 (count, rows, columns): speckle of mean `level`, new every frame, with a dark cavity."""
    noise = np.random.default_rng(seed).standard_normal((count, *shape))
    grain = shape[0] / 150
    speckle = ndimage.gaussian_filter(noise, (0, grain, grain))
    tissue = level * (1 + 0.25 * speckle / speckle.std())
    depth, line = sector.from_pixels(*np.indices(shape))
    cavity = np.hypot((depth - 140) / 25, (line - 128) / 60) < 1
    echoes = tissue.clip(0) * (sector_mask(sector, shape) & ~cavity)
    return (background + echoes).clip(0, 255).astype(np.uint8)


def beamed_clip(sector, shape=SHAPE, count=4):
    """uint8 (count, rows, columns): speckle that is smeared across the beams, as a probe's is."""
    noise = ndimage.gaussian_filter(
        np.random.default_rng(0).standard_normal((count, 256, 256)), (0, 0.7, 2.5)
    )
    polar = (90 * np.exp(0.5 * noise / noise.std())).clip(10, 255)
    places = sector.from_pixels(*np.indices(shape))
    screens = np.stack([ndimage.map_coordinates(frame, places, order=1, mode="nearest") for frame in polar])
    return (screens * sector_mask(sector, shape)).astype(np.uint8)


def cut(path, share):
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * share)])
    return path


def to_rgb(frames, tint=(1, 1, 1)):
    return (frames[..., None] * np.array(tint)).astype(np.uint8)


def text_mask(shape, text, row, column, size=12):
    """float (rows, columns) from 0 to 1: antialiased lettering, its top left at the given pixel."""
    image = Image.new("L", shape[::-1])
    ImageDraw.Draw(image).text((column, row), text, fill=255, font=ImageFont.load_default(size))
    return np.asarray(image) / 255


def burn(frames, mask, colour=255):
    """Draw `colour` through `mask` on every grey or RGB frame."""
    mask = mask[..., None] if frames.ndim == 4 else mask
    return np.rint(frames * (1 - mask) + np.array(colour) * mask).astype(np.uint8)


def region(box=(0, 0, SHAPE[1] - 1, SHAPE[0] - 1), delta=(0.03, 0.03), **tags):
    """A calibrated 2D tissue region. `box`: left, top, right, bottom; `delta`: cm a row and a column."""
    item = Dataset()
    item.RegionSpatialFormat = item.RegionDataType = 1
    item.RegionLocationMinX0, item.RegionLocationMinY0, item.RegionLocationMaxX1, item.RegionLocationMaxY1 = (
        box
    )
    item.PhysicalUnitsXDirection = item.PhysicalUnitsYDirection = 3
    item.PhysicalDeltaY, item.PhysicalDeltaX = delta
    item.update(tags)
    return item


def write_dicom(path, frames, regions=(), jpeg=None, fragments=1, syntax=uid.ExplicitVRLittleEndian, **tags):
    """Write (count, rows, columns[, 3]) frames. `jpeg` holds Pillow's options for a baseline stream a frame.

    `tags` are set last, by keyword; None removes one.
    """
    dataset = Dataset()
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = syntax if jpeg is None else uid.JPEGBaseline8Bit
    dataset.SOPClassUID, dataset.SOPInstanceUID = uid.UltrasoundMultiFrameImageStorage, "1.2.3"
    dataset.Modality, dataset.PatientName = "US", "Doe^Jane"
    dataset.NumberOfFrames, dataset.Rows, dataset.Columns = frames.shape[:3]
    dataset.BitsAllocated = dataset.BitsStored = 8 * frames.itemsize
    dataset.HighBit, dataset.PixelRepresentation = dataset.BitsStored - 1, 0
    dataset.SamplesPerPixel, dataset.PhotometricInterpretation = 1, "MONOCHROME2"
    if frames.ndim == 4:
        dataset.SamplesPerPixel, dataset.PlanarConfiguration = 3, 0
        dataset.PhotometricInterpretation = "RGB" if jpeg is None else "YBR_FULL_422"
    if regions:
        dataset.SequenceOfUltrasoundRegions = list(regions)
    if jpeg is None:
        dataset.PixelData = frames.tobytes()
    else:
        dataset.PixelData = encapsulate([_jpeg(frame, jpeg) for frame in frames], fragments, has_bot=False)
    dataset.update({keyword: value for keyword, value in tags.items() if value is not None})
    for keyword in (keyword for keyword, value in tags.items() if value is None):
        delattr(dataset, keyword)
    dataset.save_as(path, enforce_file_format=True)
    return path


def write_disc(folder, clips):
    """A file set with a file for each of the `clips`; returns its DICOMDIR."""
    files = FileSet()
    for number, frames in enumerate(clips, start=1):
        tags = {
            "PatientID": "0",
            "StudyDate": "20200101",
            "StudyTime": "120000",
            "StudyID": "1",
            "SeriesNumber": 1,
        }
        tags |= {"StudyInstanceUID": "1.2", "SeriesInstanceUID": "1.3", "SOPInstanceUID": f"1.4.{number}"}
        files.add(write_dicom(folder / "clip.dcm", frames, InstanceNumber=number, **tags))
    files.write(folder / "disc")
    return folder / "disc" / "DICOMDIR"


def _jpeg(frame, options):
    stream = BytesIO()
    Image.fromarray(frame).save(stream, "JPEG", **{"quality": 95} | options)
    return stream.getvalue()


def write_video(
    path, frames, times_ms=None, codec="libx264", aspect=1, crf=12, turn=None, **container_options
):
    """Write grey or RGB frames of even size, 40 ms apart unless timed; the suffix picks the container.

    `turn` tells a player the degrees to turn the picture anticlockwise, and whether to mirror it then.
    """
    times_ms = range(0, 40 * len(frames), 40) if times_ms is None else times_ms
    with av.open(str(path), "w", options=container_options) as container:
        stream = container.add_stream(codec, rate=25, options={"crf": str(crf), "preset": "veryfast"})
        stream.codec_context.height, stream.codec_context.width = frames.shape[1:3]
        stream.codec_context.pix_fmt = "yuvj420p" if codec == "mjpeg" else "yuv420p"
        stream.codec_context.thread_count = 1
        stream.codec_context.sample_aspect_ratio = Fraction(aspect)
        if turn:
            stream.set_display_rotation(turn[0], hflip=turn[1])
        if codec == "libx264":
            stream.codec_context.time_base = Fraction(1, 1000)
        elif codec != "libvpx-vp9":
            stream.codec_context.qmax = 3
        for pixels, time_ms in zip(frames, times_ms, strict=True):
            frame = av.VideoFrame.from_image(Image.fromarray(pixels))
            frame.pts, frame.time_base = time_ms, Fraction(1, 1000)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def write_metaimage(path, frames, spacing="1 1 1", compressed=False):
    """uint8 (count, rows, columns); an .mhd gets a .raw beside it."""
    data = zlib.compress(frames.tobytes()) if compressed else frames.tobytes()
    is_local = path.suffix.lower() == ".mha"
    header = (
        f"ObjectType = Image\nNDims = 3\nCompressedData = {compressed}\nElementSpacing = {spacing}\n"
        f"DimSize = {' '.join(map(str, frames.shape[::-1]))}\nElementType = MET_UCHAR\n"
        f"ElementDataFile = {'LOCAL' if is_local else path.with_suffix('.raw').name}\n"
    )
    path.write_bytes(header.encode() + (data if is_local else b""))
    if not is_local:
        path.with_suffix(".raw").write_bytes(data)
    return path


def write_pictures(folder, frames, suffix=".png"):
    folder.mkdir()
    for index, frame in enumerate(frames):
        Image.fromarray(frame).save(folder / f"frame{index}{suffix}")
    return folder


def write_gif(path, frames):
    first, *others = (Image.fromarray(frame) for frame in frames)
    first.save(path, "GIF", save_all=True, append_images=others, duration=100)
    return path
