"""`reproduce`: shards, then each run of the grid and its scores, then the report. Every step resumes."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import beamsim
from beamsim import TARGET_KINDS, BeamsimError, Selection, Shards, require_images, select_frames
from beamsim.plumbing.errors import OutputConflictError, option
from beamsim.plumbing.outputs import claim_folder
from beamsim.plumbing.pool import Progress

from ..training import Settings, resolve_settings, train
from .fidelity import METHOD, departures
from .grid import RGB_RUN, SHARE_RGB_STAGE, Run, tests_by_run
from .report import Scores, write_report
from .scores import current_scores

MARKER = ".beamsim-reproduce"
RGB_STAGE_FOLDER = "rgb-stage"

Sources = str | Path | Sequence[str | Path] | None


@dataclass(frozen=True)
class Reproduction:
    """What `reproduce` gives: the `scores`, the `files` it wrote, and its `departures` from the paper's setting."""

    scores: Scores
    departures: list[str]  # from the paper's setting; empty if the figures are comparable with its own
    files: list[Path]  # the tables first


def reproduce(
    sources: Sources,
    train_split: str | Path,
    test_split: str | Path,
    out: str | Path = "reproduction",
    *,
    report: Callable[[str], None] = print,
    building: Callable[[], AbstractContextManager[Progress | None]] = nullcontext,
    **recipe: Any,
) -> Reproduction:
    """Train and score every network of the paper, and write its tables and figures into `out`.

    `sources` are KITTI's folders, as for `beamsim.build`, or one folder of shards. `building` is entered for
    the build, and gives its `progress`.
    `recipe` holds `resolve_settings`' arguments, and applies to every run. Called again, it does what is left.

    >>> from reslan_models.experiments import reproduce
    >>> _ = Path("train.txt").write_text("2011_09_26_drive_9001_sync 0 l")
    >>> _ = Path("test.txt").write_text("2011_09_26_drive_9003_sync 0 l")
    >>> tiny = {"network": {"encoder": "resnet10t", "width": 0.1}, "size": (160, 192), "steps": 1, "epochs": 1}
    >>> result = reproduce("demo-shards", "train.txt", "test.txt", report=lambda line: None, preset="small", **tiny)
    >>> result.files[0].name
    'tables.md'
    """
    settings = {run: _settings(run, train_split, recipe) for run in (RGB_RUN, *tests_by_run())}
    common = settings[RGB_RUN]
    _check_apart(train_split, test_split)
    with claim(out) as folder:
        with building() as progress:
            shards = _shards(sources, [train_split, test_split], folder / "shards", common, progress)
        listed = [select_frames(shards, split=split) for split in (train_split, test_split)]
        training, test = (require_images(frames).with_targets(common.targets) for frames in listed)
        if copies := {*test.drives} - {*test.without_drives(training.known_drives).drives}:
            raise BeamsimError(
                f"{test_split} lists drive {min(copies)}, which holds the same frames as a drive of "
                f"{train_split}, so the test would be of what was trained on. Check the drives' files."
            )
        facts = [
            f"Scored on {test}, with {TARGET_KINDS[test.target_kind]}; {common.method} channels",
            f"Trained on {training}, with {TARGET_KINDS[training.target_kind]}",
            *(str(frames.split) for frames in listed),
        ]
        differences = departures(common, training, test)
        report("\n".join([*facts[2:], *(f"Not the paper's setting: {text}" for text in differences)]))
        scores = _train_and_score(shards, listed[1], settings, folder / "runs", report)
        return Reproduction(scores, differences, write_report(folder, scores, facts, differences))


@contextmanager
def claim(out: str | Path) -> Iterator[Path]:
    """Be the only writer of a folder that is new, empty or an earlier reproduction's."""
    with claim_folder(out, is_ours=lambda folder: (folder / MARKER).exists()) as folder:
        (folder / MARKER).touch()
        yield folder


def _train_and_score(
    shards: Shards, test: Selection, settings: dict[Run, Settings], runs: Path, report: Callable[[str], None]
) -> Scores:
    common, tests, rgb_stage = settings[RGB_RUN], tests_by_run(), None
    if next(iter(common.epochs)) == "rgb" and 0 < common.epochs["rgb"] < sum(common.epochs.values()):
        report("\nThe RGB stage that ResSAN and ResLAN share")
        alone = replace(common, epochs={"rgb": common.epochs["rgb"]})
        rgb_stage = train(shards, alone, runs / RGB_STAGE_FOLDER, resume=True, report=report)
    scores: Scores = {}
    for number, (run, variants) in enumerate(tests.items(), 1):
        report(f"\nRun {number} of {len(tests)}: {run.name}")
        shared = rgb_stage if run.model in SHARE_RGB_STAGE else None
        path = train(shards, settings[run], runs / run.name, resume=True, rgb_stage=shared, report=report)
        scores[run] = current_scores(path, test, variants, common)
    return scores


def _settings(run: Run, split: str | Path, recipe: dict[str, Any]) -> Settings:
    settings = resolve_settings(model=run.model, variants=run.variants, split=split, **recipe)
    if settings.devices * settings.nodes > 1:
        raise BeamsimError(
            "The reproduction trains on one device, as the paper does. Remove devices and nodes."
        )
    return replace(settings, method=settings.method or METHOD)


def _check_apart(train_split: str | Path, test_split: str | Path) -> None:
    """By the lists alone, before hours go into the shards."""
    training, test = (
        {id.split("/")[1] for id in beamsim.read_split(split).ids} for split in (train_split, test_split)
    )
    if shared := training & test:
        raise BeamsimError(
            f"{train_split} and {test_split} both list drive {min(shared)}, so the test would be of what was "
            "trained on. Give Eigen's training list and its test list."
        )


def _shards(
    sources: Sources,
    splits: list[str | Path],
    out: Path,
    settings: Settings,
    progress: Progress | None,
) -> Shards:
    folders = [sources] if isinstance(sources, str | Path) else list(sources or ())
    if len(folders) == 1 and (Path(folders[0]).expanduser() / "manifest.json").is_file():
        return beamsim.open_shards(folders[0])
    variants = dict.fromkeys(
        name for run, tested in tests_by_run().items() for name in (*run.variants, *tested)
    )
    method, size = str(settings.method), settings.size
    try:
        beamsim.build(folders, out, list(variants), method, image_size=size, split=splits, progress=progress)
    except OutputConflictError as error:
        # The runs depend on these shards, so a reproduction never replaces them.
        raise BeamsimError(f"{error.cause} Choose another {option('out')}.") from error
    return beamsim.open_shards(out)
