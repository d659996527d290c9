"""`beamsim.count_object_returns`."""

import logging
import math
from collections.abc import Sequence
from functools import partial
from itertools import groupby
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..frames.record import SYNTHETIC
from ..geometry.boxes import Boxes
from ..plumbing.errors import BeamsimError, naming, option
from ..plumbing.files import PathLike
from ..plumbing.pool import Batches, Progress, count_frame, in_order, worker_count
from ..recordings.recording import Recording
from ..recordings.search import open_recordings
from ..scenes.gathering import Scenes
from ..sweeps.labelling import check_method
from ..variants import Variant, as_simulated, parse_variant
from ..variants.simulating import renaming_remarks
from ..variants.thinning import keep_window
from .results import LabelledObject, ObjectReturns, Returns

DISTANCES, MIN_RETURNS = (20, 40, 60), 5
_BATCH = 32  # Consecutive frames, whose scenes share most of their sweeps.
_Frame = tuple[Recording, int, Boxes]


def count_object_returns(
    sources: PathLike | Sequence[PathLike] | None,
    variants: str | Sequence[str],
    *,
    distances: Sequence[float] = DISTANCES,
    min_returns: int = MIN_RETURNS,
    categories: Sequence[str] = (),
    ahead: float = 360,
    sample: int | None = None,
    method: str = "laser",
    workers: int | None = None,
    progress: Progress | None = None,
    **source_options: Any,
) -> ObjectReturns:
    """Count the returns that each variant puts into the box of each labelled object.

    Args:
        sources: a labelled dataset's folders. None means `KITTI_ROOT`, else the current folder.
        variants: selected or cast. A sensor that selection can't give is cast, under a name that ends in `+cast`.
        distances: the metres from the source's LiDAR at which one column of the table ends and the next begins.
        min_returns: an object with fewer returns than this is missed.
        categories: count only objects of these categories. "vehicle" includes "vehicle.car", and case is ignored.
        ahead: count only objects within a window of this many degrees, centred on the vehicle's heading.
        sample: use only this many of the labelled frames, spread evenly.
        method: how selected variants find channels: "laser" or "paper".
        workers: cores to use; by default, all that the process is allowed.
        progress: called with the frames done and their total.
        source_options: what the files can't tell, such as `lasers`; see `open_recordings`.

    >>> import tempfile, beamsim
    >>> demo = beamsim.write_demo(tempfile.mkdtemp(), drives=1, frames=1)
    >>> counts = beamsim.count_object_returns(demo, ["sparse64", "sparse4"])
    >>> counts.share("sparse64"), counts.share("sparse4") > 0
    (0.0, True)
    """
    check_method(method)
    _check_limits(distances, min_returns, ahead, sample)
    recordings = one_lidar_each(open_recordings(sources, **source_options))
    asked = [parse_variant(name) for name in ([variants] if isinstance(variants, str) else variants)]
    if not asked:
        raise BeamsimError(f"Name the {option('variants')} to compare, such as vlp16 or xt32+height0.6.")
    skipped: dict[str, str] = {}
    labelled = _labelled_frames(recordings, categories, ahead, skipped)
    if sample and sample < len(labelled):
        labelled = [
            labelled[place] for place in np.linspace(0, len(labelled) - 1, sample).round().astype(int)
        ]
    lasers = {recording.lasers for recording, _, _ in labelled if recording.lasers}
    simulated = [as_simulated(variant, method, lasers) for variant in asked]
    for variant in simulated:
        variant.definition(method, lasers)  # Refuses it at once if a LiDAR can't give it.
    for remark in renaming_remarks(asked, simulated):
        logging.getLogger("beamsim").warning(remark)
    distinct = list({variant.name: variant for variant in simulated}.values())
    return count_in_frames(labelled, distinct, distances, min_returns, method, workers, progress, skipped)


def count_in_frames(
    labelled: list[_Frame],
    variants: list[Variant],
    distances: Sequence[float],
    min_returns: int,
    method: str,
    workers: int | None,
    progress: Progress | None,
    already_skipped: dict[str, str] | None = None,
) -> ObjectReturns:
    """The counts for these boxes. The frames of a recording come together, in their order."""
    skipped = dict(already_skipped or {})
    drives = (list(group) for _, group in groupby(labelled, lambda frame: frame[0]))
    batches = [drive[start : start + _BATCH] for drive in drives for start in range(0, len(drive), _BATCH)]
    count = partial(_count_batch, variants=variants, method=method)
    counting = Batches(len(labelled), progress, lambda: count(labelled[:1]))
    objects: list[LabelledObject] = []
    with in_order(count, batches, worker_count(workers), counting) as results:
        for found, causes in results:
            objects += found
            skipped |= causes
    if not objects:
        raise BeamsimError(f"No frame could be read. {next(iter(skipped.values()))}")
    synthetic = any(recording.collection == SYNTHETIC for recording, _, _ in labelled)
    limits = sorted(set(map(float, distances)))
    return ObjectReturns(
        objects, [variant.name for variant in variants], limits, min_returns, synthetic, skipped
    )


def _check_limits(distances: Sequence[float], min_returns: int, ahead: float, sample: int | None) -> None:
    if isinstance(distances, str) or not all(0 < distance < math.inf for distance in distances):
        raise BeamsimError(f"{option('distances')} must be metres above 0, such as 20,40,60.")
    if not 0 < ahead <= 360:
        raise BeamsimError(f"{option('ahead')} must be above 0 and at most 360 degrees, not {ahead}.")
    for name, value in (("min_returns", min_returns), ("sample", sample)):
        if value is not None and value < 1:
            raise BeamsimError(f"{option(name)} must be at least 1, not {value}.")


