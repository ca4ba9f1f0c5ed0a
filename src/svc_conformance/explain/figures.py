"""The geometry of the figures in the HTML form, in SVG user units."""

from itertools import groupby
from typing import NamedTuple

import numpy as np
from scipy.ndimage import distance_transform_edt

from ..reference.api import predict
from ..reference.arrays import Indices, Vector, to_dense
from .document import format_number
from .svc_sections import (
    compute_pair_coefficients,
    find_largest_indices,
    format_class_name,
    format_feature_name,
    format_pair_name,
    select_pair,
)
from .trace import SvcTrace

MAX_MATRIX_CLASSES = 60
MAX_BARS = 12
BAR_AREA_WIDTH = 460
PLOT_WIDTH = 600
PLOT_HEIGHT = 400
STRIP_HEIGHT = 90  # of the plot of one feature
MAX_GRID_KERNEL_VALUES = 10**8
MAX_DOTS = 600


class Cell(NamedTuple):
    row: int
    column: int
    value: float  # positive if the row's class gets the vote
    opacity: float
    title: str
    mark: str  # "departs", "closest" or ""


class PairMatrix(NamedTuple):
    class_names: list[str]
    votes: list[int]
    winner: int
    cells: list[Cell]
    cell_size: int


class Bar(NamedTuple):
    name: str
    value: float
    start: float
    width: float


class Contributions(NamedTuple):
    positive_class: str
    negative_class: str
    zero: float  # the x coordinate of the value 0
    bars: list[Bar]  # the last is the sum of the others


class Axis(NamedTuple):
    name: str
    ticks: list[tuple[float, str]]  # coordinate and text


class Regions(NamedTuple):
    width: int
    height: int
    paths: dict[int, str]  # by class index
    class_names: list[str]
    name_positions: list[tuple[float, float, int]]  # x, y and class index of each region's name
    dots: list[tuple[float, float, int]]  # x, y and class index of support vectors
    query: tuple[float, float]
    axes: list[Axis]


