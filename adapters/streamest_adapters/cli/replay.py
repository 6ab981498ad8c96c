"""`streamest replay`."""

import math
from contextlib import closing, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from streamest.core.errors import UserError
from streamest_adapters.cli.arguments import ConfigFile, KeyColumn, TimeColumn, check_output, duration
from streamest_adapters.cli.report_option import Report, check_report
from streamest_adapters.cli.table_options import reads_table
from streamest_adapters.console import err, out, progress_bar

if TYPE_CHECKING:
    from streamest.engine.engine import Engine
    from streamest_adapters.replay.scores import Scoreboard
    from streamest_adapters.tables import TableOptions

_ALARMS_SHOWN = 10


@reads_table
def replay(
    config_file: ConfigFile,
    data: Annotated[
        Path, typer.Argument(metavar="DATA", help="A table, a log or a recording.", show_default=False)
    ],
    out_file: Annotated[Path | None, typer.Option("--out", help="Write the estimates to this CSV.")] = None,
    time: TimeColumn = None,
    key: KeyColumn = None,
    delay: Annotated[
        list[str] | None, typer.Option(metavar="SIGNAL=8s", help="Hand the engine a signal so much later.")
    ] = None,
    report: Report = None,
    save_state: Annotated[bool, typer.Option("--save-state", help="Seed the service's state file.")] = False,
    only: Annotated[
        str | None,
        typer.Option(metavar="ESTIMATOR", help="With --save-state, replace its models in a state."),
    ] = None,
    afresh: Annotated[
        bool, typer.Option("--afresh", help="Ignore what a recording's service had learned before it.")
    ] = False,
    *,
    table_options: "TableOptions",
) -> None:
    """Run the service's engine over a table or a recording, and score it."""
    from streamest_adapters.config_file import load_config

    config = load_config(config_file)  # a mistake in it is reported before the slow imports
    from streamest_adapters.replay.columns import Columns
    from streamest_adapters.replay.recording import RecordingReplay, is_recording
    from streamest_adapters.replay.scores import Scoreboard
    from streamest_adapters.replay.table import TableReplay
    from streamest_adapters.store.seeding import check_unused, reseed, seed_state
    from streamest_adapters.tables import ResultWriter, open_table

    check_output("--out", out_file, data, config_file, Path(config.state_file))
    check_report(report, data, config_file, Path(config.state_file), out_file)
    if only and not (save_state and only in config.estimators):
        raise UserError(f"--only goes with --save-state, and names one of {', '.join(config.estimators)}")
    if only and not Path(config.state_file).exists():
        raise UserError(f"--only reseeds a state, and {config.state_file} does not exist")
    if save_state and not only:
        check_unused(config)
    with closing(Scoreboard()) as scoreboard:
        source: RecordingReplay | TableReplay
        table, notes = None, list[str]()
        if is_recording(data):
            if delay or time:
                raise UserError("a recording has its own times, so --delay and --time do not apply")
            source = RecordingReplay(config, data, scoreboard, afresh)
        else:
            table = open_table(data, table_options)
            columns = Columns(config, table, time, key, _delays(delay or []))
            source, notes = TableReplay(columns, scoreboard), columns.notes
        with (
            ResultWriter(out_file) if out_file else nullcontext() as writer,
            progress_bar("Replaying (the first run compiles)") as progress,
        ):
            for block, done in source.run():
                if writer:
                    writer.write(block)
                progress(done, 1)
        _print_scores(source.engine, scoreboard)
        notes += [*(table.notes() if table else []), *_notes(source.engine)]
        for note in notes:
            err.out(note)
        if only:
            err.out(
                f"Models of {only} replaced in {config.state_file}: {reseed(config, source.engine, only):,}"
            )
        elif save_state:
            seed_state(config, source.engine)
            err.out(f"Saved the models to {config.state_file}")
        if report:
            from streamest_adapters.plots.reports.replay import report_replay

            report_replay(report, data, source.engine, scoreboard, notes)


def _delays(options: list[str]) -> dict[str, int]:
    parts = [option.rpartition("=") for option in options]
    if not all(signal for signal, _, _ in parts):
        raise UserError("--delay takes a signal and a duration, such as --delay y=8s")
    return {signal: duration("--delay", length) for signal, _, length in parts}


def _print_scores(engine: "Engine", scoreboard: "Scoreboard") -> None:
    from rich import box
    from rich.table import Table

    def show(figure: float, form: str = ".4g") -> str:
        return "-" if math.isnan(figure) else format(figure, form)

    table = Table("estimator", box=box.SIMPLE_HEAD, show_edge=False)
    for heading in ("measured", "w", "RMSE", "coverage", "good"):
        table.add_column(heading, justify="right")
    for name, wiring in engine.config.estimators.items():
        if not wiring.target:
            _print_alarms(name, scoreboard)
            continue
        score = scoreboard.score(name)
        shares = show(score.coverage, ".1%"), show(score.good, ".1%")
        table.add_row(name, f"{score.measurements:,}", show(score.w), show(score.rmse), *shares)
        table.add_row("  last measurement", "", show(score.last_w), show(score.last_rmse), style="dim")
    if table.rows:
        out.print(table)
        out.print("w = Σ|y − estimate| / Σ|y − mean|: 0 is perfect, and the mean scores 1.", style="dim")


def _print_alarms(name: str, scoreboard: "Scoreboard") -> None:
    from streamest_adapters.replay.alarms import alarm_rows, in_short

    out.out(f"{name}: {in_short(scoreboard, name)}")
    for began, lasted, *what in alarm_rows(scoreboard, name)[:_ALARMS_SHOWN]:
        out.out(f"  {began}, {lasted}: {'; '.join(filter(None, what))}")


def _notes(engine: "Engine") -> list[str]:
    return [f"{name}: {note}" for (_, name), tally in engine.tallies.items() for note in tally.in_words()]
