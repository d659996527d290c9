"""One turn of one LiDAR."""

from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..channels.depth_map import RigFit, fit_rig
from ..channels.lasers import LaserTable
from ..geometry.angles import azimuths
from ..geometry.camera import LIDAR_AT_CAMERA, Matrix, Points, Rig, back_project, project
from ..geometry.motion import Motion, deskew
from ..geometry.pixels import Pixels, Size
from ..geometry.scans import Scan, points_from_scan, take_rows
from ..plumbing.caching import cached
from ..plumbing.errors import BeamsimError
from ..variants import Variant, parse_variant
from .labelling import Labels, label
from .selecting import kept_by


class View(NamedTuple):
    """Returns as a pinhole camera sees them. Several may share a pixel, so that none hides another yet."""

    pixels: Pixels
    intrinsics: Matrix
    lidar_to_camera: Matrix | None

    @property
    def is_dense(self) -> bool:
        """Whether a third of its pixels have depth, as a depth camera's do. A LiDAR's cover a twentieth."""
        rows, columns, _ = self.pixels
        return 3 * len(rows) > (int(rows.max(initial=0)) + 1) * (int(columns.max(initial=0)) + 1)


class Casting(NamedTuple):
    """How a sweep came about that was cast into a scene. Each ray gave a point, is empty, or is unobserved."""

    to_scene: Matrix  # 4x4, from the sensor's frame to the scene's.
    fired: int
    empty: int  # The rays that met nothing within the sensor's ranges, where the source had looked.
    unobserved: NDArray[np.float32]  # (M, 3) directions of the rays that went where the source never looked.
    numbers: NDArray[np.int32]  # (N,) the frame of each point's nearest real return,
    indices: NDArray[np.int32]  # and its row in that frame's scan or view.


