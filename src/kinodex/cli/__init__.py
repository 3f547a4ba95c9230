"""The command line: a thin layer over `Library`."""

import sys

_INTERRUPTED = 130


def main() -> None:
    # The commands are imported here, since that takes long enough for someone to press Ctrl-C.
    try:
        from kinodex.cli.commands import run

        run()
    except KeyboardInterrupt:
        sys.exit(_INTERRUPTED)
    except ImportError as error:
        # A compiled module that is interrupted as it loads reports this instead.
        if not isinstance(error.__cause__ or error.__context__, KeyboardInterrupt):
            raise
        sys.exit(_INTERRUPTED)
