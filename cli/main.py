"""The command group. Each command lives in the module of its name."""

import atexit
import gc
import importlib
from typing import Any

import click

from beamsim.plumbing.errors import BeamsimError, options_as_flags

COMMANDS = (
    "build",
    "info",
    "verify",
    "show",
    "export",
    "objects",
    "calibrate",
    "train",
    "evaluate",
    "predict",
    "reproduce",
)


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        return getattr(importlib.import_module(f".{cmd_name}", __package__), cmd_name)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            with options_as_flags():
                return super().invoke(ctx)
        except BrokenPipeError:
            raise
        except (BeamsimError, OSError) as error:
            raise click.ClickException(str(error)) from error


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(package_name="beamsim")
def main() -> None:
    """Simulate other LiDARs from a recorded drive, and train and score depth completion on them.

    Start with `build`, which finds the laser of every return and writes the frames as HDF5 files
    called shards. The other commands read those. A simulated sensor is called a variant: sparse16
    keeps 16 evenly spaced lasers, and vlp16 stands for a Velodyne VLP-16.

    \b
    Examples:
      beamsim build --demo --sparse 64,32,16 --fov 48,32
      beamsim build /data/kitti --sparse 64,32,16 --fov 48,32
      beamsim info shards
      beamsim show shards --sensor vlp16,os1-32
      beamsim export /data/kitti_object --sparse 16 --out kitti-16
    """
    # Importing numba or torch makes many lasting objects. Sweeping them, then and at exit, costs a fifth of a second.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
