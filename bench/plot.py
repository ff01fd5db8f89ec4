"""The plot of memory against driver cost."""

import matplotlib
from matplotlib.figure import Figure

# Text stays text, and the same figures give the same file.
matplotlib.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "caulk", "font.size": 9})
MARKERS = "osD"


def plot_tradeoff(points: dict[str, tuple[float, float]], title: str, path: str) -> None:
    """Each point is a capacity over the peak, and seconds. A name starts with its family."""
    figure = Figure(figsize=(9, 4.5), layout="constrained")
    axes = figure.subplots()
    families: dict[str, list[str]] = {}
    for name in points:
        families.setdefault(name.split(",")[0], []).append(name)
    for colour, names in enumerate(families.values()):
        for marker, name in zip(MARKERS, sorted(names, key=len), strict=False):
            capacity, seconds = points[name]
            excess = 100 * (capacity - 1)
            axes.scatter(excess, seconds, 60, f"C{colour}", marker=marker, label=name, alpha=0.8)
    axes.set(xscale="log", yscale="log", title=f"{title}; lower left is better")
    axes.set_xlabel("Smallest card that fits, in % over the peak of requested bytes")
    axes.set_ylabel("Modelled driver time on that card, in seconds")
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter("{x:g}")
    axes.grid(alpha=0.3)
    figure.legend(loc="outside right center", frameon=False)
    figure.savefig(path, metadata={"Date": None, "Creator": None})
