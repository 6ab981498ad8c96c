"""`streamest fit line`: a crisp line through fuzzy observations."""

import json
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from streamest_adapters.cli.arguments import AsJson
from streamest_adapters.cli.fuzzy_options import Data, Responses, Where, read
from streamest_adapters.cli.report_option import Report, check_report
from streamest_adapters.cli.table_options import reads_table
from streamest_adapters.console import err, out, progress_bar

if TYPE_CHECKING:
    from streamest_adapters.tables import TableOptions

_FIGURES = ("slope", "intercept", "objective", "squared_error", "anchor", "identified", "tied", "warnings")


@reads_table
def line(
    data: Data,
    x: Annotated[
        list[str] | None,
        typer.Option(
            "--x", help="The input's column. Two to four are a fuzzy number's corners.", metavar="COLUMN"
        ),
    ] = None,
    y: Responses = None,
    where: Where = None,
    corners: Annotated[
        bool,
        typer.Option("--corners", help="Each row is one observation, and --y its corners, not replicates."),
    ] = False,
    method: Annotated[
        Literal["least_squares", "minsadbesd"],
        typer.Option(help="Make the errors small, or make them equal."),
    ] = "least_squares",
    anchor: Annotated[
        tuple[float, float] | None,
        typer.Option(help="A point on the line.", metavar="X Y", show_default="the mean"),
    ] = None,
    as_json: AsJson = False,
    report: Report = None,
    *,
    table_options: "TableOptions",
) -> None:
    """Fit a line to fuzzy numbers, or to replicates."""
    from streamest import fit_fuzzy_line
    from streamest.fuzzy.triangles import fuzzify

    check_report(report, data)
    measured = read(data, x, y, where, table_options)
    inputs, responses = measured.x, measured.y
    if not corners:
        levels = fuzzify(inputs.T, responses)
        inputs, responses = levels.x.T, levels.triangles
    with progress_bar("Fitting"):
        fit = fit_fuzzy_line(inputs, responses, anchor, method)
    response, source = (", ".join(names) for names in (measured.responses, measured.inputs))
    if report:
        from streamest_adapters.plots.reports.fuzzy import report_line

        report_line(report, data, fit, method, source, response)
    if as_json:
        heading = {"inputs": measured.inputs, "responses": measured.responses, "method": method}
        figures = {name: getattr(fit, name) for name in _FIGURES}
        out.out(json.dumps(heading | {"observations": len(inputs)} | figures))
        return
    out.out(
        f"{response} = {fit.intercept:.8g} {'-' if fit.slope < 0 else '+'} {abs(fit.slope):.8g} * ({source})"
    )
    out.out(f"{len(inputs):,} fuzzy observations; through ({fit.anchor[0]:.6g}, {fit.anchor[1]:.6g})")
    out.out(f"{method} objective {fit.objective:.6g}; squared error {fit.squared_error:.6g}")
    for warning in fit.warnings:
        err.out(f"Warning: {warning}")
