"""Dense depth straight from a user's files, with no shards in between: an image, a scan, or whole recordings."""

import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..formats.camera_files import CameraFile
from ..frames.record import FrameRecord
from ..geometry.extrinsics import check_scale
from ..geometry.pixels import KITTI_UNITS_PER_METRE, Size, depth_from_pixels
from ..images.codecs import decode_image, read_depth, read_image
from ..plumbing.errors import BeamsimError, OutputConflictError, naming, option
from ..plumbing.files import PathLike
from ..plumbing.outputs import check_can_be_folder, claim_file, claim_folder, remove_partials
from ..plumbing.pool import in_order
from ..plumbing.progress import progress_meter
from ..recordings.loading import LoadedFrame, load_frame
from ..recordings.lone_scan import load_scan
from ..recordings.options import SourceOptions
from ..recordings.recording import Recording
from ..recordings.search import open_recordings
from .cases import thread_count
from .completers import CompleterLike, as_completer, can_complete
from .predicted import predict_frame
from .prediction_names import file_names

Inputs = tuple[np.ndarray | None, np.ndarray, np.ndarray | None]  # The image, sparse depth and intrinsics.


class PredictionSummary(NamedTuple):
    """What `predict_recordings` did.

    Attributes:
        previews: the paths of those that were written.
        skipped: by frame id, why a frame has no prediction.
        notes: what the frames were read without, such as an image.
    """

    previews: list[Path]
    skipped: dict[str, str]
    notes: list[str]


def predict_image(
    image: PathLike,
    model: CompleterLike,
    out: PathLike,
    depth: PathLike | None = None,
    *,
    intrinsics: Any = None,
    depth_unit: str | float | None = None,
    format: str = "png",
    overwrite: bool = False,
) -> Path:
    """Write `out/<image's name>.png` from an image file and, if given, a 16-bit depth PNG of its size.

    `intrinsics`, for a model that takes them, and `depth_unit` are as in `open_recordings`. The unit is KITTI's
    unless it is stated. Returns the preview's path.

    >>> frame = beamsim.open_shards("demo-shards")[0]
    >>> beamsim.write_image("street.png", frame.image)
    >>> beamsim.write_depth("sparse.png", frame.depth("sparse16"))
    >>> beamsim.predict_image("street.png", "nearest", "predictions", depth="sparse.png").name
    'street.preview.png'
    """
    picture, stated = read_image(image), SourceOptions.of(depth_unit, intrinsics)
    sparse: np.ndarray = np.zeros(picture.shape[:2], np.float32)
    if depth is not None:
        sparse = read_depth(depth).astype(np.float32) / (stated.units_per_metre or KITTI_UNITS_PER_METRE)
        if sparse.shape != picture.shape[:2]:
            raise BeamsimError(
                f"{depth} is {sparse.shape[1]}x{sparse.shape[0]} and {image} is "
                f"{picture.shape[1]}x{picture.shape[0]}. Give the depth map of this image."
            )
    elif not can_complete(completer := as_completer(model), sparse):
        raise BeamsimError(
            f"{completer.name} needs at least one return, and {image} is only an image. Add its sparse depth "
            f"with {option('depth')}, or predict from its scan."
        )
    with naming(image):
        matrix = _intrinsics_at(stated.calibration, (picture.shape[1], picture.shape[0]))
    return _predict_one(model, (picture, sparse, matrix), [image, depth], out, format, overwrite)


def predict_scan(
    scan: PathLike,
    model: CompleterLike,
    out: PathLike,
    image: PathLike | None = None,
    calibration: PathLike | Sequence[PathLike] = (),
    *,
    format: str = "png",
    overwrite: bool = False,
    **source_options: Any,
) -> Path:
    """Write `out/<scan's name>.png`: dense depth as the camera sees it. Returns the preview's path.

    `calibration` is the file, or the files, that give the camera's intrinsics and the LiDAR's place. Without it, the
    scan must lie in a recording, which gives its calibration and its image. `source_options` are `open_recordings`'s.

    >>> day = Path("demo-drives/2011_09_26")
    >>> scan = day / "2011_09_26_drive_9001_sync/velodyne_points/data/0000000000.bin"
    >>> beamsim.predict_scan(scan, "nearest", "predictions", calibration=list(day.glob("calib_*.txt"))).name
    '0000000000.preview.png'
    """
    frame = load_scan(scan, image, calibration, **source_options)
    return _predict_one(model, _inputs(frame), [scan, frame.sources.get("image")], out, format, overwrite)


