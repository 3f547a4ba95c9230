"""Errors whose message is one line that a user can act on."""


class KinodexError(Exception):
    """Something that the user can put right. The message says how."""


class UnreadableError(KinodexError):
    """A file that should hold video or a picture could not be read."""


class UnsuitableError(UnreadableError):
    """A file is sound, but holds nothing that Kinodex can use."""


class NotFoundError(KinodexError):
    """The library has no such video or thumbnail."""


class LibraryBusyError(KinodexError):
    """Another process is writing to the library."""


def reason_for(error: Exception) -> str:
    if isinstance(error, PermissionError):
        return "no permission to read it"
    return str(getattr(error, "strerror", None) or error)
