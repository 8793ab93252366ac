"""What a file's name, or else its first bytes, say that it is. Needs no Pillow."""

import re


def _extensions(text: bytes) -> frozenset[bytes]:
    return frozenset(text.split())


PICTURES = _extensions(
    b"jpg jpeg jpe jfif mpo png apng tif tiff btf webp gif avif avifs heic heif hif jp2 j2k jpf jpx bmp dib "
    b"pbm pgm ppm pnm"
)
NO_PICTURES = _extensions(b"aae csv dop json m4a mp3 pdf pp3 tfw wav xml xmp zip")  # common, and not worth opening

_FILM = "It is a film, and films are not supported; export its frames as pictures."
_RAW = "It is a camera RAW file; export it as JPEG or TIFF."
_UNSUPPORTED = "Its format is not supported; export it as JPEG, PNG or TIFF."
# RAW files are told by name, because most of them begin like a TIFF whose first page is a tiny preview.
_BY_REASON = {
    _RAW: b"3fr ari arw bay cr2 cr3 crw dcr dng erf fff gpr iiq k25 kdc mdc mef mos mrw nef nrw orf ori pef raf raw "
    b"rw2 rwl sr2 srf srw x3f",
    _FILM: b"360 3g2 3gp asf avi braw divx dv f4v flv insv lrv m2t m2ts m2v m4v mjpeg mjpg mkv mov mp4 mpe mpeg mpg "
    b"mts mxf ogv qt r3d rm rmvb tod vob webm wmv y4m",
    _UNSUPPORTED: b"afphoto ai bpg cdr cur czi dcm dds dpx ecw emf eps exr fit fits flif fts hdr icns ico jls jng jxl "
    b"jxr jxs kra ktx ktx2 mng nd2 nii ora pam pcd pct pcx pfm pict psb psd qoi ras sgi sid svg svgz tga wbmp wdp "
    b"wmf xbm xcf xpm",
    "It is a preview or mask of another file.": b"thm ovr msk",
}
REFUSED = {extension: reason for reason, extensions in _BY_REASON.items() for extension in extensions.split()}

_SIGNATURES = {
    "JPEG": rb"\xff\xd8\xff",
    "PNG": rb"\x89PNG\r\n\x1a\n",
    "TIFF": rb"II[*+]\x00|MM\x00[*+]",
    "WEBP": rb"RIFF....WEBP",
    "GIF": rb"GIF8[79]a",
    "AVIF": rb"....ftyp(....){0,8}avi[fs]",
    "HEIF": rb"....ftyp(hei[cxms]|hev[cxms]|mif1|msf1)",
    "JPEG2000": rb"\x00\x00\x00\x0cjP  |\xff\x4f\xff\x51",
    "BMP": rb"BM.{12}[\x0c\x28\x34\x38\x40\x6c\x7c]\x00\x00\x00",
    "PPM": rb"P[1-6]\s+[#\d]",
}
_REFUSED_SIGNATURES = {
    _RAW: rb"....ftypcrx |FUJIFILMCCD-RAW|IIR[OS]\x08|IIU\x00",
    _FILM: rb"....ftyp(?!M4[ABP])|\x1aE\xdf\xa3|RIFF....AVI |FLV\x01|\x00\x00\x01[\xba\xb3]|G[\x40\x1f].{186}G.{187}G",
    _UNSUPPORTED: rb"\xff\x0a|\x00\x00\x00\x0cJXL |8BPS|qoif|v/1\x01|#\?RADIANCE|gimp xcf|SIMPLE  =|.{128}DICM",
}
SIGNATURE_BYTES = 384


def format_of(head: bytes) -> str | None:
    """The readable picture format that a file's first `SIGNATURE_BYTES` bytes announce, if any."""
    return _first_match(_SIGNATURES, head)


def refusal_of(head: bytes) -> str | None:
    """Why the picture or film that begins with these bytes cannot be read. None if it can, or is neither."""
    return None if format_of(head) else _first_match(_REFUSED_SIGNATURES, head)


def _first_match(patterns: dict[str, bytes], head: bytes) -> str | None:
    return next((key for key, pattern in patterns.items() if re.match(pattern, head, re.DOTALL)), None)
