"""What a file's name, or else its first bytes, say that it is. Needs no Pillow."""

import functools
import os
import re
from importlib.util import find_spec


def _extensions(text: bytes) -> frozenset[bytes]:
    return frozenset(text.split())


PICTURES = _extensions(
    b"jpg jpeg jpe jfif mpo png apng tif tiff btf webp gif avif avifs heic heif hif jp2 j2k jpf jpx bmp dib "
    b"pbm pgm ppm pnm jxl"
)
# RAW files are told by name, because most of them begin like a TIFF whose first page is a tiny preview.
RAW_FILES = _extensions(
    b"3fr ari arw bay cr2 cr3 crw dcr dng erf fff gpr iiq k25 kdc mdc mef mos mrw nef nrw orf ori pef raf raw "
    b"rw2 rwl sr2 srf srw x3f"
)
FILMS = _extensions(b"3g2 3gp f4v m4v mkv mov mp4 qt webm")
COMPANIONS = RAW_FILES | FILMS  # what a camera may save beside a picture, of the same shot
NO_PICTURES = _extensions(b"aae csv dop json m4a mp3 pdf pp3 tfw wav xml xmp zip")  # common, and not worth opening

RAW, FILM = "RAW", "FILM"
_EXTRAS = {RAW: ("a camera RAW file", "rawpy", "raw"), FILM: ("a film", "av", "films")}  # the module, and its extra

_OTHER_FILM = "It is a film in an unsupported container; convert it to MP4, MOV, WebM or MKV."
_UNSUPPORTED = "Its format is not supported; export it as JPEG, PNG or TIFF."
_BY_REASON = {
    _OTHER_FILM: b"360 asf avi braw divx dv flv insv m2t m2ts m2v mjpeg mjpg mpe mpeg mpg mts mxf ogv r3d rm rmvb tod "
    b"vob wmv y4m",
    _UNSUPPORTED: b"afphoto ai bpg cdr cur czi dcm dds dpx ecw emf eps exr fit fits flif fts hdr icns ico jls jng "
    b"jxr jxs kra ktx ktx2 mng nd2 nii ora pam pcd pct pcx pfm pict psb psd qoi ras sgi sid svg svgz tga wbmp wdp "
    b"wmf xbm xcf xpm",
    "It is a preview or mask of another file.": b"thm lrv lrf ovr msk",
}
REFUSED = {extension: reason for reason, extensions in _BY_REASON.items() for extension in extensions.split()}

_SIGNATURES = {
    "JPEG": rb"\xff\xd8\xff",
    RAW: rb"....ftypcrx |FUJIFILMCCD-RAW|IIR[OS]\x08|IIU\x00|II\*\x00....CR\x02|\x00MRM|FOVb|II....HEAPCCDR",
    "PNG": rb"\x89PNG\r\n\x1a\n",
    "TIFF": rb"II[*+]\x00|MM\x00[*+]",
    "WEBP": rb"RIFF....WEBP",
    "GIF": rb"GIF8[79]a",
    "AVIF": rb"....ftyp(....){0,8}avi[fs]",
    "HEIF": rb"....ftyp(hei[cxms]|hev[cxms]|mif1|msf1)",
    "JPEG2000": rb"\x00\x00\x00\x0cjP  |\xff\x4f\xff\x51",
    "BMP": rb"BM.{12}[\x0c\x28\x34\x38\x40\x6c\x7c]\x00\x00\x00",
    "PPM": rb"P[1-6]\s+[#\d]",
    "JPEGXL": rb"\xff\x0a|\x00\x00\x00\x0cJXL ",
    FILM: rb"....ftyp(?!M4[ABP])|\x1aE\xdf\xa3",
}
_DEMUXERS = {"mov": rb"....(ftyp|moov|mdat|wide|free|skip|pnot)", "matroska": rb"\x1aE\xdf\xa3"}
_REFUSED_SIGNATURES = {
    _OTHER_FILM: rb"RIFF....AVI |FLV\x01|\x00\x00\x01[\xba\xb3]|G[\x40\x1f].{186}G.{187}G",
    _UNSUPPORTED: rb"8BPS|qoif|v/1\x01|#\?RADIANCE|gimp xcf|SIMPLE  =|.{128}DICM",
}
SIGNATURE_BYTES = 384


def format_of(head: bytes) -> str | None:
    """The readable format that a file's first `SIGNATURE_BYTES` bytes announce, if any."""
    return _first_match(_SIGNATURES, head)


def container_of(head: bytes) -> str | None:
    """FFmpeg's name for the container of a film that begins with these bytes."""
    return _first_match(_DEMUXERS, head)


def extension_of(path: bytes) -> bytes:
    """In lower case, without its dot."""
    return os.path.splitext(path)[1][1:].lower()  # noqa: PTH122 (bytes)


def is_companion(path: bytes) -> bool:
    return extension_of(path) in COMPANIONS


def lacking_extra(kind: str) -> str | None:
    """Why files of the kind `RAW` or `FILM` cannot be read in this installation. None if they can."""
    what, module, extra = _EXTRAS[kind]
    return None if find_spec(module) else f"It is {what}. To read it, run: pip install 'mimsi-index[{extra}]'"


def require(kind: str) -> None:
    if reason := lacking_extra(kind):
        raise ValueError(reason.replace("It", "it", 1))


def refusal_of(head: bytes) -> str | None:
    """Why the picture or film that begins with these bytes cannot be read. None if it can, or is neither."""
    return None if format_of(head) else _first_match(_REFUSED_SIGNATURES, head)


def _first_match(patterns: dict[str, bytes], head: bytes) -> str | None:
    for key, pattern in patterns.items():
        if _compiled(pattern).match(head):
            return key
    return None


@functools.cache
def _compiled(pattern: bytes) -> re.Pattern[bytes]:
    return re.compile(pattern, re.DOTALL)
