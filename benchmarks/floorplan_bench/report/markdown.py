"""A report as Markdown with pipe tables."""

import re
from collections.abc import Iterable, Iterator
from html import escape

from floorplan_bench.report.standings import Report
from floorplan_bench.report.tables import PREFACE, TITLE, Table, about, rejections, tables_of

# Inline markup, what makes a bare address a link, and what opens a block at a line's start.
_MARKUP = re.compile(r"[\\`*_\[\]|~$@]|:(?=//)|(?<=www)\.", re.IGNORECASE)
_OPENING = re.compile(r"^\d*(?=[-+#=.)])")


def markdown(report: Report) -> str:
    blocks = [f"# {TITLE}", PREFACE]
    if report.rejected:
        blocks += _table(rejections(report.rejected), "##")
    for board in report.boards:
        blocks += [f"## {board.suite.title}", about(board.suite)]
        blocks += [block for table in tables_of(board) for block in _table(table, "###")]
    return "\n\n".join(blocks) + "\n"


def _text(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", escape(text, quote=False))


def _table(table: Table, heading: str) -> Iterator[str]:
    def line(cells: Iterable[str]) -> str:
        return f"| {' | '.join(map(_text, cells))} |"

    rule = ["---" if i < table.words else "---:" for i in range(len(table.header))]
    yield f"{heading} {table.title}"
    yield "\n".join(map(line, [table.header, rule, *table.rows]))
    yield from (_OPENING.sub(r"\g<0>\\", _text(note)) for note in table.notes)
