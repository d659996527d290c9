"""The file by which an export says that its returns were cast, since its layout suggests the dataset's own LiDAR."""

import json
from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path
from typing import NamedTuple

from ..channels.lasers import LaserTable
from ..formats.text import read_text
from ..plumbing.errors import damaged
from ..variants import Variant

CAST_SENSOR = "beamsim-sensor.json"


class CastSensor(NamedTuple):
    """Its scans were taken in an instant, so they are never deskewed."""

    variant: str
    lasers: LaserTable | None  # None if its beams hold no fixed angle.
    forward: float  # The vehicle's heading, in degrees to the left of its x axis.

    @classmethod
    def of(cls, variant: Variant, source_lasers: LaserTable | None) -> "CastSensor":
        lasers = source_lasers and source_lasers.for_any_camera
        if variant.sensor:
            lasers = None if variant.sensor.pattern else variant.sensor.lasers
        return cls(variant.name, lasers, 0.0 - variant.mount.yaw)

    def to_json(self) -> str:
        return json.dumps(self._asdict() | {"lasers": self.lasers and asdict(self.lasers)}, indent=1) + "\n"

    @classmethod
    def find(cls, folders: Iterable[Path]) -> "CastSensor | None":
        """The one that the first such file in these folders describes."""
        if not (path := next(filter(Path.is_file, (folder / CAST_SENSOR for folder in folders)), None)):
            return None
        text = read_text(path)
        try:
            fields = json.loads(text)
            lasers = fields["lasers"] and LaserTable.from_json(fields["lasers"])
            return cls(str(fields["variant"]), lasers, float(fields["forward"]))
        except (LookupError, TypeError, ValueError) as error:
            raise damaged(path, "it doesn't describe a sensor") from error
