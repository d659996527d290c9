"""A sensor's scan of a scene: its rays, fired from its mount, as a sweep in its own frame."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from ..channels.lasers import LaserTable
from ..formats.fields import intensities_of, moved_to
from ..geometry.camera import Matrix
from ..geometry.scans import as_scan
from ..plumbing.errors import BeamsimError
from ..sweeps.labelling import Labels
from ..sweeps.sweep import Casting, Sweep
from ..variants import Variant
from ..variants.names import as_cast
from ..variants.rays import Rays, range_errors, rays_of
from ..variants.sensors import Sensor
from .casting import RETURNED, UNOBSERVED, Hits

if TYPE_CHECKING:
    from .scene import Scene

# Whether to cast each of (N, 3) directions from one (3,) origin, both in the scene's frame.
Within = Callable[[NDArray[Any], NDArray[Any]], NDArray[np.bool_]]


def scan(
    scene: "Scene", variant: Variant | str, within: Within | None = None, to_scene: Matrix | None = None
) -> Sweep:
    variant = as_cast(variant)
    source_lasers = None if variant.sensor else _source_lasers(scene)
    sensor = variant.cast_sensor(source_lasers, variant.step or _source_step(scene))
    rays = rays_of(variant, sensor, scene.number)
    if to_scene is None:
        to_scene = _placed(scene, variant)
    # A protocol cuts by the whole sweep's extremes, so it needs every ray.
    if within and not variant.protocol:
        rays = rays.only(_wanted(rays, sensor, to_scene, within))

    lasers = sensor.lasers
    heights = np.array(lasers.heights, np.float32)
    origins = _origins(to_scene, heights)[rays.channels] if heights.any() else to_scene[:3, 3]
    hits = scene.trace(origins, _turned(rays, to_scene), variant.max_range)
    ranges = hits.ranges + range_errors(variant, rays, scene.number) if variant.noise else hits.ranges
    returned = (hits.outcomes == RETURNED) & (ranges > sensor.min_range) & (ranges <= variant.max_range)
    points = rays.directions * ranges[:, None]
    points[:, 2] += heights[rays.channels]
    if variant.protocol and returned.any():
        variant.protocol(Sweep(as_scan(points), forward=-variant.mount.yaw), returned)

    rows = np.flatnonzero(returned)
    unobserved = rays.directions[hits.outcomes == UNOBSERVED]
    hits, channels = Hits._make(values.take(rows) for values in hits), rays.channels.take(rows)
    cast, fields = as_scan(points.take(rows, axis=0)), scene.fields_at(hits)
    if fields is not None:
        cast[:, 3] = intensities_of(fields)
        fields = moved_to(fields, cast, channels)
    empty = len(returned) - len(rows) - len(unobserved)
    return Sweep(
        cast,
        lasers=lasers,
        rings=channels,
        fields=fields,
        forward=0.0 - variant.mount.yaw,
        known_labels={"laser": Labels(lasers, channels.astype(lasers.channel_type))},
        casting=Casting(to_scene, len(returned), empty, unobserved, hits.numbers, hits.indices),
    )


def _source_lasers(scene: "Scene") -> LaserTable | None:
    """Depth maps are taken for a known LiDAR's until they fail to show its lasers, as a depth camera's do."""
    if scene.sweeps and (sweep := scene.sweeps[0].returns.sweep).view:
        try:
            sweep.labels("laser")
        except BeamsimError:
            return None
    return scene.lasers


def _source_step(scene: "Scene") -> float:
    """Rounded, so that a drive's frames mostly agree on it."""
    return round(scene.sweeps[0].returns.step, 2) if scene.sweeps else 1.0


def _placed(scene: "Scene", variant: Variant) -> Matrix:
    height = variant.mount.height
    return variant.mount.to_source(scene.forward, 0.0 if height is None else scene.road_level + height)


def _origins(to_scene: Matrix, heights: NDArray[Any]) -> NDArray[np.float32]:
    """(lasers, 3) where in the scene each laser fires from."""
    return (to_scene[:3, 3] + np.outer(heights, to_scene[:3, 2])).astype(np.float32)


def _turned(rays: Rays, to_scene: Matrix) -> NDArray[np.float32]:
    return rays.directions @ to_scene[:3, :3].T.astype(np.float32)


def _wanted(rays: Rays, sensor: Sensor, to_scene: Matrix, within: Within) -> NDArray[np.bool_]:
    directions = _turned(rays, to_scene)
    if not any(sensor.heights):
        return within(directions, to_scene[:3, 3])
    by_laser = np.split(directions, np.searchsorted(rays.channels, range(1, len(sensor.heights))))
    return np.concatenate(list(map(within, by_laser, _origins(to_scene, np.array(sensor.heights)))))
