"""The ways in which people and spreadsheets save one and the same table."""


def _text(rows, separator=","):
    return "".join(separator.join(row) + "\n" for row in rows)


def _cells(rows, change):
    return [[change(cell) for cell in row] for row in rows]


def _comma(cell):
    return cell.replace(".", ",")


def _quote(cell):
    return f'"{cell}"'


# Each maps rows of strings, the header first, to the text of a file.
SAVED = {
    "plain": _text,
    "semicolons": lambda rows: _text(rows, ";"),
    "semicolons and decimal commas": lambda rows: _text(_cells(rows, _comma), ";"),
    "tabs": lambda rows: _text(rows, "\t"),
    "tabs and decimal commas": lambda rows: _text(_cells(rows, _comma), "\t"),
    "quoted decimal commas": lambda rows: _text(_cells(_cells(rows, _comma), _quote)),
    "byte-order mark": lambda rows: "\ufeff" + _text(rows),
    "CRLF": lambda rows: _text(rows).replace("\n", "\r\n"),
    "CR": lambda rows: _text(rows).replace("\n", "\r"),
    "CRCRLF": lambda rows: _text(rows).replace("\n", "\r\r\n"),
    "no final line end": lambda rows: _text(rows).rstrip(),
    "all quoted": lambda rows: _text(_cells(rows, _quote)),
    "quoted after spaces": lambda rows: _text(_cells(rows, _quote), ", "),
    "upper-case header": lambda rows: _text(_cells(rows[:1], str.upper) + rows[1:]),
    "spaces around cells": lambda rows: _text(_cells(rows, lambda cell: f" {cell}\xa0 ")),
    "spaces after quotes": lambda rows: _text(_cells(rows, lambda cell: f'"{cell}" ')),
    "blank rows": lambda rows: "\n" + _text(rows[:2]) + "\n  \n" + _text(rows[2:]) + "\n\n",
    "rows of separators": lambda rows: _text(rows + [[""] * len(rows[0])] * 2),
    "trailing separators": lambda rows: _text([*row, ""] for row in rows),
    "blank first column": lambda rows: _text(["", *row] for row in rows),
    "title": lambda rows: "Measurements\n" + _text(rows),
    "padded title": lambda rows: _text([["May"] + [""] * (len(rows[0]) - 1), *rows]),
    "title with commas": lambda rows: "North, south, east\n\n" + _text(_cells(rows, _comma), ";"),
    "notes": lambda rows: "Exported,3 May\nBy,the depot\n\n" + _text(rows),
    "separator line": lambda rows: "sep=;\n" + _text(rows, ";"),
    "columns reversed": lambda rows: _text(row[::-1] for row in rows),
    "decomposed accents": lambda rows: _text(rows).replace("é", "e\u0301", 1),
}
