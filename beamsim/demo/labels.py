"""Boxes around the demo's cars, as KITTI's tracklets."""

from collections.abc import Iterator
from itertools import groupby
from xml.etree.ElementTree import Element, SubElement, indent

import numpy as np

from ..geometry.camera import Matrix, rigid
from ..geometry.motion import SWEEP_SECONDS
from ..recordings.datasets.kitti_boxes import POSE_TAGS, pose_values, tracklets_text
from .sensors import MAX_RANGE
from .street import CAR, Street

_MARGIN = 0.1  # Metres on each side, so that the noise in the ranges puts no return outside its box.
_HALF_VIEW = np.radians(40)  # KITTI labels what its cameras see.
# The format's values for a pose that was labelled, and of which nothing else is stated.
_UNSTATED = {"state": 2} | dict.fromkeys(
    (
        *("occlusion", "occlusion_kf", "truncation", "amt_occlusion", "amt_occlusion_kf"),
        *("amt_border_l", "amt_border_r", "amt_border_kf"),
    ),
    -1,
)


def tracklets_of(street: Street, frames: int) -> str:
    """The text of a drive's `tracklet_labels.xml`. Cars that others hide are labelled too."""
    document = Element("boost_serialization", signature="serialization::archive", version="9")
    tracklets, tracks = SubElement(document, "tracklets"), list(_tracks(street, frames))
    _add(tracklets, count=len(tracks), item_version=1)
    for (length, width, height), first, bases in tracks:
        tracklet = SubElement(tracklets, "item")
        _add(tracklet, objectType="Car", h=height, w=width, l=length, first_frame=first)
        poses = SubElement(tracklet, "poses")
        _add(poses, count=len(bases), item_version=2)
        for base in bases:
            _add(
                SubElement(poses, "item"), **dict(zip(POSE_TAGS, pose_values(base), strict=True)), **_UNSTATED
            )
        _add(tracklet, finished=1)
    indent(document, "\t")
    return tracklets_text(document)


def _tracks(street: Street, frames: int) -> Iterator[tuple[list[float], int, list[Matrix]]]:
    """For each car's time in view: its size, the first frame, and its underside's pose in each frame's LiDAR."""
    seconds = np.arange(frames, dtype=np.float64) * SWEEP_SECONDS
    to_lidar = np.linalg.inv(street.poses(seconds))
    for body in np.flatnonzero(street.kinds == CAR):
        parts = street.boxes[body : body + 2].astype(float)  # Its cabin comes next.
        low, high = parts[:, :3].min(axis=0) - _MARGIN, parts[:, 3:].max(axis=0) + _MARGIN
        start = np.array([*(low[:2] + high[:2]) / 2, low[2]])
        places = start + np.outer(seconds, (street.velocities[body], 0, 0))
        bases = to_lidar @ np.array([rigid(np.eye(3), place) for place in places])
        ahead, left = bases[:, 0, 3], bases[:, 1, 3]
        in_view = (abs(np.arctan2(left, ahead)) < _HALF_VIEW) & (np.hypot(ahead, left) < MAX_RANGE)
        for is_in_view, run in groupby(range(frames), in_view.item):
            if is_in_view:
                numbers = list(run)
                yield (high - low).round(3).tolist(), numbers[0], list(bases[numbers])


def _add(parent: Element, **values: object) -> None:
    for tag, value in values.items():
        SubElement(parent, tag).text = str(value)
