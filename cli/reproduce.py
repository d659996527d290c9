"""`beamsim reproduce`."""

from pathlib import Path
from typing import Any

import click

from beamsim.plumbing.progress import progress_meter

from .model_options import device_option, recipe_options
from .options import method_option

_FILE = click.Path(path_type=Path)


@click.command(short_help="Run the ResLAN paper's experiments, for its tables and figures.")
@click.argument("sources", nargs=-1, type=click.Path(path_type=Path))
@click.option("--train-split", type=_FILE, help="The Eigen split's list of frames to train on.")
@click.option("--test-split", type=_FILE, help="The Eigen split's list of frames to test on.")
@click.option(
    "--out", "-o", type=_FILE, help="The folder to write, or to carry on in.  [default: reproduction]"
)
@click.option("--demo", is_flag=True, help="Run it all in miniature on synthetic drives; needs no data.")
@method_option(None)
@recipe_options
@device_option
def reproduce(
    sources: tuple[Path, ...],
    train_split: Path | None,
    test_split: Path | None,
    out: Path | None,
    demo: bool,
    **recipe: Any,
) -> None:
    """Train and score the paper's 14 networks on KITTI, and set the results beside the published ones.

    SOURCES are KITTI's raw and depth-completion folders, or one folder of shards. The recipe and the channel
    method default to the paper's; results with any other are marked. Run again, it does only what is left.
    docs/reproduce.md says where to get the data.

    \b
    Examples:
      beamsim reproduce --demo
      beamsim reproduce /data/kitti --train-split eigen_train.txt --test-split eigen_test.txt
    """
    if demo and (sources or train_split or test_split):
        raise click.UsageError("--demo brings its own drives and lists. Leave out the sources and splits.")
    if not demo and not (train_split and test_split):
        raise click.UsageError("Give Eigen's lists with --train-split and --test-split, or try --demo.")
    from reslan_models import experiments

    options: dict[str, Any] = recipe | {"report": click.echo, "building": lambda: progress_meter("Building")}
    if train_split and test_split:
        result = experiments.reproduce(sources, train_split, test_split, out or "reproduction", **options)
    else:
        result = experiments.reproduce_demo(out or "reproduction-demo", **options)
    click.echo("\n" + result.files[0].read_text(encoding="utf-8"))
    click.echo(f"Wrote {', '.join(path.name for path in result.files)} to {result.files[0].parent}")
