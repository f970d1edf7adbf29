"""The flagged cells as a workbook. In a CSV a spreadsheet would turn 007 into 7, and run =1+1."""

import base64
import datetime
import io
import math

from outlier_core.columns.text import as_text
from outlier_core.columns.words import FLOAT_DIGITS
from outlier_core.report.listing import Listing

_TYPE = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"


def workbook(listing: Listing) -> str:
    """A data URI. The key's columns keep their names, so that `accept --from` can read the sheet back."""
    from xlsxwriter import Workbook

    cells = listing.cells.to_pydict()
    suggestions = listing.suggestions
    is_number = [isinstance(each, float) for each in suggestions]
    ours = {
        **({"file": listing.files} if listing.files else {}),
        "row": [position + 1 for position in cells["position"]],
        "column": cells["column"],
        "observed": list(map(_observed, cells["observed"], is_number)),
        "suggested": suggestions,
        **{name: cells[name] for name in ("low", "high", "score", "reason", "alternative")},
    }
    columns = {name: as_text(column).to_pylist() for name, column in listing.keys.items()}
    columns |= {f"outlier_{name}" if name in columns else name: values for name, values in ours.items()}

    buffer = io.BytesIO()
    with Workbook(buffer, {"in_memory": True}) as book:
        book.set_properties({"created": datetime.datetime(2000, 1, 1)})  # so that equal runs give equal pages
        sheet = book.add_worksheet("Flagged cells")
        bold, text = book.add_format({"bold": True}), book.add_format({"num_format": "@"})
        for j, (name, values) in enumerate(columns.items()):
            sheet.write_string(0, j, name, bold)
            for i, value in enumerate(values, 1):
                if isinstance(value, int | float) and math.isfinite(value):
                    sheet.write_number(i, j, value)
                elif value is not None:
                    sheet.write_string(i, j, str(value), text)
        sheet.set_column(0, len(columns) - 1, 16)
        sheet.freeze_panes(1, 0)
        sheet.autofilter(0, 0, listing.cells.num_rows, len(columns) - 1)
    return f"data:{_TYPE};base64,{base64.b64encode(buffer.getvalue()).decode()}"


def _observed(text: str | None, is_number: bool) -> str | float | None:
    """A number stays text if the sheet would lose digits of it, or if it is not written plainly."""
    whole = (text or "").lstrip("-").partition(".")[0]
    try:
        return float(text) if text and is_number and len(whole) <= FLOAT_DIGITS else text
    except ValueError:
        return text
