"""Threads take turns at work that is done column by column on a wide batch.

Such work is thousands of short calls, each of which hands the interpreter lock to the other threads and waits to get it
back. Side by side they take longer than one after another, and a thread that waits here leaves its core to parsing and
writing.
"""

import contextlib
import threading

WIDE = 256
_TURN = threading.RLock()


def turn(columns: int) -> contextlib.AbstractContextManager[object]:
    return _TURN if columns >= WIDE else contextlib.nullcontext()
