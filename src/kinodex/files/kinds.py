"""What a file's extension says of it. One that is in no list here is judged by its first bytes."""

import os

VIDEO_SUFFIXES = frozenset(
    ".264 .265 .360 .3g2 .3gp .3gp2 .3gpp .3gpp2 .asf .avi .dav .divx .dv .dvr-ms .f4v .flv .gif .h264 .h265 .hevc "
    ".insv .ivf .lrf .lrv .m1v .m2p .m2t .m2ts .m2v .m4v .mjpeg .mjpg .mk3d .mkv .mod .mov .mp4 .mpe .mpeg .mpg .mts "
    ".mxf .nut .ogm .ogv .osv .qt .rm .rmvb .tod .tp .trp .ts .vob .vro .webm .wmv .wtv .xvid .y4m".split()
)
SHARED_WITH_TEXT = frozenset((".mod", ".mts", ".ts"))
"""TypeScript and Go use these too."""
OTHER_SUFFIXES = frozenset(
    # Pictures, sound, documents, code, archives and projects: too many in a user's folders to open each at every scan.
    ".arw .avif .bmp .cr2 .cr3 .dng .dpx .exr .gpr .heic .heif .ico .insp .jpe .jpeg .jpg .jxl .nef .orf .pef .png "
    ".psd .raf .rw2 .svg .tga .thm .tif .tiff .webp "
    ".aac .ac3 .aif .aiff .caf .flac .m4a .m4b .mka .mp3 .oga .opus .wav .wma "
    ".aae .csv .doc .docx .htm .html .ini .json .jsonl .log .md .nfo .pdf .plist .ppt .pptx .rtf .toml .tsv .txt .xls "
    ".xlsx .xml .xmp .yaml .yml "
    ".c .cjs .cpp .css .dll .exe .go .h .java .js .jsx .map .mjs .npy .npz .parquet .pkl .py .pyc .rs .sh .so .tsx "
    ".7z .db .dmg .gz .iso .rar .sqlite .tar .xz .zip "
    ".aaf .aep .bup .cfa .cube .drp .edl .fcpxml .idx .ifo .otf .otio .pek .prproj .ttf".split()
)
SUBTITLE_SUFFIXES = frozenset(".ass .dfxp .sami .sbv .smi .srt .ssa .sub .ttml .vtt".split())
CAMERA_RAW_SUFFIXES = {".ari": "ARRIRAW", ".braw": "BRAW", ".crm": "Cinema RAW Light", ".nev": "N-RAW", ".r3d": "R3D"}


def suffix_of(path: str) -> str:
    """As `os.path.splitext` gives it, in lower case and in a third of the time."""
    stem, dot, ending = path.rpartition(os.sep)[2].rpartition(".")
    return f"{dot}{ending.lower()}" if stem.strip(".") and "/" not in ending else ""


def looks_like_video(path: str) -> bool:
    suffix = suffix_of(path)
    return suffix in VIDEO_SUFFIXES or suffix in CAMERA_RAW_SUFFIXES
