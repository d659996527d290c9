"""The targets that a cast sensor would have covered, had the source looked where its rays went.

They are judged from the sensor's own place. A target that something hides from it lies behind a ray that returned,
and one outside its field lies between no two rays, so neither is excused.
"""

import numpy as np
from numpy.typing import NDArray

from ..geometry.angles import azimuths_and_elevations
from ..geometry.camera import LIDAR_AT_CAMERA, Matrix, back_project
from ..geometry.pixels import Pixels, pixels_from_depth
from ..shards.cast import CastView
from ..shards.frame import Frame
from ..variants import Variant
from .coverage import MAX_MARGIN

_COLUMN_DEGREES = 0.5  # Of azimuth. Wide enough to hold a firing of each beam of the sensors on sale.
_COLUMN_STRIDE = 1000.0  # More than two elevations can differ by.


def lost_targets(
    target: NDArray[np.float32], intrinsics: Matrix, cast: CastView, variant: Variant
) -> NDArray[np.bool_]:
    """(H, W): the targets in the sensor's range that lie between two of its rays, of which one is unobserved."""
    lost = np.zeros(target.shape, bool)
    if not len(cast.unobserved):
        return lost
    width = max(_COLUMN_DEGREES, 1.5 * variant.step)

    def places(azimuths: NDArray[np.floating], elevations: NDArray[np.floating]) -> NDArray[np.float64]:
        """Numbers that sort directions into upright columns, and each column from the bottom up."""
        return np.rint(azimuths / width).astype(float) * _COLUMN_STRIDE + elevations

    def seen_from_sensor(pixels: Pixels) -> NDArray[np.float32]:
        return back_project(*pixels, intrinsics, cast.sensor_to_camera)

    returned = places(*azimuths_and_elevations(seen_from_sensor(cast.pixels)))
    rays = np.concatenate([[-np.inf, np.inf], returned, places(*cast.unobserved.T)])
    order = np.argsort(rays)
    rays, is_unobserved = rays[order], order >= 2 + len(returned)

    pixels = pixels_from_depth(target)
    points = seen_from_sensor(pixels)
    targets = places(*azimuths_and_elevations(points))
    above = np.searchsorted(rays, targets)
    up, down = rays[above] - targets, targets - rays[above - 1]
    lacks_above, lacks_below = is_unobserved[above], is_unobserved[above - 1]
    is_lost = (lacks_above & (lacks_below | (up < MAX_MARGIN))) | (lacks_below & (down < MAX_MARGIN))
    is_lost &= (up + down < _COLUMN_STRIDE / 2) & (np.linalg.norm(points, axis=0) <= variant.max_range)
    lost[pixels.rows[is_lost], pixels.columns[is_lost]] = True
    return lost


def beyond_the_source(
    target: NDArray[np.float32], frame: Frame, cast: CastView, variant: Variant
) -> NDArray[np.bool_]:
    """(H, W): the targets in the sensor's range that lie farther from the recorded LiDAR than any of its returns.

    The rays towards them count as empty, since the source got nothing back, but the real sensor would reach them.
    """
    to_camera = LIDAR_AT_CAMERA if frame.lidar_to_camera is None else frame.lidar_to_camera
    pixels = pixels_from_depth(target)

    def ranges(pixels: Pixels, lidar_to_camera: Matrix) -> NDArray[np.float32]:
        return np.linalg.norm(back_project(*pixels, frame.intrinsics, lidar_to_camera), axis=0)

    far = pixels.take(
        np.flatnonzero(ranges(pixels, to_camera) > ranges(frame.returns.pixels, to_camera).max(initial=0))
    )
    beyond = np.zeros(target.shape, bool)
    beyond[far.rows, far.columns] = ranges(far, cast.sensor_to_camera) <= variant.max_range
    return beyond
