"""Charts as inline SVG. They hold shapes only: labels are HTML, and the style sheet gives size and colour."""

import io
import re
from collections.abc import Mapping, Sequence
from typing import Any

import matplotlib
from markupsafe import Markup
from matplotlib.artist import Artist
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import PathPatch
from matplotlib.path import Path
from matplotlib.ticker import MaxNLocator

# So that a rare value beside a common one can still be seen.
_LOWEST_BAR = 0.025


def _svg(shapes: Mapping[str, Artist]) -> Markup:
    """Shapes lie in the unit square, and each takes its key as its CSS class."""
    # A user's matplotlibrc must not reach the report.
    with matplotlib.rc_context():
        matplotlib.rcdefaults()
        figure, text = Figure((100 / 72, 100 / 72), frameon=False), io.StringIO()
        for name, shape in shapes.items():
            shape.set(gid=name, transform=figure.transFigure)
            figure.add_artist(shape)
        figure.savefig(text, format="svg")
    groups = re.findall(r'<g id="([a-z-]+)">\s*<path d="([^"]*)"', text.getvalue())
    paths = "".join(f'<path class="{name}" d="{" ".join(_rounded(outline).split())}"/>' for name, outline in groups)
    return Markup(f'<svg viewBox="0 0 100 100" preserveAspectRatio="none" aria-hidden="true">{paths}</svg>')


def _rounded(outline: str) -> str:
    return re.sub(r"(\.\d\d)\d+", r"\1", outline)


def histogram(bars: Sequence[float], median: float | None) -> Markup:
    width, outlines = 1 / len(bars), []
    for at, height in enumerate(bars):
        if height > 0:
            left, right, top = (at + 0.05) * width, (at + 0.95) * width, max(height, _LOWEST_BAR)
            outlines.append(Path([(left, 0), (left, top), (right, top), (right, 0), (left, 0)], closed=True))
    shapes = {"bars": PathPatch(Path.make_compound_path(*outlines))}
    return _svg(shapes if median is None else {**shapes, "median": Line2D([median] * 2, [0, 1])})


def curves(lines: Mapping[str, Sequence[Sequence[float]]], marked: float) -> dict[str, Any]:
    """Lines of (epoch, loss), with a mark at one epoch. Gives the picture, and each axis's ticks with their places."""
    epochs, losses = zip(*(point for line in lines.values() for point in line), strict=True)
    first, last = min(epochs), max(epochs)
    levels = MaxNLocator(5, steps=[1, 2, 5, 10]).tick_values(min(losses), max(losses))
    steps = [it for it in MaxNLocator(7, integer=True).tick_values(first, last) if first <= it <= last]

    def across(epoch: float) -> float:
        return (epoch - first) / (last - first)

    def up(loss: float) -> float:
        return (loss - levels[0]) / (levels[-1] - levels[0])

    rules = [Path([(0, up(level)), (1, up(level))]) for level in levels]
    shapes = {"grid": PathPatch(Path.make_compound_path(*rules)), "median": Line2D([across(marked)] * 2, [0, 1])}
    for name, line in lines.items():
        shapes[name.replace("_", "-")] = Line2D([across(x) for x, _ in line], [up(y) for _, y in line])
    return {"svg": _svg(shapes), "x": [(it, across(it)) for it in steps], "y": [(it, up(it)) for it in levels]}
