"""Tells a table's header from the titles above it and the data below it."""

from collections import Counter
from collections.abc import Collection, Sequence

from ..contents import NUMERIC, Contents, contents_of, count_words
from ..names import column_key, is_known_name, own_name

type Row = list[str]
MAX_TITLE_ROWS = 30
ROWS_TO_COMPARE, COLUMNS_TO_COMPARE = 200, 100


def filled_cells(row: Row) -> int:
    return sum(bool(cell.strip()) for cell in row)


def extent(row: Row) -> int:
    """The length of a row without its last empty cells."""
    return next((len(row) - place for place, cell in enumerate(reversed(row)) if cell.strip()), 0)


def usual_width(rows: Sequence[Row]) -> int:
    widths = Counter(filter(None, map(extent, rows)))
    return max(widths, key=lambda width: (widths[width], width), default=0)


def given_names(row: Row, names: Collection[str]) -> int:
    keys = {column_key(name) for name in names if not name.isdecimal()}
    return len(keys & {key(cell) for cell in row if len(cell) < 500 for key in (column_key, own_name)}) if keys else 0


def known_names(row: Row) -> float:
    """How many usual names a row has. `text` and `label` break ties."""
    keys = {column_key(cell) for cell in row if is_known_name(cell)}
    return len(keys) + len(keys & {"text", "label"}) / 4


def likeness(row: Row, columns: Sequence[Contents]) -> float:
    """Above 0 where a row looks more like the other values of these columns than like their names."""
    score = 0.0
    for cell, column in zip(map(str.strip, row), columns, strict=False):
        if not cell or not column.size:
            continue
        if column.repeats and column.has(cell):
            score += 2
        elif is_known_name(cell):
            score -= 2
        elif column.is_numeric:
            score += 1 if NUMERIC.fullmatch(cell) else -2
        elif column.repeats:
            score -= 0.5
        elif cell.endswith("?") and count_words(cell) >= 3:  # a survey's header, unless the texts are questions
            score += 0.5 if column.has_questions else 0
        elif count_words(cell) >= 3 and not cell.endswith(":"):
            score += 1
        elif column.is_prose:
            score -= 0.25
    return score


def likeness_to_others(rows: Sequence[Row], place: int) -> float:
    row = rows[place]
    if filled_cells(row) < 2 or [cell for cell in row if cell] == list(map(str, range(filled_cells(row)))):
        return 0  # a title, or the numbers that pandas writes as names
    others = [other for other in rows[:ROWS_TO_COMPARE] if other != row]
    return likeness(row, contents_of(others, min(len(row), COLUMNS_TO_COMPARE)))


def find_header(rows: Sequence[Row], names: Collection[str] = ()) -> int | None:
    """Which of the first rows names the columns, if any does. `names` are those that the user gave."""
    top = [place for place, row in enumerate(rows) if filled_cells(row)][:MAX_TITLE_ROWS]
    if not top:
        return None
    width = usual_width(rows)
    if all(extent(rows[place]) == 1 for place in top):
        return header_of_list(rows, top, names)
    scores = {place: likeness_to_others(rows, place) for place in top}
    # A title with a comma can look a little like data, but then the next row looks like a header.
    bars = [1 if scores.get(following, 0) < 0 else 0 for following in [*top[1:], -1]]
    first_data = next((place for place, bar in zip(top, bars, strict=True) if scores[place] > bar), len(rows))
    # One given name below the first row of data is just a word in a cell.
    named = [place for place in top if given_names(rows[place], names) > (place >= first_data and place != top[0])]
    if named:
        return max(named, key=lambda place: (given_names(rows[place], names), filled_cells(rows[place]) >= width))
    sure = [place for place in top if known_names(rows[place]) >= 2 and scores[place] < 0]
    if sure and sure[0] < first_data:
        return max((place for place in sure if place < first_data), key=lambda place: known_names(rows[place]))
    above = [place for place in top if place < first_data and is_wide_enough(rows[place], width)]
    # Two usual names further down outweigh a row that has none, but not a header with one.
    if sure and not any(known_names(rows[place]) for place in above):
        return sure[0]

    def merit(place: int) -> tuple[bool, ...]:
        follows_gap = place > 0 and not filled_cells(rows[place - 1]) and first_data < len(rows)
        return len(rows[place]) >= width, filled_cells(rows[place]) >= width - 1, scores[place] <= 0, follows_gap

    return max(above, key=merit, default=None)


def is_wide_enough(row: Row, width: int) -> bool:
    """A header may leave cells unnamed, as pandas does for its index, but a lone first cell is a title."""
    return width == 1 or extent(row) > 1


def header_of_list(rows: Sequence[Row], top: Sequence[int], names: Collection[str]) -> int | None:
    """One column has a header only where a usual or given name opens it, or follows a title and a gap."""
    places = [top[0], *(place for place in top[1:3] if not filled_cells(rows[place - 1]) and len(top) > 3)]
    return next((place for place in places if is_known_name(rows[place][0]) or given_names(rows[place], names)), None)
