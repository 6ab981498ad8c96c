"""`streamest fit fuzzy`: interval parameters for a nonlinear model, from a table of replicates."""

from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from streamest.core.errors import UserError
from streamest_adapters.cli.arguments import AsJson, bounds, named
from streamest_adapters.cli.fuzzy_options import Data, Responses, Where, read
from streamest_adapters.cli.report_option import Report, check_report
from streamest_adapters.cli.table_options import reads_table
from streamest_adapters.console import err, out, progress_bar

if TYPE_CHECKING:
    from streamest.fuzzy.confidence import Confidence
    from streamest.fuzzy.result import FuzzyFit
    from streamest_adapters.tables import TableOptions

_MODEL = "line, reaction, michaelis_menten, inhibition, exponential, logistic, or a formula: 'a*x/(b+x)'."


def _paper(text: str) -> Any:
    return typer.Option(help=text, rich_help_panel="With --method paper")


@reads_table
def fuzzy(
    data: Data,
    model: Annotated[str, typer.Option(help=_MODEL)] = "line",
    x: Annotated[
        list[str] | None,
        typer.Option("--x", help="The input's column. Several are x1, x2… in a formula.", metavar="COLUMN"),
    ] = None,
    y: Responses = None,
    where: Where = None,
    bound: Annotated[
        list[str] | None,
        typer.Option(help="Limit a parameter. An end may be empty.", metavar="NAME=LOW:HIGH"),
    ] = None,
    start: Annotated[
        list[str] | None, typer.Option(help="A guess, for each parameter or none.", metavar="NAME=VALUE")
    ] = None,
    method: Annotated[
        Literal["joint", "paper"], typer.Option(help="Five cuts at once, or Türkşen's genetic search.")
    ] = "joint",
    alpha: Annotated[float | None, typer.Option(help="Fit this one cut alone.", min=0, max=1)] = None,
    rule: Annotated[
        Literal["auto", "corners", "range", "endpoints"], typer.Option(help="How the model's range is found.")
    ] = "auto",
    confidence: Annotated[float, typer.Option(help="For the least-squares and jackknife intervals.")] = 0.95,
    runs: Annotated[int, _paper("Runs of NSGA-II.")] = 300,
    population: Annotated[int, _paper("Members in each run.")] = 70,
    generations: Annotated[int, _paper("Generations in each run.")] = 50,
    seed: Annotated[int, _paper("The seed of its random numbers.")] = 0,
    as_json: AsJson = False,
    report: Report = None,
    *,
    table_options: "TableOptions",
) -> None:
    """Fit triangular fuzzy parameters to replicated measurements."""
    from pydantic_core import to_json

    from streamest import fit_fuzzy
    from streamest.fuzzy.formula import Formula
    from streamest.fuzzy.paper import PaperOptions

    formula = Formula(model, [f"x{i + 1}" for i in range(len(x))] if x and len(x) > 1 else ["x"])
    limits = bounds(bound)
    guesses = named("--start", start)
    if guesses and guesses.keys() != set(formula.names):
        raise UserError(f"give --start for each of {', '.join(formula.names)}")
    paper = PaperOptions(runs, population, generations, seed)
    check_report(report, data)
    measured = read(data, x, y, where, table_options)
    with progress_bar("Fitting") as progress:
        fit = fit_fuzzy(
            formula,
            measured.x[:, 0] if len(formula.inputs) == 1 else measured.x.T,
            measured.y,
            limits,
            method,
            alpha=alpha,
            start=[_number("--start", guesses[name]) for name in formula.names] if guesses else None,
            rule=rule,
            paper=paper,
            progress=progress,
        )
        crisp = fit.confidence(confidence)
    result = {
        "model": formula.text,
        "inputs": dict(zip(formula.inputs, measured.inputs, strict=True)),
        "responses": measured.responses,
        "method": method,
    } | _figures(fit, crisp)
    if as_json:
        out.out(to_json(result, inf_nan_mode="null", ensure_ascii=True).decode())
    else:
        _show(result)
    if report:
        from streamest_adapters.plots.reports.fuzzy import report_fuzzy

        report_fuzzy(report, data, fit, crisp, formula.text, measured.inputs, ", ".join(measured.responses))


def _number(option: str, text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise UserError(f"{option}: {text!r} is not a number") from None


def _figures(fit: "FuzzyFit", crisp: "Confidence") -> dict[str, Any]:
    columns = {
        "triangle": fit.parameters,
        "interval": fit.intervals,
        "least_squares": crisp.estimate,
        "wald": crisp.wald,
        "jackknife": crisp.jackknife,
    }
    found = fit.compromises
    return {
        "measurements": len(fit.study.y),
        "levels": len(fit.study.levels.counts),
        "rule": fit.rule,
        "alpha": fit.alpha,
        "objective": fit.objective,
        "confidence": crisp.level,
        "parameters": {
            name: {key: column[row].tolist() for key, column in columns.items()}
            for row, name in enumerate(fit.names)
        },
        "clusters": found and {"alphas": found.centres.tolist(), "sizes": found.sizes.tolist()},
        "warnings": fit.warnings,
    }


def _show(result: dict[str, Any]) -> None:
    inputs = ", ".join(f"{name} is {column}" for name, column in result["inputs"].items() if name != column)
    equation = f"{', '.join(result['responses'])} = {result['model']}"
    out.out(f"{equation}, where {inputs}" if inputs else equation)
    out.out("{measurements:,} measurements at {levels:,} levels; objective {objective:.6g}".format(**result))
    if clusters := result["clusters"]:
        sizes = (f"{size} near {alpha:.2f}" for alpha, size in zip(*clusters.values(), strict=True))
        out.out(f"The runs chose α in three clusters: {', '.join(sizes)}")
    percent = f"{100 * result['confidence']:g}%"
    fuzzy_columns = {"triangle": "Triangle", "interval": f"Interval at α = {result['alpha']:.3g}"}
    crisp_columns = {
        "least_squares": "Least squares",
        "wald": f"{percent} Wald",
        "jackknife": f"{percent} jackknife",
    }
    for columns in (fuzzy_columns, crisp_columns):
        _show_table(result["parameters"], columns)
    out.out("\nFuzzy intervals show the replicates' scatter. They are not confidence intervals.")
    for warning in result["warnings"]:
        err.out(f"Warning: {warning}")


def _show_table(parameters: dict[str, dict[str, Any]], columns: dict[str, str]) -> None:
    from rich.table import Column, Table

    table = Table(
        *(Column(title, overflow="fold") for title in ("", *columns.values())), box=None, pad_edge=False
    )
    for name, figures in parameters.items():
        cells = (figures[key] if isinstance(figures[key], list) else [figures[key]] for key in columns)
        table.add_row(name, *(", ".join(f"{number:.6g}" for number in cell) for cell in cells))
    out.print("", table)
