"""`streamest fit tol`: a linear fit to a table of intervals."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from streamest.core.errors import UserError
from streamest_adapters.cli.arguments import AsJson, bounds
from streamest_adapters.cli.report_option import Report, check_report
from streamest_adapters.cli.table_options import reads_table
from streamest_adapters.console import err, out

if TYPE_CHECKING:
    from streamest_adapters.tables import TableOptions

_OUTPUT = (
    "The output: LOWER:UPPER, or VALUE+-ERROR where the error is a column, a number or a percentage. "
    "NAME alone finds NAME_lo and NAME_hi, or NAME and NAME_error."
)
_VERDICTS = {
    "interior": "the data are compatible, with room to spare.",
    "boundary": "the data are compatible, with no room to spare.",
    "empty": "the data are not compatible. Every output's error would have to grow by {widening:.6g}.",
}


@reads_table
def tol(
    data: Annotated[Path, typer.Argument(help="A table with a row for each measurement.")],
    y: Annotated[
        str | None, typer.Option("--y", help=_OUTPUT, metavar="VARIABLE", show_default="the last interval")
    ] = None,
    x: Annotated[
        list[str] | None,
        typer.Option(
            "--x",
            help="An input, given likewise. Repeat for more.",
            metavar="VARIABLE",
            show_default="the rest",
        ),
    ] = None,
    intercept: Annotated[bool, typer.Option(help="Whether the model has a constant term.")] = True,
    weak: Annotated[
        bool, typer.Option("--weak", help="Ask only that some input in each box fits, not every one.")
    ] = False,
    weak_where: Annotated[
        str | None, typer.Option(help="The same, for the rows where this is not 0.", metavar="COLUMN")
    ] = None,
    bound: Annotated[
        list[str] | None,
        typer.Option(help="Limit a coefficient. An end may be empty.", metavar="NAME=LOW:HIGH"),
    ] = None,
    as_json: AsJson = False,
    report: Report = None,
    *,
    table_options: "TableOptions",
) -> None:
    """Fit a linear model to intervals, by maximum compatibility."""
    import numpy as np

    from streamest import fit_tol
    from streamest_adapters.tables import open_table
    from streamest_adapters.tables.intervals import read_intervals

    check_report(report, data)
    rows = read_intervals(open_table(data, table_options), x or [], y, weak_where)
    for note in rows.notes:
        err.out(f"Note: {note}")
    names, weak_rows = ["intercept"] * intercept + rows.names[:-1], rows.weak | weak
    if not names:
        raise UserError("there is nothing to fit: give an input with --x, or allow the intercept")
    ones = np.ones((len(rows.lines), int(intercept)))
    lower, upper = np.hstack([ones, rows.lower]), np.hstack([ones, rows.upper])
    limits = _limits(names, bounds(bound))
    fit = fit_tol(lower[:, :-1], upper[:, :-1], lower[:, -1], upper[:, -1], weak=weak_rows, limits=limits)

    result = {"output": rows.names[-1], "names": names, "rows": len(rows.lines)}
    result |= {"weak_rows": int(weak_rows.sum()), **fit.summary()}
    result["critical_lines"] = rows.lines[fit.critical_rows].tolist()
    if as_json:
        out.out(json.dumps(result))
    else:
        _show(result)
    if report:
        from streamest_adapters.plots.reports.tol import report_tol
        from streamest_adapters.plots.reports.tolerable_set import IntervalTable

        table = IntervalTable(lower, upper, weak_rows)
        report_tol(report, data, fit, table, [*names, rows.names[-1]], rows.lines, rows.notes)


def _limits(names: list[str], given: dict[str, tuple[float, float]]) -> list[tuple[float, float]]:
    if unknown := given.keys() - set(names):
        raise UserError(f"--bound: there is no coefficient {min(unknown)!r}. They are {', '.join(names)}.")
    return [given.get(name, (float("-inf"), float("inf"))) for name in names]


def _show(result: dict[str, Any]) -> None:
    from rich.table import Column, Table

    kind = {0: "strong", result["rows"]: "weak"}.get(result["weak_rows"], "mixed")
    maximum = "unbounded" if result["tol"] is None else f"{result['tol']:.6g}"
    out.out(f"{result['output']} from {result['rows']:,} rows, {kind} compatibility")
    out.out(f"Max Tol is {maximum}: {_VERDICTS[result['verdict']].format(**result)}")
    if result["critical_lines"]:
        out.out(f"Lines that it rests on: {', '.join(map(str, result['critical_lines']))}")
    columns = {"": result["names"], "Coefficient": [f"{coef:.6g}" for coef in result["coef"]]}
    if result["hull"]:
        columns["Hull"] = [_interval(*ends) for ends in result["hull"]]
        columns["Inner box"] = [_interval(*ends) for ends in result["inner_box"]]
        columns["Could be 0"] = ["yes" if zero else "no" for zero in result["could_be_zero"]]
    table = Table(*(Column(title, overflow="fold") for title in columns), box=None, pad_edge=False)
    for row in zip(*columns.values(), strict=True):
        table.add_row(*row)
    out.print("", table)


def _interval(low: float | None, high: float | None) -> str:
    return f"{'-inf' if low is None else f'{low:.6g}'} to {'inf' if high is None else f'{high:.6g}'}"
