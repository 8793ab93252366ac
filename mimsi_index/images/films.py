"""Reads single frames of a film through PyAV, and decodes only the packets that they need.

A time is in milliseconds from the film's start. The frame *at* a time is the first in the file that is no earlier.
"""

from __future__ import annotations

import math
import os
import re
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import IO, Any, NoReturn

import numpy as np
from PIL import Image
from PIL.ExifTags import GPS, IFD, Base

from mimsi_index.images import cicp, kinds
from mimsi_index.images.keyframes import Packet
from mimsi_index.images.stored import Stored, Tags

MAX_FRAME_PIXELS = 70_000_000
MAX_HOURS = 24

_LACKING_MS = 1500  # a file that ends this much before its stated length is truncated
_PACKETS_HELD = 512
_COLOR_MATRICES = {1: "ITU709", 5: "ITU601", 6: "ITU601", 7: "SMPTE240M", 9: "BT2020"}  # by code point
_HD_HEIGHT = 720
# EXIF's orientations, by the signs of a, b, c and d in a display matrix.
_ORIENTATIONS = {
    (-1, 0, 0, 1): 2,
    (-1, 0, 0, -1): 3,
    (1, 0, 0, -1): 4,
    (0, 1, 1, 0): 5,
    (0, 1, -1, 0): 6,
    (0, -1, -1, 0): 7,
    (0, -1, 1, 0): 8,
}
_UNSET_CLOCKS = ("1904-01-01", "1970-01-01")
_POSITION = re.compile(r"([-+]\d\d?(?:\.\d+)?)([-+]\d{1,3}(?:\.\d+)?)(?!\d)")  # ISO 6709, in degrees


@contextmanager
def opened(stream: IO[bytes]) -> Iterator[Film]:
    """FFmpeg is given the stream and one of two demuxers, and no way to open anything that the file refers to."""
    stream.seek(0)
    demuxer = kinds.container_of(stream.read(kinds.SIGNATURE_BYTES))
    if demuxer is None:
        raise ValueError("it is not an MP4, MOV, WebM or MKV film" if stream.tell() else "it is empty")
    kinds.require(kinds.FILM)
    import av

    stream.seek(0)
    options = {"protocol_whitelist": "none", "enable_drefs": "0", "max_pixels": str(MAX_FRAME_PIXELS)}
    try:
        with av.open(_Unnamed(stream), "r", format=demuxer, options=options, io_open=_refuse) as container:
            yield Film(container)
    except (av.InvalidDataError, av.EOFError) as error:
        raise ValueError("the film is damaged or truncated") from error