def predict_recordings(
    sources: PathLike | Sequence[PathLike],
    model: CompleterLike,
    out: PathLike,
    *,
    drives: Sequence[str] = (),
    numbers: Iterable[int] | None = None,
    format: str = "png",
    overwrite: bool = False,
    progress: bool = False,
    **source_options: Any,
) -> PredictionSummary:
    """Write `out/<frame id>.png` for each frame of the recordings in `sources`, from all of its returns.

    `drives` keeps those whose names contain one of the texts, and `numbers` the frames of those numbers.
    `source_options` are `open_recordings`'s. A frame that can't be read or completed is skipped, unless all are.

    >>> summary = beamsim.predict_recordings("demo-drives", "nearest", "dense", drives=["9001"], numbers=[0])
    >>> summary.previews[0].as_posix()
    'dense/synthetic/2011_09_26_drive_9001_sync/image_02/0000000000.preview.png'
    """
    _check_format(format)
    completer = as_completer(model)
    skipped: dict[str, str] = {}
    notes: set[str] = set()
    recordings = {each.drive: each for each in open_recordings(sources, **source_options)}
    records = _chosen_frames(recordings.values(), [drives] if isinstance(drives, str) else drives, numbers)

    def read(record: FrameRecord) -> Inputs | BeamsimError:
        try:
            frame = load_frame(recordings[record.drive], record.camera, record.number)
            notes.update(frame.notes)
            return _inputs(frame)
        except BeamsimError as error:
            return error

    def writings(frames: Iterable[Inputs | BeamsimError]) -> Iterator[Callable[[], Path]]:
        for record, inputs in zip(records, frames, strict=True):
            try:
                if isinstance(inputs, BeamsimError):
                    raise inputs
                yield partial(predict_frame(completer, *inputs).write, *paths[record.id])
            except BeamsimError as error:
                skipped[record.id] = str(error)

    with claim_folder(out) as folder:
        paths = {record.id: [folder / name for name in file_names(record.id, format)] for record in records}
        if (found := [path for files in paths.values() for path in files if path.exists()]) and not overwrite:
            raise OutputConflictError(f"{found[0]} exists.")
        for parent in filter(Path.is_dir, {files[0].parent for files in paths.values()}):
            remove_partials(parent)
        # Only the model runs on this thread.
        with (
            in_order(read, records, thread_count()) as frames,
            progress_meter("Predicting", shown=progress) as meter,
            in_order(
                operator.call, writings(meter.counting(frames, len(records))), thread_count()
            ) as written,
        ):
            previews = list(written)
        if not previews:
            raise BeamsimError(f"{records[0].id}: {skipped[records[0].id]}")
        for path in (path for id in skipped for path in paths[id]):
            path.unlink(missing_ok=True)  # An earlier run's, which would pass for this one's.
    return PredictionSummary(previews, skipped, sorted(notes))


def _chosen_frames(
    recordings: Iterable[Recording], drives: Sequence[str], numbers: Iterable[int] | None
) -> list[FrameRecord]:
    wanted = numbers if numbers is None or isinstance(numbers, range) else set(numbers)
    records = []
    for recording in recordings:
        if not drives or any(text in recording.drive for text in drives):
            held = {number for number in recording.numbers if wanted is None or number in wanted}
            records += [
                record
                for record in recording.records()
                if record.number in held
                and recording.sources(record.camera, record.number).keys() & {"scan", "depth"}
            ]
    if not records:
        raise BeamsimError(
            "No frame with a scan or a depth map is of those drives and numbers. Choose others."
        )
    return records


def _intrinsics_at(camera: CameraFile | None, size: Size) -> np.ndarray | None:
    """Its matrix, once that is known to suit an image of this size."""
    if camera is None or camera.intrinsics is None:
        return None
    if not camera.size:
        check_scale(camera.intrinsics, size)
    elif camera.size != size:
        raise BeamsimError(
            f"it is {size[0]}x{size[1]}, and its calibration is for {camera.size[0]}x{camera.size[1]}. "
            "Give the original image, or this one's own intrinsics."
        )
    return camera.intrinsics


def _inputs(frame: LoadedFrame) -> Inputs:
    assert frame.sweep.view
    image = decode_image(frame.image.data, frame.sources["image"]) if frame.image else None
    return (
        image,
        depth_from_pixels(frame.sweep.pixels, None, frame.size, frame.size),
        frame.sweep.view.intrinsics,
    )


def _predict_one(
    model: CompleterLike, inputs: Inputs, files: list[Any], out: PathLike, format: str, overwrite: bool
) -> Path:
    """`files` are those that the inputs came from, or None. The outputs are named after the first."""
    _check_format(format)
    stem = Path(files[0]).stem.removesuffix(".pcd")
    paths = [Path(out).expanduser() / name for name in file_names(stem, format)]
    if {Path(file).resolve() for file in files if file} & {path.resolve() for path in paths}:
        raise BeamsimError(
            f"The prediction would replace its own input in {out}. Choose another {option('out')}."
        )
    check_can_be_folder(paths[0].parent)
    completer = as_completer(model)
    with ExitStack() as claims:
        for path in paths:
            claims.enter_context(claim_file(path, overwrite))
        with naming(files[0]):
            prediction = predict_frame(completer, *inputs)
        return prediction.write(*paths)


def _check_format(format: str) -> None:
    if format not in ("png", "npy"):
        raise BeamsimError(f"Without shards there is no format {format!r}. Use png or npy.")
