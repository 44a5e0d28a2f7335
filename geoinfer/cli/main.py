"""The `geoinfer` command. Sub-commands load on use, so that `--help` imports only click."""

from importlib import import_module

import click

from geoinfer.cli.signals import orderly_stop
from geoinfer.errors import GeoinferError
from geoinfer.extras import naming_missing_extra
from geoinfer.version import __version__

# name: (module holding `command`, summary)
COMMANDS = {
    "classify": ("geoinfer.cli.classify", "Turn a scene into a class map."),
    "batch": ("geoinfer.cli.batch", "Map many scenes, and join them into a mosaic."),
    "evaluate": ("geoinfer.cli.evaluate", "Score a model on labelled chips."),
    "pretrain": ("geoinfer_training.aerial.command", "Pre-train on two dates of RGB imagery."),
    "train": ("geoinfer_training.command", "Train a model on chips or on a labelled scene."),
    "export": ("geoinfer_export.command", "Write a run, or your own ONNX network, as a model."),
    "degrade": ("geoinfer.cli.degrade", "Write a damaged copy of a scene."),
    "robustness": ("geoinfer.cli.robustness", "Test how much of a map survives damaged input."),
    "sample": ("geoinfer.cli.sample", "Draw random points for checking a map."),
    "assess": ("geoinfer.cli.assess", "Measure a map's accuracy and class areas."),
    "info": ("geoinfer.cli.info", "Describe a scene or a model."),
}


class LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return import_module(COMMANDS[cmd_name][0]).command if cmd_name in COMMANDS else None

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, summary) for name, (_, summary) in COMMANDS.items()])

    def invoke(self, ctx: click.Context) -> object:
        try:
            with orderly_stop(), naming_missing_extra():
                return super().invoke(ctx)
        except GeoinferError as error:
            raise click.ClickException(str(error)) from error


@click.group(cls=LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__)
def main() -> None:
    """Land-cover maps from satellite scenes."""
