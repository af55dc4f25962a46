"""The HTML report of a run: `contents` gathers plain data, and `page` renders it."""
