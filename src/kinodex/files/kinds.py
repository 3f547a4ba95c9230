"""Which files are worth opening."""

import os

VIDEO_SUFFIXES = frozenset(
    ".264 .265 .3g2 .3gp .asf .avi .dav .divx .dv .dvr-ms .f4v .flv .gif .h264 .h265 .hevc .insv .lrv .m1v .m2t "
    ".m2ts .m2v .m4v .mjpeg .mjpg .mk3d .mkv .mod .mov .mp4 .mpe .mpeg .mpg .mts .mxf .nut .ogm .ogv .qt .rm "
    ".rmvb .tod .tp .trp .ts .vob .vro .webm .wmv .wtv .xvid .y4m".split()
)
SUBTITLE_SUFFIXES = frozenset(".ass .dfxp .sami .sbv .smi .srt .ssa .sub .ttml .vtt".split())
CAMERA_RAW_SUFFIXES = {".ari": "ARRIRAW", ".braw": "BRAW", ".crm": "Cinema RAW Light", ".nev": "N-RAW", ".r3d": "R3D"}


def suffix_of(path: str) -> str:
    return os.path.splitext(path)[1].lower()


def looks_like_video(path: str) -> bool:
    suffix = suffix_of(path)
    return suffix in VIDEO_SUFFIXES or suffix in CAMERA_RAW_SUFFIXES
