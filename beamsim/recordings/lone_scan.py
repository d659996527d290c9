"""One scan as a recording of one frame, with an image and calibration files that may lie anywhere."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from ..formats.camera_files import CameraFile, read_camera_file
from ..plumbing.errors import BeamsimError, option
from ..plumbing.files import PathLike, as_paths
from .datasets.plain import Plain
from .datasets.plain_camera import Calibration
from .loading import LoadedFrame, load_frame
from .options import SourceOptions, chosen_camera
from .recording import Recording
from .search import DATASETS, open_recordings


def load_scan(
    scan: PathLike, image: PathLike | None, calibration: PathLike | Sequence[PathLike], **source_options: Any
) -> LoadedFrame:
    """Without a calibration, it is a frame of the recording that it lies in, and has that frame's image."""
    path, files = Path(scan).expanduser(), as_paths(calibration)
    picture = Path(image).expanduser() if image else None
    recording: Recording
    if files:
        options = SourceOptions.of(**source_options)
        recording = plain = Plain("scan", path, options)
        plain.add("scan", {0: str(path)})
        plain.calibration = _calibration(files, options, scan)
        camera, number = recording.cameras[0], 0
    else:
        recording, camera, number = _frame_of(path, picture, source_options)
    if not recording.unmet_need and recording.rig(camera, number).is_virtual:
        raise BeamsimError(
            f"{scan}: no camera's calibration lies beside it. Name one with {option('calibration')}, or "
            "predict from the scan's folder, which gives scans without a camera a virtual one."
        )
    if picture:
        recording.parts.pop(("image", None), None)
        recording.parts["image", camera] = {number: str(picture)}
    return load_frame(recording, camera, number)


def _frame_of(scan: Path, image: Path | None, source_options: dict[str, Any]) -> tuple[Recording, str, int]:
    """The scan's recording, camera and number. The camera is the image's, or else one that looks ahead."""
    # Depth maps beside it would be used in its place. They are dropped, so any unit will do.
    recording, number = _find(scan, open_recordings(scan, **source_options | {"depth_unit": "kitti"}))
    recording.parts = {
        key: held for key, held in recording.parts.items() if key[0] not in ("depth", "target")
    }
    cameras = recording.cameras
    if not (recording.is_named_by_user or any(part == "image" for part, _ in recording.parts)):
        # A search of one file doesn't reach the images' folders.
        with suppress(BeamsimError):
            whole, its_number = _find(scan, open_recordings(recording.path))
            for camera in cameras:
                if own := whole.sources(camera, its_number).get("image"):
                    recording.add("image", {number: own}, camera)

    def took_the_image(camera: str) -> bool:
        own = recording.sources(camera, number).get("image")
        return bool(image and own and Path(own).parent.resolve() == image.parent.resolve())

    return recording, max(cameras, key=lambda each: (took_the_image(each), "front" in each.lower())), number


def _find(scan: Path, recordings: list[Recording]) -> tuple[Recording, int]:
    """A dataset of tables lists all its frames, whichever file was named."""
    for recording in sorted(recordings, key=lambda each: not each.is_main_lidar):
        for number, source in recording.scans.items():
            if Path(source).name == scan.name and scan.samefile(source):
                return recording, number
    raise BeamsimError(
        f"{scan} is not a frame of the dataset that it lies in. Name its camera's files with "
        f"{option('calibration')}."
    )


def _calibration(files: list[Path], options: SourceOptions, scan: PathLike) -> Calibration:
    """What the first file to state each part says of it. Intrinsics that the caller states come before any."""
    for dataset in DATASETS.values():
        if rig := dataset.rig_in(files, options.camera.wanted):
            own = CameraFile(rig.intrinsics, rig.lens, rig.size)
            return Calibration(options.calibration or own, rig.lidar_to_camera, {})
    stated = [(str(file), chosen_camera(read_camera_file(file), options.camera, file)) for file in files]
    if options.calibration:
        stated.append(("", options.calibration))
    camera = options.calibration or next((each for _, each in stated if each.intrinsics is not None), None)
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
