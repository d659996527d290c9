"""One scan as a recording of one frame, with an image and calibration files that may lie anywhere."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ..formats.camera_files import CameraFile, read_camera_file
from ..plumbing.errors import BeamsimError, option
from ..plumbing.files import PathLike, as_paths
from .datasets.plain import Plain
from .datasets.plain_camera import Calibration
from .options import SourceOptions, chosen_camera
from .recording import Recording
from .search import DATASETS, open_recordings


def open_scan(
    scan: PathLike, image: PathLike | None, calibration: PathLike | Sequence[PathLike], **source_options: Any
) -> Recording:
    """Without a calibration, it is opened as `build` would open it, which looks for one nearby."""
    path, files = Path(scan).expanduser(), as_paths(calibration)
    recording: Recording
    if files:
        options = SourceOptions.of(**source_options)
        recording = plain = Plain("scan", path, options)
        plain.add("scan", {0: str(path)})
        plain.calibration = _calibration(files, options, scan)
    else:
        recording = open_recordings(path, **source_options)[0]
    camera, number = recording.cameras[0], recording.numbers[0]
    if not recording.unmet_need and recording.rig(camera, number).is_virtual:
        raise BeamsimError(
            f"{scan}: no camera's calibration lies beside it. Name one with {option('calibration')}, or "
            "predict from the scan's folder, which gives scans without a camera a virtual one."
        )
    if image:
        recording.parts.pop(("image", None), None)
        recording.parts["image", camera] = {number: str(Path(image).expanduser())}
    return recording


def _calibration(files: list[Path], options: SourceOptions, scan: PathLike) -> Calibration:
    """What the first file to state each part says of it."""
    for dataset in DATASETS.values():
        if rig := dataset.rig_in(files, options.camera.wanted):
            return Calibration(CameraFile(rig.intrinsics, rig.lens, rig.size), rig.lidar_to_camera, {})
    stated = [(str(file), chosen_camera(read_camera_file(file), options.camera, file)) for file in files]
    if options.calibration:
        stated.append(("", options.calibration))
    camera = next((each for _, each in stated if each.intrinsics is not None), None)
    transforms = [(file, each.lidar_to_camera) for file, each in stated if each.lidar_to_camera is not None]
    if camera is None or not transforms:
        lacking = (
            "the camera's intrinsics" if camera is None else "the 4x4 transform from the LiDAR to the camera"
        )
        raise BeamsimError(
            f"{scan}: nothing gives {lacking}. Add a file that does with {option('calibration')}."
        )
    file, lidar_to_camera = transforms[0]
    return Calibration(camera, lidar_to_camera, {"extrinsics": file} if file else {})
