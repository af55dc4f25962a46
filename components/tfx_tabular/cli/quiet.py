"""Keep the libraries' noise off the terminal."""

import contextlib
import os
import sys
from collections.abc import Iterator
from typing import TextIO


@contextlib.contextmanager
def logging_to(path: str) -> Iterator[tuple[TextIO, TextIO]]:
    """Send all output to a file, even that of compiled code. Gives the real stdout and stderr."""
    streams = sys.stdout, sys.stderr
    for stream in streams:
        stream.flush()
    with contextlib.ExitStack() as stack:
        log = stack.enter_context(open(path, "ab"))
        out, err = (stack.enter_context(open(os.dup(it), "w", 1, "utf-8", "backslashreplace")) for it in (1, 2))
        original = sys.__stderr__
        for descriptor in (1, 2):
            os.dup2(log.fileno(), descriptor)
        # Progress bars write to this.
        sys.__stderr__ = err  # type: ignore[misc]
        try:
            yield out, err
        finally:
            for stream, descriptor in zip(streams, (1, 2), strict=True):
                try:
                    stream.flush()
                except OSError:
                    # What a full disk did not take would come out on the terminal.
                    os.dup2(stack.enter_context(open(os.devnull, "wb")).fileno(), descriptor)
                    stream.flush()
            sys.__stderr__ = original  # type: ignore[misc]
            os.dup2(out.fileno(), 1)
            os.dup2(err.fileno(), 2)
