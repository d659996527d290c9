"""PLY point clouds, through plyfile."""

import io
import re
import warnings
from functools import partial
from typing import Any

import numpy as np
from numpy.lib.recfunctions import repack_fields

from ..geometry.camera import Matrix, rigid
from ..plumbing.errors import BeamsimError, damaged, naming
from ..plumbing.extras import import_extra
from ..plumbing.files import PathLike
from .fields import Rows
from .scan_format import ScanFile, check_size, scan_bytes

_VIEWPOINT = [f"{vector}{axis}" for vector in ("view_p", "x_axis", "y_axis", "z_axis") for axis in "xyz"]
_ELEMENT = re.compile(rb"[\r\n][ \t]*element\s+(\S+)\s+(\d{1,30})")


def read_ply(path: PathLike) -> ScanFile:
    plyfile = import_extra("plyfile", "ply", "Reading PLY")
    header, end, _ = scan_bytes(path, 1 << 16).tobytes().partition(b"end_header")
    if not header.startswith(b"ply"):
        raise BeamsimError(
            f"{path}: the file has no PLY header. If it is in another format, give it that format's suffix."
        )
    if not end:
        raise damaged(path, "cut short in its header")
    # plyfile reads every element, and makes room for each before it finds out that the file is shorter.
    counts = {name: int(count) for name, count in _ELEMENT.findall(header)}
    if counts.get(b"face") or b"vertex" not in counts:
        raise BeamsimError(
            f"{path}: this is a mesh or a model, not a scan. Save the LiDAR's points as vertices alone."
        )
    with naming(path):
        check_size(max(counts.values()), header.count(b"property"), 0)
    try:
        with warnings.catch_warnings(action="ignore"):
            ply = plyfile.PlyData.read(path)
    except (plyfile.PlyHeaderParseError, UnicodeDecodeError, ValueError) as error:
        raise BeamsimError(
            f"{path}: this is a form of PLY that is not read ({str(error)[:80]}). Save it as PCD, or as PLY with an "
            "ASCII header and the standard types."
        ) from error
    except (plyfile.PlyElementParseError, OverflowError) as error:
        raise damaged(path, f"not a readable PLY file ({str(error)[:80]})") from error
    vertices = ply["vertex"].data
    if vertices.dtype.hasobject:
        raise BeamsimError(f"{path}: its vertices hold lists. Save each value as a property of its own.")
    camera = np.array(ply["camera"].data[:1]) if counts.get(b"camera") else None
    return ScanFile(
        np.asarray(vertices), _viewpoint(camera), partial(_encode, camera=camera, comments=ply.comments)
    )


def _viewpoint(camera: Rows | None) -> Matrix | None:
    """PCL stores a PCD's VIEWPOINT as a `camera` element, with its rotation row by row."""
    if camera is None or not set(_VIEWPOINT) <= set(camera.dtype.names or ()):
        return None
    values = np.array(camera[_VIEWPOINT].item(), np.float64)
    pose = rigid(values[3:], values[:3])
    is_pose = np.isfinite(values).all() and np.allclose(pose[:3, :3] @ pose[:3, :3].T, np.eye(3), atol=1e-3)
    return pose if is_pose and not np.array_equal(pose, np.eye(4)) else None


def _encode(rows: Rows, camera: Rows | None, comments: list[str]) -> list[Any]:
    plyfile, file = import_extra("plyfile", "ply", "Writing PLY"), io.BytesIO()
    elements = [plyfile.PlyElement.describe(repack_fields(rows), "vertex")]
    if camera is not None:
        camera = camera.copy()
        if {"viewportx", "viewporty"} <= set(camera.dtype.names or ()):  # PCL's WIDTH and HEIGHT.
            camera["viewportx"], camera["viewporty"] = len(rows), 1
        elements.append(plyfile.PlyElement.describe(camera, "camera"))
    plyfile.PlyData(elements, byte_order="<", comments=comments).write(file)
    return [file.getbuffer()]
