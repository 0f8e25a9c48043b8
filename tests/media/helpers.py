"""Writers of unusual image and video files, and a scan of a directory."""

import struct
from pathlib import Path

import av
import numpy as np
from PIL import Image

from alenv.media.files import find_files
from alenv.media.frame_index import build_frame_index
from alenv.media.image_files import ImageFileSource, create_image_frames
from alenv.media.registry import find_container_sources
from alenv.media.scan import ScanCache, ScanOptions

KEEP_ALL = {"min_change": 0, "fps": 10_000, "detects_faults": False}


def scan_location(location, cache=None, **options):
    options = ScanOptions(**options)
    frames = create_image_frames(find_files(location), levels=options.levels)
    sources = [ImageFileSource(frames), *find_container_sources(location).values()]
    return build_frame_index(sources, cache or ScanCache(), options)


def read_color(entry):
    return entry.frame.read_pixels(entry.size).color


def save_pages(path, arrays, **options):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    first, *others = map(Image.fromarray, arrays)
    first.save(path, save_all=True, append_images=others, **options)


def save_16_bit_color(path, values):
    """Write [height, width, 3] uint16 with FFmpeg, since Pillow cannot."""
    codec = {".png": "png", ".tif": "tiff", ".ppm": "ppm"}[Path(path).suffix]
    context = av.CodecContext.create(codec, "w")
    context.height, context.width = values.shape[:2]
    context.pix_fmt = "rgb48le" if codec == "tiff" else "rgb48be"
    frame = av.VideoFrame.from_ndarray(values, "rgb48le").reformat(format=context.pix_fmt)
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_bytes(b"".join(map(bytes, [*context.encode(frame), *context.encode(None)])))


def write_streams(path, sequences, codec="ffv1", pixel_format="bgr0", audio=False, **attributes):
    """Write one stream of one frame per second for each sequence of 8-bit or 16-bit RGB arrays."""
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w") as container:
        streams = [container.add_stream(codec, 1) for _ in sequences]
        for stream, arrays in zip(streams, sequences):
            context = stream.codec_context
            context.height, context.width = arrays[0].shape[:2]
            for name, value in {"pix_fmt": pixel_format, **attributes}.items():
                setattr(context, name, value)
        if audio:
            stream = container.add_stream("pcm_s16le", 8000, layout="mono")
            samples = av.AudioFrame.from_ndarray(np.zeros((1, 80), np.int16), "s16", "mono")
            samples.sample_rate = 8000
            container.mux(stream.encode(samples))
        for stream, arrays in zip(streams, sequences):
            for array in arrays:
                input_format = "rgb48le" if array.dtype == np.uint16 else "rgb24"
                container.mux(stream.encode(av.VideoFrame.from_ndarray(array.copy(), input_format)))
            container.mux(stream.encode())


def set_display_matrix(path, xx, xy, yx, yy):
    """Overwrite the matrix in the version-0 track header of a MOV or MP4 file."""
    content = bytearray(Path(path).read_bytes())
    values = (xx << 16, xy << 16, 0, yx << 16, yy << 16, 0, 0, 0, 1 << 30)
    struct.pack_into(">9i", content, content.rindex(b"tkhd") + 44, *values)
    Path(path).write_bytes(content)
