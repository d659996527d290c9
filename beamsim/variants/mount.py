"""Where a cast sensor sits, and which way it looks."""

from typing import NamedTuple

import numpy as np

from ..geometry.camera import Matrix, rigid


class Mount(NamedTuple):
    height: float | None = None  # Metres above the road. None is the height of the source's LiDAR.
    forward: float = 0.0  # Metres ahead of the source's LiDAR.
    left: float = 0.0
    yaw: float = 0.0  # Degrees to the left of the vehicle's heading.
    pitch: float = 0.0  # Degrees up, about the sensor's own left axis.

    def to_source(self, heading: float, z: float) -> Matrix:
        """4x4, from the sensor's frame to the source's, in which it is at `z` and the vehicle faces `heading`."""
        cosine, sine = np.cos(np.radians(self.pitch)), np.sin(np.radians(self.pitch))
        tilt = np.array([[cosine, 0, -sine], [0, 1, 0], [sine, 0, cosine]])
        return rigid(_turn(heading + self.yaw) @ tilt, _turn(heading) @ [self.forward, self.left, z])


def _turn(degrees: float) -> Matrix:
    cosine, sine = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    return np.array([[cosine, -sine, 0], [sine, cosine, 0], [0, 0, 1]])