def one_lidar_each(recordings: Sequence[Recording]) -> list[Recording]:
    """A vehicle's LiDARs share their objects, which must count once."""
    chosen: dict[object, Recording] = {}
    for recording in sorted(recordings, key=lambda each: not each.is_main_lidar):
        origin = recording.origin(recording.name)
        chosen.setdefault(
            (recording.collection, origin.name) if origin and origin.lidar else recording, recording
        )
    return list(chosen.values())


def _labelled_frames(
    recordings: Sequence[Recording], categories: Sequence[str], ahead: float, skipped: dict[str, str]
) -> list[_Frame]:
    """Those that have a wanted object, each with the wanted objects' boxes."""
    found, present = [], set[str]()
    for recording in recordings:
        for number in sorted(recording.scans):
            try:
                boxes = recording.boxes(number)
            except BeamsimError as error:
                skipped[f"{recording.drive}/{number:010d}"] = str(error)
                continue
            if boxes:
                present.update(boxes.categories)
                keep = _in_window(boxes.centres, recording.forward, (-ahead / 2, ahead / 2))
                if categories:
                    keep &= [any(_is_of(own, wanted) for wanted in categories) for own in boxes.categories]
                if keep.any():
                    found.append((recording, number, boxes.take(np.flatnonzero(keep))))
    if not present:
        raise BeamsimError(
            next(iter(skipped.values()), None)
            or "No scan in the sources has labelled objects. "
            "Name a dataset that has 3D boxes, with its labels unpacked among the sources."
        )
    for wanted in categories:
        if not any(_is_of(own, wanted) for own in present):
            raise BeamsimError(f"No object is a {wanted!r}. Choose among {', '.join(sorted(present))}.")
    if not found:
        raise BeamsimError(f"No object lies in the {ahead:g} degrees ahead. Widen {option('ahead')}.")
    return found


def _is_of(category: str, wanted: str) -> bool:
    return f"{category.lower()}.".startswith(f"{wanted.lower()}.")


def _count_batch(
    frames: Sequence[_Frame], variants: Sequence[Variant], method: str
) -> tuple[list[LabelledObject], dict[str, str]]:
    """The objects of some frames of one recording, and the cause for each frame that was skipped."""
    objects, skipped, scenes = [], {}, Scenes(frames[0][0])
    for recording, number, boxes in frames:
        count_frame()
        frame = f"{recording.drive}/{number:010d}"
        try:
            recorded, returns = _count_frame(recording, number, boxes, scenes, variants, method)
        except BeamsimError as error:
            skipped[frame] = str(error)
            continue
        for row, (x, y, _) in enumerate(boxes.centres.tolist()):
            by_variant = {name: of_boxes[row] for name, of_boxes in returns.items()}
            objects.append(
                LabelledObject(frame, boxes.categories[row], math.hypot(x, y), recorded[row], by_variant)
            )
    return objects, skipped


def _count_frame(
    recording: Recording, number: int, boxes: Boxes, scenes: Scenes, variants: Sequence[Variant], method: str
) -> tuple[list[int], dict[str, list[Returns]]]:
    """For each box: the recording's own returns, and each variant's."""
    sweep = recording.sweep(number)
    points, returns = sweep.deskewed().T, {}
    scene = scenes.around(number) if any(variant.is_cast for variant in variants) else None
    for variant in variants:
        if scene and variant.is_cast:
            cast = scene.scan(variant)
            assert cast.casting
            seen = boxes.transformed(np.linalg.inv(scene.to_stamp @ cast.casting.to_scene))
            counts, heading = seen.count_inside(cast.points), 0.0
            unobserved = seen.count_crossing(cast.casting.unobserved)
        else:
            with naming(recording.scans[number]):
                keep = sweep.kept(variant, method)
            seen, heading = boxes, recording.forward
            counts, unobserved = boxes.count_inside(points[keep]), np.zeros(len(boxes), np.int64)
        outside = ~_in_field(seen, variant, heading) & (counts == 0)
        returns[variant.name] = list(map(Returns, counts.tolist(), unobserved.tolist(), outside.tolist()))
    return boxes.count_inside(points).tolist(), returns


def _in_field(boxes: Boxes, variant: Variant, heading: float) -> NDArray[np.bool_]:
    """Whether a corner of each box is within the sensor's horizontal field of view and its range."""
    corners = boxes.corners.reshape(-1, 3)
    inside = np.linalg.norm(corners, axis=1) <= variant.max_range
    if variant.window:
        inside &= _in_window(corners, heading, variant.window)
    if variant.sensor and variant.is_cast:
        inside &= _in_window(corners, heading, (-variant.sensor.width / 2, variant.sensor.width / 2))
    return np.asarray(inside.reshape(-1, 8).any(axis=1))


def _in_window(points: NDArray[Any], heading: float, window: tuple[float, float]) -> NDArray[np.bool_]:
    keep, (right, left) = np.ones(len(points), bool), window
    if left - right < 360:
        azimuths = np.degrees(np.arctan2(points[:, 1], points[:, 0])).astype(np.float32)
        keep_window(azimuths, right + heading, left + heading, keep)
    return keep
