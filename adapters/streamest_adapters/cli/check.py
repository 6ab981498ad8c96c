"""`streamest check`."""

from typing import TYPE_CHECKING, Annotated

import typer

from streamest_adapters.cli.arguments import ConfigFile, duration
from streamest_adapters.console import err, out

if TYPE_CHECKING:
    from streamest_adapters.survey import Survey


def check(
    config_file: ConfigFile,
    listen: Annotated[
        str | None, typer.Option(metavar="30s", help="Also listen so long, and show what each source sends.")
    ] = None,
) -> None:
    """Validate a config, and optionally try it on the broker's messages. It publishes no estimate."""
    from streamest_adapters.config_file import load_config

    config = load_config(config_file)
    seconds = duration("--listen", listen) / 1e9 if listen else 0
    out.out(f"{config_file} is valid.")
    for name, wiring in config.estimators.items():
        out.out(f"  {name} ({wiring.kind}): {wiring.flow} → {config.topic_of(name)}")
    if seconds:
        from streamest_adapters.cli.process import run_until_signal
        from streamest_adapters.survey import Survey

        survey = Survey(config)
        with err.status(f"Listening for {seconds:g} s"):
            run_until_signal(survey.listen(seconds))
        _print_survey(survey)


def _print_survey(survey: "Survey") -> None:

    for name, heard in survey.sources.items():
        tally, source = heard.intake.tally, heard.intake.source
        out.print(f"\n{name} ({source.topic})", style="bold")
        if not tally.received:
            out.print("  no messages")
            continue
        rate = tally.received / survey.seconds
        lines = [
            f"{tally.received:,} messages, {rate:.3g} a second, {tally.rejected:,} rejected",
            f"last, {survey.age(heard):.3g} s ago: {heard.payload!r}",
            *([f"keys: {', '.join(map(repr, heard.keys))}"] if heard.keys else []),
            *(f"{signal} = {heard.readings.get(signal, 'no reading')}" for signal in source.signals),
            *tally.in_words(),
        ]
        for line in lines:
            out.out(f"  {line}")
