"""The score histogram as a PNG, for Prefect's Markdown. Drawn with Pillow, which is quick to import."""

import base64
import io
from typing import Any

from outlier_core.report.axes import NORMAL_COLOUR, OUTLIER_COLOUR, score_chart

WIDTH, HEIGHT = 800, 340
LEFT, RIGHT, TOP, BOTTOM = 56, 776, 40, 290
INK, GRID = "#333b47", "#e4e7ec"


def score_plot(histogram: dict[str, Any]) -> str:
    """A data URI, from `Evidence.digest()["histogram"]`. It shows scores and counts, and no cell values."""
    from PIL import Image, ImageDraw, ImageFont

    chart = score_chart(histogram)
    image = Image.new("RGB", (WIDTH, HEIGHT), "white")
    draw = ImageDraw.Draw(image)
    font = ImageFont.load_default(14)

    def x(place: float) -> float:
        return LEFT + place * (RIGHT - LEFT)

    def y(place: float) -> float:
        return BOTTOM - place * (BOTTOM - TOP)

    for place, label in chart.y_ticks:
        draw.line((LEFT, y(place), RIGHT, y(place)), GRID)
        draw.text((LEFT - 8, y(place)), label, INK, font, "rm")
    for place, label in chart.x_ticks:
        draw.line((x(place), BOTTOM, x(place), BOTTOM + 4), INK)
        draw.text((x(place), BOTTOM + 8), label, INK, font, "mt")
    for bar in chart.bars:
        draw.rectangle((x(bar.left) + 1, y(bar.height), x(bar.right) - 1, BOTTOM), bar.colour)
    if chart.cutoff:
        place, label = chart.cutoff
        draw.line((x(place), TOP, x(place), BOTTOM), INK, 2)
        side = 1 if place < 0.7 else -1
        draw.text((x(place) + 6 * side, TOP), label, INK, font, "lt" if side > 0 else "rt")
    draw.text((8, 18), "Rows (log scale)", INK, font, "lm")
    draw.text((x(0.5), HEIGHT - 6), "Outlier score", INK, font, "md")
    for left, label, colour in ((610, "normal", NORMAL_COLOUR), (700, "outliers", OUTLIER_COLOUR)):
        draw.rectangle((left, 13, left + 10, 23), colour)
        draw.text((left + 16, 18), label, INK, font, "lm")

    buffer = io.BytesIO()
    image.save(buffer, "PNG")
    return "data:image/png;base64," + base64.b64encode(buffer.getvalue()).decode()
