"""The command-line interface. Each subcommand is the `command` of the module with its name."""

import signal
import sys
from importlib import import_module
from typing import Any

import click

COMMANDS = ("convert", "check", "rule", "run", "serve", "verify", "compare", "report")


class LazyGroup(click.Group):
    """A command group that imports only the invoked command, to minimize start-up time."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = import_module(f"migrate.cli.{cmd_name}").command
        return command

    def invoke(self, ctx: click.Context) -> Any:
        # SIGTERM raises SystemExit, so that unwinding deletes the temporary files.
        signal.signal(signal.SIGTERM, lambda signum, frame: sys.exit(128 + signum))
        try:
            return super().invoke(ctx)
        except KeyboardInterrupt:
            ctx.exit(128 + signal.SIGINT)


@click.group(cls=LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="tool-migrate")
def main() -> None:
    """Move prompts from Claude's legacy XML tool format to native tool use.

    \b
    Example:
      tool-migrate convert . --diff
    """
