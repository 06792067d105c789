"""A report as one HTML page, which needs no other file and runs no script."""

from base64 import b64encode
from collections.abc import Iterator, Sequence
from html import escape
from pathlib import Path

from floorplan_bench.report.pictures import MOST_PICTURES, Picture, galleries
from floorplan_bench.report.plots import interval_plot, kind_of, time_plot
from floorplan_bench.report.standings import Board, Report
from floorplan_bench.report.tables import PREFACE, TITLE, Table, about, rejections, tables_of
from floorplan_bench.text import printable

_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_KINDS = {"entrant": "all legal", "baseline": "baseline, all legal", "faulty": "not all legal"}


def page(report: Report) -> str:
    titles = [board.suite.title for board in report.boards]
    links = "".join(f'<a href="#{title}">{title}</a>' for title in titles)
    parts = [
        '<!DOCTYPE html>\n<html lang="en"><head><meta charset="utf-8">',
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f"<title>{TITLE}</title>",
        f"<style>\n{Path(__file__).with_suffix('.css').read_text()}</style></head><body>",
        f"<header><h1>{TITLE}</h1><p>{escape(PREFACE)}</p>",
        f"<nav>{links}</nav></header>" if len(titles) > 1 else "</header>",
    ]
    if report.rejected:
        table = rejections(report.rejected)
        parts += ['<section class="rejected">', f"<h2>{table.title}</h2>", _table(table)]
        parts.append("</section>")
    for board in report.boards:
        parts += _section(board, max(1, MOST_PICTURES // len(report.boards)))
    return "\n".join([*parts, "</body></html>\n"])


def _section(board: Board, most_pictures: int) -> Iterator[str]:
    ranking, *others = tables_of(board)
    yield f'<section id="{board.suite.title}"><h2>{board.suite.title}</h2>'
    yield f"<p>{escape(about(board.suite))}</p>"
    yield _table(ranking)
    yield from _plots(board)
    for table in others:
        yield f"<h3>{escape(table.title)}</h3>{_table(table)}"
    yield '<div class="galleries">'
    for title, pictures in galleries(board, most_pictures):
        yield f'<div><h3>Placements of {escape(title)}</h3><div class="gallery">'
        yield from map(_figure, pictures)
        yield "</div></div>"
    yield "</div></section>"


def _table(table: Table) -> str:
    def row(tag: str, cells: Sequence[str]) -> str:
        kinds = ["words"] * table.words + ["figure"] * (len(cells) - table.words)
        pairs = zip(kinds, map(escape, cells), strict=True)
        return "<tr>" + "".join(f'<{tag} class="{k}">{text}</{tag}>' for k, text in pairs) + "</tr>"

    body = "\n".join(row("td", cells) for cells in table.rows)
    notes = "".join(f'<p class="note">{escape(note)}</p>' for note in table.notes)
    return (
        f'<div class="scroll" tabindex="0"><table><thead>{row("th", table.header)}</thead>\n'
        f"<tbody>{body}</tbody></table></div>{notes}"
    )


def _plots(board: Board) -> Iterator[str]:
    spread = ", with its 95% interval" if board.standings[0].figures.interval else ""
    yield f'<div class="plots"><div><h3>Quality{spread}</h3>{interval_plot(board)}</div>'
    kinds = {kind_of(standing) for standing in board.standings}
    keys = [
        f'<span class="{kind}">{words}</span>' for kind, words in _KINDS.items() if kind in kinds
    ]
    if plot := time_plot(board):
        yield f"<div><h3>Quality against time</h3>{plot}</div>"
        keys.append('<span class="budget">the suite\'s seconds</span>')
    yield f'</div><p class="note key">{" ".join(keys)}</p>'


def _figure(picture: Picture) -> str:
    name, caption = escape(picture.name), escape(printable(picture.caption))
    image = '<div class="blank">no placement</div>'
    if picture.png:
        source = f"data:image/png;base64,{b64encode(picture.png).decode()}"
        image = f'<img alt="The placement of {name}" src="{source}">'
    kind = "" if picture.legal else ' class="faulty"'
    words = f"<b>{name}</b><span{kind}>{caption}</span>"
    return f"<figure>{image}<figcaption>{words}</figcaption></figure>"
