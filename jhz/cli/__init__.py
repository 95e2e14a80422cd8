"""The `jhz` command. Modules here import JAX and pandas only inside a command, for a quick help."""

import sys
from importlib import import_module
from typing import Annotated

import typer

import jhz
from jhz.cli.interrupt import exit_on_interrupt
from jhz.errors import InputError

COMMANDS = ("run", "ancestry", "check", "geocline", "simulate", "admixture", "coalhmm", "plot")

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
for _name in COMMANDS:
    app.command(_name)(import_module(f"jhz.cli.{_name}").command)
app.add_typer(import_module("jhz.cli.sfs").group, name="sfs")


@app.callback(invoke_without_command=True)
def _root(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", help="Show the version.")] = False,
) -> None:
    """Hybrid zones and gene flow: from a VCF to ancestry and clines."""
    if version or context.invoked_subcommand is None:
        typer.echo(f"jhz {jhz.__version__}" if version else context.get_help())
        raise typer.Exit


def main() -> None:
    """Run a command. What the user can put right is one line and a non-zero exit."""
    try:
        with exit_on_interrupt():
            app(prog_name="jhz")
    except (InputError, OSError) as error:
        named = isinstance(error, OSError) and error.filename
        message = f"{error.filename}: {error.strerror}." if named else str(error)  # type: ignore
        sys.exit(f"jhz: {' '.join(message.splitlines())}")
