"""Markdown tables."""

from collections.abc import Iterable, Sequence

from ..training.model_card import as_markdown_text


def markdown_table(header: Sequence[object], rows: Iterable[Sequence[object]]) -> str:
    lines = [[as_markdown_text(cell) for cell in row] for row in (header, *rows)]
    lines.insert(1, ["---"] * len(header))
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)
