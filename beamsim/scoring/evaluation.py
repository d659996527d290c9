"""KITTI's protocol: errors per image at the source's resolution, then their mean."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from ..frames.drives import origin_of, unnoticed_overlap
from ..frames.selection import Selection, as_selection, resolve_variants
from ..plumbing.errors import BeamsimError, option
from ..plumbing.files import PathLike
from ..plumbing.wording import counted
from ..shards.reader import Shards
from ..variants import parse_variant
from .comparison import Groups, joined_seeds, resolve_rows, with_intervals
from .completers import (
    CompleterLike,
    Scored,
    as_completers,
    model_notes,
    resolve_method,
    usable_frames,
)
from .distances import Distances, resolve_distances
from .limits import Limits
from .results import Evaluation
from .saved import SavedPredictions
from .score import MissedObjects, Score
from .scores import score_frames
from .targets import HIDDEN_SHARE, hides_returns


def evaluate(
    source: Selection | Shards | str | Path,
    models: Sequence[CompleterLike] | CompleterLike = (),
    variants: Sequence[str] | None = None,
    *,
    predictions: Sequence[PathLike] | PathLike = (),
    method: str | None = None,
    targets: str = "auto",
    pixels: str = "auto",
    include_trained: bool = False,
    distances: Distances = (),
    crop: str | None = None,
    max_depth: float | None = None,
    groups: Groups | None = None,
    against: str | Path | None = None,
    objects: bool = False,
    progress: bool = False,
) -> Evaluation:
    """Score baselines, your own methods and networks, all on the same frames, which have one kind of target.

    Drives that any of the models was trained on are left out, unless `include_trained`.
    Sensors are scored on the pixels that they all cover, and other variants on every target; `pixels` may ask
    for "shared" or "all" throughout. With a cast variant among them, all variants share their pixels.
    `distances`, in metres or "auto", adds the errors up to each of them and beyond it.
    `predictions` are folders of saved ones, each scored as a model; the variants then default to the first's.
    `crop` ("garg") and `max_depth` (metres) narrow the targets.
    `groups` joins models, such as the seeds of one recipe, into rows: {"ours": ["runs/a", "runs/b"]}.
    Differences are from the row `against`, by default the first.
    `objects` adds the share of the labelled objects in view that get under five returns, by distance. It reads the
    shards' sources again.

    >>> frames = beamsim.select_frames("demo-shards", subset="val", numbers=[0])
    >>> result = beamsim.evaluate(frames, ["nearest"], ["sparse64", "sparse16"])
    >>> result.score("nearest", "sparse64")["rmse"] < result.score("nearest", "sparse16")["rmse"]
    True
    """
    given = as_selection(source)
    limits, models_run = Limits(crop, max_depth), as_completers(models)
    variants = resolve_variants(given.shards, variants, method=method) if variants else []
    saved = []
    for folder in [predictions] if isinstance(predictions, str | os.PathLike) else predictions:
        saved.append(SavedPredictions.open(folder, given.shards, variants))
        variants = list(saved[0].folders)
    completers: list[Scored] = [*models_run, *saved]
    if not (names := [completer.name for completer in completers]):
        raise BeamsimError(f"There is nothing to score. Give a model, or {option('predictions')}.")
    if len(set(names)) < len(names):
        raise BeamsimError(f"{max(names, key=names.count)} is given twice. Give it once.")
    against = None if against is None else str(against)
    rows = resolve_rows(names, groups or {}, against)
    method = resolve_method(given, completers, method)

    usable = usable_frames(given, completers)
    allowed = usable if include_trained else _not_trained_on(usable, completers)
    if not allowed:
        raise BeamsimError(
            f"{given.shards.path}: every frame to score is of a drive that was trained on. Evaluate on shards "
            f"of other drives, or add {option('include_trained', True)} to measure the fit to the training data."
        )
    with_targets = allowed.with_targets(targets)
    variants = resolve_variants(given.shards, variants, method=method)
    fair = with_targets.require_fair_to(variants)
    frames = fair.once_each()
    left_out = {
        "without an image": len(given) - len(usable),
        "of drives that were trained on": len(usable) - len(allowed),
        f"without {frames.target_kind} targets": len(allowed) - len(with_targets),
        "whose target is the scan that a cast variant is made from": len(with_targets) - len(fair),
        "also there under another name": len(fair) - len(frames),
    }
    trained_on = len(frames) - len(_not_trained_on(frames, completers))
    distances = resolve_distances(frames, distances)
    notes = _notes(frames, completers, method)
    for each in saved:
        notes += each.pair(frames, method)
    missed: dict[str, list[MissedObjects]] = {}
    if objects:
        from ..objects.in_view import missed_objects  # It brings all the datasets' readers along.

        missed, object_notes = missed_objects(frames, variants, method, distances, progress)
        notes += object_notes
    scores = score_frames(frames, completers, variants, method, progress, distances, pixels, limits, objects)
    scores = [replace(score, missed_objects=missed.get(score.variant, [])) for score in scores]
    if not scores:
        raise BeamsimError(
            f"Interpolation needs a return, and no frame has one under {', '.join(variants)}. "
            "Choose other variants."
        )
    scores, interval_notes = with_intervals(joined_seeds(scores, rows), frames, against or next(iter(rows)))
    scored = {(score.model, score.variant) for score in scores}
    unscored = [(row, name) for row in rows for name in variants if (row, name) not in scored]
    if any(score.seeds for score in scores):
        notes.append("A row of several seeds gives their mean ± their standard deviation")
    return Evaluation(
        scores=scores,
        unscored=unscored,
        shards=str(given.shards.path),
        method=method,
        target_kind=frames.target_kind,
        frame_ids=[record.id for record in frames.records],
        synthetic_frames=frames.synthetic,
        trained_on_frames=trained_on,
        left_out={cause: count for cause, count in left_out.items() if count},
        notes=[*notes, *_empty_input_notes(scores, unscored), *interval_notes],
        distances=distances,
        split=given.split,
        limits=limits,
        models_run=[completer.name for completer in models_run],
        predictions=[each.name for each in saved],
    )


def _not_trained_on(frames: Selection, completers: Sequence[Scored]) -> Selection:
    for completer in completers:
        if completer.provenance:
            frames = frames.without_drives(completer.provenance.known_drives)
    return frames


def _notes(frames: Selection, completers: Sequence[Scored], method: str) -> list[str]:
    """What a reader must know before quoting the figures."""
    notes = []
    if frames.target_kind == "fused" and (
        repeating := sum(hides_returns(frames.shards[index].at_source()) for index in frames.indices)
    ):
        notes.append(
            f"In {counted(repeating, 'frame')} the target is mostly the frame's own returns, "
            f"so {HIDDEN_SHARE:.0%} of it is hidden, and only that is scored"
        )
    for completer in completers:
        notes += model_notes(completer, method)
        if not completer.provenance:
            continue
        trained = completer.provenance.known_drives
        cause = unnoticed_overlap(trained.ids, frames.drives)
        if trained.marks is None and not all(map(origin_of, frames.drives)):
            cause = "its checkpoint knows its drives by name alone, so a renamed one passes for new"
        if cause:
            notes.append(f"{completer.name} may have been trained on these scenes: {cause}")
    return notes


def _empty_input_notes(scores: list[Score], unscored: list[tuple[str, str]]) -> list[str]:
    left_out = {score.label: score.empty_inputs for score in scores if score.empty_inputs}
    return [
        f"Left out under {label}, for every model: {counted(count, 'frame')} where an input has no return"
        for label, count in left_out.items()
    ] + [
        f"{model} has no score under {parse_variant(variant).title}: no frame has a return to interpolate"
        for model, variant in unscored
    ]