def build_pair_matrix(svc: SvcTrace) -> PairMatrix | None:
    """Return the class-by-class matrix of the one-vs-one decision values of `svc`.

    Returns None if `svc` has more than MAX_MATRIX_CLASSES classes.
    """
    steps = svc.steps
    n_classes = len(steps.classes)
    if n_classes > MAX_MATRIX_CLASSES:
        return None
    comparison = svc.comparisons.get("pair values")
    cells = []
    for pair, (first, second) in enumerate(steps.pairs.tolist()):
        value = float(steps.pair_values.value[pair])
        mark = "closest" if pair == steps.closest_pair and n_classes > 2 else ""
        if comparison and comparison.departs[pair]:
            mark = "departs"
        title = f"{format_pair_name(svc, pair)}: {format_number(value)}"
        opacity = 0.14 + 0.56 * float(np.fmin(abs(value), 1))  # 1 is the SVM margin
        # The sign of a zero keeps its vote.
        signed = abs(value) if steps.pair_winners[pair] == first else -abs(value)
        cells.append(Cell(first, second, signed, opacity, title, mark))
        cells.append(Cell(second, first, -signed, opacity, title, mark))
    names = [format_class_name(svc, index) for index in range(n_classes)]
    cell_size = int(np.clip(660 // n_classes, 13, 60))
    return PairMatrix(names, steps.votes.tolist(), steps.class_index, cells, cell_size)


def build_contributions(svc: SvcTrace) -> Contributions | None:
    """Return the bar chart of the terms of the decision value of `select_pair(svc)`.

    The MAX_BARS largest kernel terms get one bar each, and the rest are summed into one bar.
    Returns None if a value is not finite.
    """
    steps = svc.steps
    pair = select_pair(svc)
    vectors, coefficients = compute_pair_coefficients(svc, pair)
    terms = coefficients * steps.kernel_values[vectors]
    largest = find_largest_indices(terms, MAX_BARS)
    values = {f"X[{svc.support[vectors[index]]}]": terms[index] for index in largest}
    if len(vectors) > MAX_BARS:
        values[f"{len(vectors) - MAX_BARS:,} more"] = np.delete(terms, largest).sum()
    values |= {"intercept": steps.intercepts[pair], "pair value": steps.pair_values.value[pair]}
    low = np.min([0, *values.values()])
    extent = np.max([0, *values.values()]) - low
    if not np.isfinite(extent):
        return None

    def scale_to_width(value: float) -> float:
        return float(abs(value) / (extent or 1) * BAR_AREA_WIDTH)

    zero = scale_to_width(low)
    bars = [
        Bar(name, float(value), zero - scale_to_width(min(value, 0)), scale_to_width(value))
        for name, value in values.items()
    ]
    positive, negative = (format_class_name(svc, index) for index in steps.pairs[pair])
    return Contributions(positive, negative, zero, bars)


def list_ticks(low: float, high: float) -> Vector:
    """Return at most 7 axis ticks in [`low`, `high`], spaced by 1, 2 or 5 times a power of ten."""
    power = 10.0 ** np.floor(np.log10((high - low) / 6))
    step = next(power * factor for factor in (1, 2, 5, 10) if (high - low) / (power * factor) <= 6)
    return np.asarray(step * np.arange(np.ceil(low / step), np.floor(high / step) + 1))


def trace_region_paths(class_grid: Indices, cell_width: int, cell_height: int) -> dict[int, str]:
    """Return, by class index, an SVG path that covers that class's cells in `class_grid`."""
    paths: dict[int, list[str]] = {}
    for row, classes in enumerate(class_grid.tolist()):
        x = 0
        for class_index, run in groupby(classes):
            width = cell_width * len(list(run))
            rectangle = f"M{x} {row * cell_height}h{width}v{cell_height}h-{width}z"
            paths.setdefault(class_index, []).append(rectangle)
            x += width
    return {class_index: "".join(parts) for class_index, parts in sorted(paths.items())}


def find_region_centers(
    class_grid: Indices, cell_width: int, cell_height: int
) -> list[tuple[float, float, int]]:
    """Return `(x, y, class index)` of the cell of each class that is furthest from any other."""
    centers = []
    for class_index in np.unique(class_grid).tolist():
        is_inside = np.pad(class_grid == class_index, 1)
        distances = distance_transform_edt(is_inside, (cell_height, cell_width))[1:-1, 1:-1]
        # Along a strip, many cells are equally far from its edge.
        furthest = np.argwhere(distances == distances.max())
        row, column = furthest[len(furthest) // 2].tolist()
        centers.append(((column + 0.5) * cell_width, (row + 0.5) * cell_height, class_index))
    return centers


def build_regions(svc: SvcTrace) -> Regions | None:
    """Return the plot of the reference's labels around the support vectors and query of `svc`.

    Returns None unless `svc` computes its kernel from one or two features of plottable magnitude.
    """
    model = svc.model
    query = svc.steps.features
    if model.kernel.name == "precomputed" or len(query) > 2:
        return None
    vectors = to_dense(model.support_vectors)
    points = np.vstack([vectors, query])
    spread = np.ptp(points, axis=0)
    margin = np.where(spread > 0, 0.08 * spread, np.fmax(np.abs(query), 1))
    low = points.min(axis=0) - margin
    high = points.max(axis=0) + margin
    if not (np.isfinite(high - low) & (high - low > 1e-300)).all():
        return None
    is_strip = len(query) == 1
    height = STRIP_HEIGHT if is_strip else PLOT_HEIGHT
    work = PLOT_WIDTH * PLOT_HEIGHT * (len(vectors) + len(model.classes) ** 2)
    cell_size = next((s for s in (2, 4, 5, 8) if work <= s * s * MAX_GRID_KERNEL_VALUES / 4), 10)
    cell_width, cell_height = (1, height) if is_strip else (cell_size, cell_size)
    x_fractions = np.arange(cell_width / 2, PLOT_WIDTH, cell_width) / PLOT_WIDTH
    y_fractions = 1 - np.arange(cell_height / 2, height, cell_height) / height
    fractions = np.stack(np.meshgrid(x_fractions, y_fractions), axis=-1)[..., : len(query)]
    labels = predict(model, (low + fractions * (high - low)).reshape(-1, len(query)))
    class_grid = (labels[:, None] == model.classes).argmax(axis=1).reshape(fractions.shape[:2])

    def convert_to_coordinates(values: Vector, feature: int) -> Vector:
        fraction = (values - low[feature]) / (high - low)[feature]
        return np.asarray(height * (1 - fraction) if feature else PLOT_WIDTH * fraction)

    xs = convert_to_coordinates(points[:, 0], 0)
    ys = np.full(len(points), 0.8 * height) if is_strip else convert_to_coordinates(points[:, 1], 1)
    stride = len(vectors) // MAX_DOTS + 1
    dots = list(zip(xs[:-1], ys[:-1], svc.steps.vector_classes.tolist(), strict=True))[::stride]
    axes = []
    for feature in range(len(query)):
        ticks = list_ticks(low[feature], high[feature])
        texts = [format_number(tick, 8) for tick in ticks]
        coordinates = convert_to_coordinates(ticks, feature).tolist()
        axes.append(
            Axis(format_feature_name(svc, feature), list(zip(coordinates, texts, strict=True)))
        )
    return Regions(
        PLOT_WIDTH,
        height,
        trace_region_paths(class_grid, cell_width, cell_height),
        [format_class_name(svc, index) for index in range(len(model.classes))],
        find_region_centers(class_grid, cell_width, cell_height),
        dots,
        (xs[-1], ys[-1]),
        axes,
    )
