"""KITTI's labelled objects: the object set's `label_2` files, and the raw drives' tracklets."""

from collections import defaultdict
from typing import NamedTuple
from xml.etree import ElementTree

import numpy as np

from ...formats.text import parse_numbers, read_text
from ...geometry.boxes import Boxes, boxes_on_bases
from ...geometry.camera import LIDAR_AT_CAMERA, Matrix
from ...plumbing.errors import damaged

TRACKLETS = "tracklet_labels.xml"
POSE_TAGS = ("tx", "ty", "tz", "rx", "ry", "rz")  # Metres, then turns about the LiDAR's axes in that order.
_PROLOGUE = '<?xml version="1.0" encoding="UTF-8" standalone="yes" ?>\n<!DOCTYPE boost_serialization>\n'


def read_object_labels(path: str) -> Boxes:
    """In the frame of the rectified reference camera. A `DontCare` line is a region of the image, and has no box."""
    categories, rows = [], []
    for number, line in enumerate(read_text(path).splitlines(), 1):
        category, *values = line.split() or ["DontCare"]
        if category.lower() != "dontcare":
            categories.append(category)
            # A detector's results end in a score.
            rows.append(parse_numbers(" ".join(values), (14, 15), f"{path}, line {number}")[7:14])
    height, width, length, *place, heading = np.reshape(rows, (-1, 7)).T
    # A heading turns about the camera's y axis, which points down, from its x axis, which points right.
    turns = np.outer(-heading - np.pi / 2, (0, 0, 1))
    bases = LIDAR_AT_CAMERA @ _poses(np.column_stack([np.zeros_like(turns), turns]))
    bases[:, :3, 3] = np.column_stack(place)
    return boxes_on_bases(bases, np.column_stack([length, width, height]), categories)


class _Tracklets(NamedTuple):
    """Each object's box in each of its frames."""

    document: ElementTree.Element
    items: list[ElementTree.Element]  # Those that hold the poses.
    numbers: list[int]  # Of the frames.
    categories: list[str]
    sizes: Matrix
    bases: Matrix


def read_tracklets(path: str) -> dict[int, Boxes]:
    """By frame number, in the LiDAR's frame."""
    tracklets, rows = _parse_tracklets(path), defaultdict(list)
    boxes = boxes_on_bases(tracklets.bases, tracklets.sizes, tracklets.categories)
    for row, number in enumerate(tracklets.numbers):
        rows[number].append(row)
    return {number: boxes.take(of_frame) for number, of_frame in rows.items()}


def transformed_tracklets(path: str, transform: Matrix) -> str:
    """The file's text, with every box in the frame that the 4x4 `transform` leads to."""
    tracklets = _parse_tracklets(path)
    for item, base in zip(tracklets.items, transform @ tracklets.bases, strict=True):
        for tag, value in zip(POSE_TAGS, pose_values(base), strict=True):
            next(item.iter(tag)).text = repr(value)
    return tracklets_text(tracklets.document)


def tracklets_text(document: ElementTree.Element) -> str:
    return f"{_PROLOGUE}{ElementTree.tostring(document, encoding='unicode')}\n"


def pose_values(pose: Matrix) -> list[float]:
    """A 4x4 pose as the values of `POSE_TAGS`. Rounded, since loaders check that a level box's rx and ry are 0."""
    roll, yaw = np.arctan2(pose[2, 1], pose[2, 2]), np.arctan2(pose[1, 0], pose[0, 0])
    pitch = -np.arcsin(np.clip(pose[2, 0], -1, 1))
    return [round(float(value), 9) + 0.0 for value in (*pose[:3, 3], roll, pitch, yaw)]


def _parse_tracklets(path: str) -> _Tracklets:
    text, items, numbers, categories, rows = read_text(path), [], [], [], []
    try:
        document = ElementTree.fromstring(text.strip())
        for tracklet in document.iterfind("tracklets/item"):
            size = [float(tracklet.findtext(tag, "")) for tag in "lwh"]
            first = int(tracklet.findtext("first_frame", ""))
            for number, item in enumerate(tracklet.iterfind("poses/item"), first):
                items.append(item)
                numbers.append(number)
                categories.append(tracklet.findtext("objectType", "").strip())
                rows.append(size + [float(item.findtext(tag, "")) for tag in POSE_TAGS])
        table = np.asarray_chkfinite(rows, float).reshape(-1, 9)
    except (ElementTree.ParseError, ValueError) as error:
        raise damaged(path, f"not whole KITTI tracklets: {error}") from error
    return _Tracklets(document, items, numbers, categories, table[:, :3], _poses(table[:, 3:]))


def _poses(values: Matrix) -> Matrix:
    """(K, 4, 4) from the (K, 6) values of `POSE_TAGS`."""
    from scipy.spatial.transform import Rotation  # Slow to import.

    poses = np.tile(np.eye(4), (len(values), 1, 1))
    if len(values):
        poses[:, :3, :3], poses[:, :3, 3] = (
            Rotation.from_euler("xyz", values[:, 3:]).as_matrix(),
            values[:, :3],
        )
    return poses
