"""`--report`, which `replay` and the `fit` commands share."""

from pathlib import Path
from typing import Annotated

import typer

from streamest.core.errors import UserError
from streamest_adapters.cli.arguments import check_output
from streamest_adapters.extras import require

Report = Annotated[Path | None, typer.Option(metavar="FILE", help="Write an HTML report, with charts.")]


def check_report(report: Path | None, *own_files: Path | None) -> None:
    """Refuse before the work is done, and not after it."""
    if not report:
        return
    require("plot")
    check_output("--report", report, *own_files)
    if report.is_dir() or not report.parent.is_dir():
        raise UserError(f"--report {report} must name a file, in a folder that exists")