@dataclass(eq=False, repr=False)
class Sweep:
    """The returns of one turn of one LiDAR, as `Recording.sweep` gives them.

    It is made from a `scan`, or from a camera's `view`, whose pixels it then remembers. What takes work, such as
    the channels, is worked out when first needed.

    Attributes:
        fields: a structured (N,) array of everything that the scan's file holds, or None.
        pose: 4x4, from the LiDAR's frame to one that is fixed for the drive, or None if unknown.
        times: (N,) seconds from the moment of `pose` to each return, or None if unknown.

    >>> sweep = beamsim.open_recordings("demo-drives")[0].sweep(0)
    >>> np.unique(sweep.select("sparse4").channels).tolist()
    [0, 16, 32, 48]
    """

    scan: Scan | None = None  # As recorded, with the firings that hit nothing.
    view: View | None = None
    lasers: LaserTable | None = None  # None: those that the scan itself shows.
    rings: NDArray[np.int16] | None = None  # As the driver numbered them.
    fields: NDArray[Any] | None = None  # Structured (N,): everything that the file holds.
    times: NDArray[np.float32] | None = None  # Seconds from the moment of `pose` to each return.
    pose: Matrix | None = None  # 4x4, from the LiDAR's frame to one that is fixed for the recording.
    motion: Motion | None = None
    forward: float = 0.0  # The vehicle's heading, in degrees to the left of the LiDAR's x axis.
    ring_map: NDArray[np.int16] | None = None  # The channel that each ring has elsewhere in its recording.
    known_labels: dict[str, Labels] = field(default_factory=dict)  # By method.
    labelling_error: str | None = None  # Why its recording, or the scan that it was projected from, has none.
    casting: Casting | None = None  # None for real returns.

    def __len__(self) -> int:
        return len(self.pixels.rows if self.scan is None else self.scan)

    def __repr__(self) -> str:
        return f"<Sweep of {len(self):,} points>"

    @property
    def points(self) -> NDArray[np.float32]:
        """(N, 3) metres in the LiDAR's frame. A view that has no LiDAR is seen from its camera."""
        return self.xyz.T if self.scan is None else self.scan[:, :3]

    @property
    def channels(self) -> NDArray[Any]:
        """(N,) each point's laser, 0 being the lowest; -1 for a firing that hit nothing."""
        return self.labels("laser").channels

    def labels(self, method: str) -> Labels:
        if method not in self.known_labels:
            self.known_labels[method] = label(self, method)
        return self.known_labels[method]

    def kept(self, variant: Variant | str, method: str = "laser") -> NDArray[np.bool_]:
        """(N,) whether `variant` keeps each point."""
        return kept_by(variant if isinstance(variant, Variant) else parse_variant(variant), self, method)

    def select(self, variant: Variant | str, method: str = "laser") -> "Sweep":
        """The sweep that `variant`, such as "sparse16", leaves of this one."""
        keep = self.kept(variant, method)

        def taken(values: Any) -> Any:
            return None if values is None else take_rows(values, keep)

        return replace(
            self,
            **{name: taken(getattr(self, name)) for name in ("scan", "rings", "fields", "times")},
            view=self.view
            and View(Pixels(*map(taken, self.pixels)), self.view.intrinsics, self.lidar_to_camera),
            casting=self.casting
            and self.casting._replace(
                numbers=taken(self.casting.numbers), indices=taken(self.casting.indices)
            ),
            known_labels={
                name: Labels(table, taken(channels)) for name, (table, channels) in self.known_labels.items()
            },
        )

    def deskewed(self) -> Points:
        """(3, N) where the returns lie at the moment of `pose`; as recorded unless times and motion are known."""
        if self.times is None or self.motion is None or not self.motion.any():
            return self.xyz
        return deskew(self.xyz, self.times, self.motion)

    def seen_by(self, rig: Rig, size: Size) -> tuple["Sweep", float]:
        """The deskewed returns in a camera's view, and the units in a metre that their depths were rounded to."""
        assert rig.lidar_to_camera is not None
        pixels, seen, units_per_metre = project(self.deskewed(), rig.intrinsics, rig.lidar_to_camera, size)
        view = View(pixels, rig.intrinsics, rig.lidar_to_camera)
        projected = Sweep(view=view, lasers=self.lasers, pose=self.pose, forward=self.forward)
        try:
            table, channels = self.labels("laser")
            projected.lasers, projected.known_labels["laser"] = table, Labels(table, channels.take(seen))
        except BeamsimError as error:  # The part in view may still fit: compensation is mildest there.
            projected.labelling_error = str(error)
        return projected, units_per_metre

    @property
    def pixels(self) -> Pixels:
        assert self.view, "only a sweep in a camera's view has pixels"
        return self.view.pixels

    @cached
    def lidar_to_camera(self) -> Matrix | None:
        """The view's, else that of the known rig that its returns fit, else None."""
        if self.view and self.view.lidar_to_camera is None:
            with suppress(BeamsimError):
                return self.rig_fit.lidar_to_camera
        return self.view.lidar_to_camera if self.view else None

    @cached
    def rig_fit(self) -> RigFit:
        """The rig and the motion that put a view's returns on their lasers."""
        if not (self.view and self.lasers):
            raise BeamsimError(
                "Its LiDAR's lasers are unknown. Use variants that need none, such as range20."
            )
        return fit_rig(*self.view, self.lasers)

    @cached
    def xyz(self) -> Points:
        """`points` as the contiguous (3, N) that kernels take."""
        if not self.view:
            assert self.scan is not None
            return points_from_scan(self.scan)
        extrinsics = LIDAR_AT_CAMERA if self.lidar_to_camera is None else self.lidar_to_camera
        return back_project(*self.pixels, self.view.intrinsics, extrinsics)

    @cached
    def azimuths(self) -> NDArray[np.float32]:
        """(N,) degrees to the left of the LiDAR's x axis, from -180 to 180."""
        return azimuths(self.xyz)
