"""What the bundled model learns from: each frame as its cameras saw it, and as cameras that it never had would."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

import beamsim
from beamsim.geometry.camera import LIDAR_AT_CAMERA, project
from beamsim.geometry.pixels import Pixels, depth_from_pixels
from beamsim.images.codecs import decode_depth, decode_image
from beamsim.recordings.loading import load_frame
from beamsim.scenes.gathering import Scenes
from beamsim.scenes.target import fused_depth

VIRTUAL_SIZE = 1216, 352
VIRTUAL_INTRINSICS = np.array([[720, 0, 607.5], [0, 720, 150], [0, 0, 1]])
FEWEST_RETURNS = 2000
CRAWLING_METRES = 0.15  # From frame to frame. Such frames are nearly alike, so only every fourth is used.


class View(NamedTuple):
    returns: np.ndarray  # (4, N): column, row, metres, and the laser as a share of all, from the lowest.
    targets: np.ndarray  # (3, M) uint16: column, row and centimetres, in random order.
    intrinsics: np.ndarray
    lasers: np.ndarray  # How many the LiDAR has.
    image: np.ndarray  # Empty for a virtual camera.


def write_views(recording: beamsim.Recording, folder: Path) -> list[Path]:
    """One file for each view. Frames that are there already are not made again."""
    folder.mkdir(parents=True, exist_ok=True)
    scenes = Scenes(recording, None if recording.scans else recording.cameras[0])
    for number in recording.numbers:
        if any(folder.glob(f"{number}-*.npz")):
            continue
        try:
            for name, view in _views(recording, scenes, number):
                if view.returns.shape[1] >= FEWEST_RETURNS:
                    np.savez(folder / f"{number}-{name}.npz", **view._asdict())
        except beamsim.BeamsimError as error:
            print(f"Left out {recording.drive} {number}: {error}")
    return sorted(folder.glob("*.npz"))


def read_view(path: Path) -> View:
    with np.load(path) as arrays:
        return View(**arrays)


def _views(recording: beamsim.Recording, scenes: Scenes, number: int) -> Iterator[tuple[str, View]]:
    rng, scene = np.random.default_rng([number, len(recording.numbers)]), scenes.around(number)
    steps = [np.linalg.norm(sweep.to_scene[:3, 3]) for sweep in scene.sweeps[1:3]]
    if steps and min(steps) < CRAWLING_METRES and number % 4:
        return
    for camera in recording.cameras:
        if "image" not in recording.sources(camera, number):
            continue
        frame = load_frame(recording, camera, number)
        sweep, intrinsics = frame.sweep, frame.sweep.view.intrinsics
        if frame.target:
            target = decode_depth(frame.target.data, camera) / recording.units_per_metre
        else:
            own = depth_from_pixels(sweep.pixels, None, frame.size, frame.size)
            target = fused_depth(scene, intrinsics, sweep.lidar_to_camera, frame.size, own)
        image = decode_image(frame.image.data, camera)
        yield camera, _view(sweep.pixels, sweep.channels, len(sweep.lasers), target, intrinsics, image, rng)

    if number not in recording.scans:
        return
    sweep, own = recording.sweep(number), scene.sweeps[0].xyz
    channels = sweep.channels[np.linalg.norm(sweep.points, axis=1) > 0]
    # The view behind is a street's, like the one ahead. A lone scan is a new scene, and gives all it has.
    headings = [rng.normal(180, 15), rng.choice([-1, 1]) * rng.uniform(35, 145)]
    if len(scene.sweeps) < 4:
        headings = list(np.arange(0, 360, 45))
    for index, heading in enumerate(headings):
        to_camera = _virtual_camera(recording.forward + heading, rng)
        pixels, seen, _ = project(own, VIRTUAL_INTRINSICS, to_camera @ scene.to_stamp, VIRTUAL_SIZE)
        target = fused_depth(scene, VIRTUAL_INTRINSICS, to_camera, VIRTUAL_SIZE)
        no_image = np.empty((0, 0, 3), np.uint8)
        view = _view(pixels, channels[seen], len(sweep.lasers), target, VIRTUAL_INTRINSICS, no_image, rng)
        yield f"virtual{index}", view


def _virtual_camera(heading: float, rng: np.random.Generator) -> np.ndarray:
    """Beside, below and ahead of the LiDAR, which therefore sees round corners as on a real vehicle."""
    turn = np.eye(4)
    turn[:3, :3] = Rotation.from_euler("z", -heading, degrees=True).as_matrix()
    to_camera = LIDAR_AT_CAMERA @ turn
    to_camera[:3, 3] = rng.normal(0, 0.25), -rng.uniform(0, 0.25), -rng.uniform(0, 0.6)
    return to_camera


def _view(
    pixels: Pixels,
    channels: np.ndarray,
    lasers: int,
    target: np.ndarray,
    intrinsics: np.ndarray,
    image: np.ndarray,
    rng: np.random.Generator,
) -> View:
    rows, columns = np.divmod(rng.permutation(np.flatnonzero(target > 0)), target.shape[1])
    targets = np.array([columns, rows, np.rint(target[rows, columns] * 100)], np.uint16)
    returns = np.array([pixels.columns, pixels.rows, pixels.metres, channels], np.float32)
    return View(returns, targets, intrinsics, np.array(lasers), image)
