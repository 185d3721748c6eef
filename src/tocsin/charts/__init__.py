"""Charts of prices, targets and fires, as SVG."""

from tocsin.charts.records import Chart, Mark, Point, Target
from tocsin.charts.svg import draw, draw_file
from tocsin.charts.thinning import Thinner

__all__ = ["Chart", "Mark", "Point", "Target", "Thinner", "draw", "draw_file"]
