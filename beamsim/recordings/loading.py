"""One camera's frame of a recording: its returns in view, its image and its target."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from ..geometry.camera import Rig
from ..geometry.extrinsics import check_landing, check_scale
from ..geometry.pixels import Size, check_size, pixels_from_depth
from ..geometry.scans import check_metres, typical_distance
from ..images.codecs import decode_depth, decode_image, encode_depth, encode_image
from ..images.encoded import PNG_SIGNATURE, Encoded, read_encoded_depth
from ..plumbing.errors import BeamsimError, naming, option
from ..sweeps.sweep import Sweep, View

if TYPE_CHECKING:
    from .recording import Recording


@dataclass
class LoadedFrame:
    sweep: Sweep  # In the camera's view.
    units_per_metre: float  # In which its depths are whole numbers of 16 bits.
    size: Size
    image: Encoded | None
    target: Encoded | None  # Annotated ground truth.
    sources: dict[str, Any]
    notes: list[str]  # What it was built without.
    recorded_image: Encoded | None = None  # With its lens's distortion, so no calibration changes it.


def load_frame(recording: "Recording", camera: str, number: int, images: bool = True) -> LoadedFrame:
    """Use the official sparse map where there is one; else deskew the scan and project it."""
    if recording.unmet_need:
        raise BeamsimError(recording.unmet_need)
    sources, rig = recording.sources(camera, number), recording.rig(camera, number)
    # Without images, one still tells the size where nothing else does.
    wants_image = "image" in sources and (images or not (rig.size or "depth" in sources))
    image = recording.read_image(sources["image"]) if wants_image else None
    depth, target = (
        read_encoded_depth(sources[part]) if part in sources else None for part in ("depth", "target")
    )
    size = _common_size(sources, rig, {"depth": depth, "image": image, "target": target})
    if not images:
        image = None
    recorded_image = image
    if rig.lens:
        rig = replace(rig, intrinsics=rig.lens.pinhole(size))
        image, target = _without_lens(rig, image, target, sources)

    if depth:
        units, units_per_metre = decode_depth(depth.data, sources["depth"]), recording.units_per_metre
        pixels = pixels_from_depth(rig.lens.undistort_depth(units) if rig.lens else units, units_per_metre)
        view = View(pixels, rig.intrinsics, rig.lidar_to_camera)
        sweep = Sweep(view=view, lasers=recording.lasers, forward=recording.forward)
    else:
        sweep, units_per_metre = _projected_scan(recording, camera, number, rig, size)

    notes = recording.notes(camera, number)
    if not (depth or len(sweep)):
        notes.append("none of the scan's points is in the camera's view")
    if rig.is_virtual:
        notes.append("no camera, so a virtual one at the LiDAR faces forward")
    elif images and not image:
        notes.append("no image")
    try:
        sweep.pose = recording.pose(number)
    except BeamsimError as error:  # The returns don't rest on it, so the frame is worth keeping.
        notes.append(f"no pose. {error}")
    return LoadedFrame(sweep, units_per_metre, size, image, target, sources, notes, recorded_image)


def _projected_scan(
    recording: "Recording", camera: str, number: int, rig: Rig, size: Size
) -> tuple[Sweep, float]:
    if rig.lidar_to_camera is None:
        raise BeamsimError(
            f"{recording.scans[number]}: nothing says where the LiDAR is relative to the camera. Add "
            "lidar_to_camera.txt, a 4x4 matrix."
        )
    if camera in recording.times:
        # The vehicle moves between the sweep and the exposure, so the way leads through the world.
        at_sweep, at_exposure = recording.pose(number), recording.pose(number, camera)
        if at_sweep is not None and at_exposure is not None:
            rig = replace(rig, lidar_to_camera=rig.lidar_to_camera @ np.linalg.solve(at_exposure, at_sweep))
    whole = recording.sweep_of(recording.read_scan(number), number)
    if (motion := recording.motion(number)) is not None:
        whole.times, whole.motion = recording.point_times(whole, number), motion
    sweep, units_per_metre = whole.seen_by(rig, size)
    if recording.is_named_by_user and not rig.is_virtual:
        with naming(recording.path):
            check_metres(typical_distance(whole.points))
            if not rig.size:
                check_scale(rig.intrinsics, size)
            check_landing(sweep.pixels, len(whole), size)
    return sweep, units_per_metre


def _without_lens(
    rig: Rig, image: Encoded | None, target: Encoded | None, sources: dict[str, Any]
) -> tuple[Encoded | None, Encoded | None]:
    assert rig.lens
    if image:
        picture = rig.lens.undistort_image(decode_image(image.data, sources["image"]))
        image = image._replace(data=encode_image(picture, as_png=image.data.startswith(PNG_SIGNATURE)))
    if target:
        units = rig.lens.undistort_depth(decode_depth(target.data, sources["target"]))
        target = target._replace(data=encode_depth(units))
    return image, target


def _common_size(sources: dict[str, Any], rig: Rig, parts: dict[str, Encoded | None]) -> Size:
    sizes = {"the calibration": rig.size} if rig.size else {}
    sizes |= {str(sources[part]): encoded.size for part, encoded in parts.items() if encoded}
    if not sizes:
        raise BeamsimError(
            f"{sources['scan']}: the size of the camera's image is unknown. Add the frame's image, or a "
            "calibration that states its size."
        )
    (first, size), *others = sizes.items()
    for path, other in others:
        if other != size:
            raise BeamsimError(
                f"{path}: {other[0]}x{other[1]} pixels, but {first} has {size[0]}x{size[1]}. "
                f"Use the original files. A build can resize them, with {option('image_size')}."
            )
    check_size(size, first)
    return size