def poster(stream: IO[bytes], size: int | None) -> Stored:
    """The frame in the middle, which is when a live photo's still was taken."""
    with opened(stream) as film:
        times = [packet.time for packet in film.packets()]
        ((_, frame),) = film.frames([(max(times) + max(min(times), 0)) // 2], size)
        return frame


class Film:
    """Not safe to share between threads."""

    def __init__(self, container: Any) -> None:
        from av.stream import Disposition

        videos = [own for own in container.streams.video if not own.disposition & Disposition.attached_pic]
        if not videos:
            raise ValueError("it holds no video")
        self._container, self._video = container, videos[0]
        self._decoder = self._video.codec_context
        if self._decoder is None:
            raise ValueError("its video codec is not supported")
        self._decoder.thread_count = 1
        self._decoder.options = {"max_pixels": str(MAX_FRAME_PIXELS)}
        self._start = container.start_time or 0  # in microseconds
        self._is_at_start = True
        self.pixels = self._decoder.width * self._decoder.height
        self.duration = (container.duration or 0) // 1000  # 0: a recording that was streamed does not say
        if self.pixels > MAX_FRAME_PIXELS:
            raise ValueError(f"its frames are past the limit of {MAX_FRAME_PIXELS // 10**6} megapixels")
        _check_length(self.duration)

    def packets(self) -> list[Packet]:
        """The video's packets in the order of the file. Reads all of it, and decodes nothing."""
        found, end = [], 0
        self._seek(0)
        for packet in self._container.demux():
            if packet.size and packet.pts is not None and not packet.is_corrupt:
                end = max(end, math.ceil(1000 * (packet.pts + (packet.duration or 0)) * packet.time_base))
                if packet.stream.index == self._video.index:
                    found.append(Packet(self._time(packet.pts), packet.is_keyframe, packet.size))
        if end < self.duration - _LACKING_MS:
            raise ValueError("the file is truncated")
        if not any(packet.is_keyframe for packet in found):
            raise ValueError("the film is damaged, or has no frames")
        _check_length(end - self._start // 1000)
        return found

    def frames(self, times: Iterable[int], size: int | None) -> Iterator[tuple[int, Stored]]:
        """The frame at each time, in order. With `size`, it may be reduced while both its sides keep that many."""
        wanted = deque(sorted(times))
        awaited: dict[int, list[int]] = {}  # the times that each packet in the decoder answers, by its timestamp
        held: list[Any] = []  # packets since the last keyframe, which are decoded only if a wanted one follows

        def decoded(packets: Iterable[Any]) -> Iterator[tuple[int, Stored]]:
            for packet in packets:
                is_needed = packet is None or packet.is_keyframe or packet.pts in awaited
                self._decoder.skip_frame = "DEFAULT" if is_needed else "NONREF"
                for frame in self._decoder.decode(packet):
                    yield from ((time, self._stored(frame, size)) for time in awaited.pop(frame.pts, ()))

        def finish() -> Iterator[tuple[int, Stored]]:
            if awaited:
                yield from decoded([None])
            if awaited:
                raise ValueError(f"the film is damaged at {min(awaited.values())[0] / 1000:g} s")
            self._decoder.flush_buffers()
            held.clear()

        self._seek(wanted[0] if wanted else 0)
        for packet in self._container.demux(self._video):
            if not wanted:
                break
            if not packet.size or packet.pts is None:
                continue
            if packet.is_keyframe:
                yield from finish()
            held.append(packet)
            while wanted and wanted[0] <= self._time(packet.pts):
                awaited.setdefault(packet.pts, []).append(wanted.popleft())
            if packet.pts in awaited or len(held) >= _PACKETS_HELD:
                yield from decoded(held)
                held.clear()
        yield from finish()
        if wanted:
            raise ValueError(f"the film ends before {wanted[0] / 1000:g} s")

    def _time(self, timestamp: int) -> int:
        """Rounded up, so that a player that seeks to it shows this frame and not the one before."""
        base = self._video.time_base
        microseconds = timestamp * base.numerator * 1_000_000 // base.denominator
        return -((self._start - microseconds) // 1000)

    def _seek(self, time: int) -> None:
        """To a keyframe at or before a time."""
        if time or not self._is_at_start:
            self._container.seek(self._start + 1000 * time)
        self._is_at_start = False

    def _stored(self, frame: Any, size: int | None) -> Stored:
        if frame.is_corrupt:
            raise ValueError(f"the film is damaged at {self._time(frame.pts) / 1000:g} s")
        aspect = float(self._video.sample_aspect_ratio or 1)
        width, height = round(frame.width * min(max(aspect, 1 / 4), 4)), frame.height
        factor = max(1, min(width, height) // (2 * size)) if size else 1
        matrix = _COLOR_MATRICES.get(frame.colorspace, "ITU709" if height >= _HD_HEIGHT else "ITU601")
        reduced = frame.reformat(
            width // factor, height // factor, "rgb24", src_colorspace=matrix, interpolation="AREA", threads=1
        )
        points = cicp.CodePoints(frame.color_primaries, frame.color_trc)
        tags = _tags(self._container.metadata) | {Base.Orientation: _orientation(frame)}
        return Stored(Image.fromarray(reduced.to_ndarray()), (width, height), tags, None, points)


class _Unnamed:
    """A stream without a name to resolve other names against, whose failed seeks are left to FFmpeg to report."""

    def __init__(self, stream: IO[bytes]) -> None:
        self.read, self.tell, self._stream = stream.read, stream.tell, stream

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        try:
            return self._stream.seek(offset, whence)
        except (OSError, ValueError):  # PyAV would print it
            return -1


def _refuse(*_: object) -> NoReturn:
    raise ValueError("it refers to another file")


def _check_length(milliseconds: int) -> None:
    if milliseconds > MAX_HOURS * 3_600_000:
        raise ValueError(f"it is past the limit of {MAX_HOURS} hours")


def _orientation(frame: Any) -> int:
    matrix = frame.side_data.get("DISPLAYMATRIX")
    if matrix is None:
        return 1
    turn = np.frombuffer(bytes(matrix), np.int32)[[0, 1, 3, 4]].astype(float)
    return _ORIENTATIONS.get(tuple(np.sign(turn * (np.abs(turn) > np.abs(turn).max() / 2)).astype(int).tolist()), 1)


def _tags(metadata: dict[str, str]) -> Tags:
    """A container's metadata as EXIF tags. Apple's time is by the camera's clock, and the standard one is in UTC."""
    own = {key.lower().rpartition("quicktime.")[2].removeprefix("com.android."): text for key, text in metadata.items()}
    time = own.get("creationdate") or own.get("creation_time", "")
    tags: Tags = {
        Base.DateTimeOriginal: "" if time.startswith(_UNSET_CLOCKS) else re.sub(r"(?<=[-+]\d\d)(?=\d\d$)", ":", time),
        Base.Make: (own.get("make") or own.get("manufacturer", "")).encode(errors="replace"),
        Base.Model: own.get("model", "").encode(errors="replace"),
    }
    if position := _POSITION.match(own.get("location.iso6709") or own.get("location", "")):
        tags[IFD.GPSInfo] = {GPS.GPSLatitude: [position[1]], GPS.GPSLongitude: [position[2]]}
    return tags
