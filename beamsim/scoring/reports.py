"""The files that are made from an evaluation: its table, plots and maps."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from ..plumbing.errors import BeamsimError
from ..plumbing.files import write_file
from .channel_plot import channel_curves, check_countable, plot_channel_curves
from .completers import CompleterLike, as_completers
from .distance_plot import plot_distances
from .figures import PLOT_SUFFIXES
from .maps import MAP_SUFFIXES, write_maps
from .results import TABLE_SUFFIXES, Evaluation, claim_report


def plot_by_distance(evaluation: Evaluation, path: str | Path, overwrite: bool = False) -> None:
    """Write a picture of the errors up to each distance, with a line for each model and variant.

    >>> frames = beamsim.select_frames("demo-shards", subset="val", numbers=[0])
    >>> beamsim.plot_by_distance(beamsim.evaluate(frames, "nearest", ["vlp16"], distances="auto"), "distance.png")
    """
    with claim_report(path, overwrite, PLOT_SUFFIXES) as file:
        plot_distances(evaluation, file)


def plot_by_channels(evaluation: Evaluation, path: str | Path, overwrite: bool = False) -> None:
    """Write a picture of the errors by channel count, with a row for each filter and a line for each model.

    >>> frames = beamsim.select_frames("demo-shards", subset="val", numbers=[0])
    >>> beamsim.plot_by_channels(beamsim.evaluate(frames, "nearest", ["sparse32", "sparse16"]), "channels.png")
    """
    with claim_report(path, overwrite, PLOT_SUFFIXES) as file:
        plot_channel_curves(channel_curves(evaluation), evaluation.heading, file)


def draw_maps(
    evaluation: Evaluation,
    path: str | Path,
    models: Sequence[CompleterLike] | None = None,
    *,
    frames: int = 1,
    overwrite: bool = False,
) -> None:
    """Write input, prediction and error for each variant and model, on `frames` of the scored frames, spread evenly.

    `models` default to those that the evaluation names; pass them if some are your own.

    >>> frames = beamsim.select_frames("demo-shards", subset="val", numbers=[0])
    >>> beamsim.draw_maps(beamsim.evaluate(frames, "nearest", ["sparse16"]), "maps.png")
    """
    with claim_report(path, overwrite, MAP_SUFFIXES) as file:
        write_maps(evaluation, file, as_completers(models or evaluation.models_run), frames)


@contextmanager
def claim_reports(
    variants: Sequence[str],
    *,
    out: Sequence[Path] = (),
    per_frame: Path | None = None,
    plot: Path | None = None,
    plot_channels: Path | None = None,
    maps: Path | None = None,
    overwrite: bool = False,
) -> Iterator[Callable[[Evaluation, Sequence[CompleterLike]], None]]:
    """Hold these files through a long evaluation of `variants`, so that none is refused after it.

    Gives a function that writes them all from the evaluation and its models.
    """
    named = [path.expanduser().resolve() for path in (*out, per_frame, plot, plot_channels, maps) if path]
    if len(set(named)) < len(named):
        raise BeamsimError("Two outputs have one name. Give each a file of its own.")
    if plot_channels:
        check_countable(variants)

    def write(evaluation: Evaluation, models: Sequence[CompleterLike]) -> None:
        for table in tables:
            evaluation.write(table)
        if per_frame:
            write_file(per_frame, evaluation.frames_to_csv())
        if plot:
            plot_distances(evaluation, plot)
        if plot_channels:
            plot_channel_curves(channel_curves(evaluation), evaluation.heading, plot_channels)
        if maps:
            write_maps(evaluation, maps, as_completers(models))

    with ExitStack() as claims:

        def claim(path: Path | None, suffixes: tuple[str, ...]) -> Path | None:
            return claims.enter_context(claim_report(path, overwrite, suffixes)) if path else None

        tables = [claims.enter_context(claim_report(path, overwrite, TABLE_SUFFIXES)) for path in out]
        per_frame, maps = claim(per_frame, (".csv",)), claim(maps, MAP_SUFFIXES)
        plot, plot_channels = claim(plot, PLOT_SUFFIXES), claim(plot_channels, PLOT_SUFFIXES)
        yield write
