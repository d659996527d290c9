"""Writing synthetic drives as KITTI raw and depth-completion folders."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from ..channels.rigs import KITTI_RIGS
from ..frames.record import SYNTHETIC_MARKER
from ..geometry.camera import Matrix, project
from ..geometry.motion import SWEEP_SECONDS
from ..geometry.pixels import depth_from_pixels
from ..images.codecs import write_depth, write_image
from ..plumbing.errors import BeamsimError
from ..plumbing.files import PathLike, partial_beside
from ..plumbing.outputs import claim_file
from ..plumbing.pool import in_order, worker_count
from ..recordings.datasets.kitti_boxes import TRACKLETS
from ..recordings.datasets.kitti_oxts import KITTI_IMU_TO_LIDAR
from .labels import tracklets_of
from .sensors import oxts_record, photograph, sweep
from .street import Street, make_street

_DAY = "2011_09_26"
_NOTICE = "Synthetic data, ray-cast by beamsim with KITTI's sensor geometry. None of it was recorded.\n"


def write_demo(
    folder: PathLike, drives: int = 3, frames: int = 8, cameras: Sequence[str] = ("image_02",), seed: int = 0
) -> Path:
    """Ray-cast street drives into the new `folder`, in KITTI's layout, with dense ground truth and cars' boxes.

    The last of several drives is the "val" subset. `proj_depth/channels` holds each pixel's true laser plus 1.

    >>> folder = beamsim.write_demo("street", drives=1, frames=1)
    >>> [scan.name for scan in folder.rglob("*.bin")]
    ['0000000000.bin']
    """
    folder = Path(folder)
    if folder.exists():
        if not folder.is_dir() or any(folder.iterdir()):
            raise BeamsimError(f"{folder} is not empty. Choose a new folder for the demo's drives.")
        folder.rmdir()
    with claim_file(folder, overwrite=False), partial_beside(folder) as root:  # So that it appears whole.
        jobs = []
        _write_calibration(root / _DAY)
        for index in range(drives):
            name, street = (
                f"{_DAY}_drive_{9001 + index}_sync",
                make_street(seed * 1000 + index, frames * SWEEP_SECONDS),
            )
            raw, maps = root / _DAY / name, root / ("val" if 0 < index == drives - 1 else "train") / name
            for marked in (root, root / _DAY, raw, maps):
                _file(marked / SYNTHETIC_MARKER).write_text(_NOTICE)
            (raw / TRACKLETS).write_text(tracklets_of(street, frames))
            times = "".join(
                f"{np.datetime64('2011-09-26T12', 'ns') + np.timedelta64(int(n * SWEEP_SECONDS * 1e9), 'ns')}\n"
                for n in range(frames)
            )
            for sensor in ("oxts", "velodyne_points", *cameras):
                _file(raw / sensor / "timestamps.txt").write_text(times.replace("T", " "))
            jobs += [(street, raw, maps, number, cameras, (seed, index, number)) for number in range(frames)]
        with in_order(lambda job: _write_frame(*job), jobs, min(worker_count(), 8)) as written:
            list(written)
        root.replace(folder)
    return folder


def _write_frame(
    street: Street, raw: Path, maps: Path, number: int, cameras: Sequence[str], seed: Sequence[int]
) -> None:
    second, name = number * SWEEP_SECONDS, f"{number:010d}"
    recorded = sweep(street, second, np.random.default_rng(seed))
    recorded.scan.tofile(_file(raw / f"velodyne_points/data/{name}.bin"))
    _file(raw / f"oxts/data/{name}.txt").write_text(_numbers(oxts_record(street, second)) + "\n")
    for camera in cameras:
        rig = KITTI_RIGS[_DAY, camera]
        assert rig.size and rig.lidar_to_camera is not None
        image, truth = photograph(street, second, rig)
        pixels, seen, _ = project(recorded.compensated, rig.intrinsics, rig.lidar_to_camera, rig.size)
        far_first, lasers = np.argsort(-pixels.metres), np.zeros(truth.shape, np.uint8)
        lasers[pixels.rows[far_first], pixels.columns[far_first]] = recorded.channels[seen][far_first] + 1
        write_image(_file(raw / f"{camera}/data/{name}.png"), image)
        write_image(_file(maps / f"proj_depth/channels/{camera}/{name}.png"), lasers)
        write_depth(_file(maps / f"proj_depth/groundtruth/{camera}/{name}.png"), truth)
        write_depth(
            _file(maps / f"proj_depth/velodyne_raw/{camera}/{name}.png"),
            depth_from_pixels(pixels, None, rig.size, rig.size),
        )


def _write_calibration(day: Path) -> None:
    """The left colour camera serves as the reference, and stands in for the grey pair."""
    reference = KITTI_RIGS[_DAY, "image_02"].lidar_to_camera
    assert reference is not None
    entries: dict[str, ArrayLike] = {}
    for index in range(4):
        rig = KITTI_RIGS[_DAY, f"image_0{2 + index % 2}"]
        assert rig.size and rig.lidar_to_camera is not None
        offset = rig.lidar_to_camera[:3, 3] - reference[:3, 3]
        entries[f"S_rect_0{index}"], entries[f"R_rect_0{index}"] = rig.size, np.eye(3)
        entries[f"P_rect_0{index}"] = rig.intrinsics @ np.column_stack([np.eye(3), offset])
    files = {
        "cam_to_cam": entries,
        "velo_to_cam": _transform(reference),
        "imu_to_velo": _transform(KITTI_IMU_TO_LIDAR),
    }
    for name, lines in files.items():
        _file(day / f"calib_{name}.txt").write_text(
            "".join(f"{key}: {_numbers(value)}\n" for key, value in lines.items())
        )


def _transform(matrix: Matrix) -> dict[str, ArrayLike]:
    return {"R": matrix[:3, :3], "T": matrix[:3, 3]}


def _numbers(values: ArrayLike) -> str:
    return " ".join(f"{value:.14g}" for value in np.ravel(values))


def _file(path: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    return path
