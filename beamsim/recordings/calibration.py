"""A laser table from a user's own scans."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from ..channels.finding import UNKNOWN_NAME, find_lasers
from ..channels.lasers import LaserTable
from ..plumbing.errors import BeamsimError, naming, option
from ..plumbing.files import PathLike, as_paths
from .recording import Recording
from .search import open_recordings

_SCANS_USED = 16


def calibrate(paths: PathLike | Sequence[PathLike], name: str | None = None, **options: Any) -> LaserTable:
    """Find the lasers of a spinning LiDAR from its scans, in the LiDAR's own frame.

    `paths` are scans, or anything else that `open_recordings` takes with these `options`. Up to 16 scans are
    used, spread over those given. The table gets `name`, else that of the sensor that it is recognised as.

    >>> lasers = beamsim.calibrate("demo-drives")
    >>> len(lasers), round(lasers.elevations[0])
    (64, -25)
    >>> lasers.save("lasers.json")
    """
    recordings = [recording for recording in open_recordings(paths, **options) if recording.scans]
    if not recordings:
        raise BeamsimError(
            f"No scans in {', '.join(map(str, as_paths(paths)))}. Lasers can't be measured from depth maps, "
            "so name a folder of scans."
        )
    lidars = {origin.lidar for each in recordings if (origin := each.origin(each.name))} - {""}
    if len(lidars) > 1:
        raise BeamsimError(
            f"{recordings[0].path} has the LiDARs {', '.join(sorted(lidars))}. Choose one with {option('lidar')}."
        )
    recordings = recordings[:: -(-len(recordings) // _SCANS_USED)]
    _check_one_sensor(recordings)
    scans = [scan for each in recordings for scan in each.sample_scans(_SCANS_USED // len(recordings))]
    with naming(recordings[0].path):
        lasers = find_lasers(scans, name or UNKNOWN_NAME)
    # An unknown sensor has the name already, followed by a note if some of its angles are estimates.
    return replace(lasers, name=name) if name and not lasers.name.startswith(f"{name} (") else lasers


def _check_one_sensor(recordings: list[Recording]) -> None:
    """Only known sensors can be told apart: two drives may show different lasers of one that is not."""
    if len(recordings) < 2:
        return
    known = {
        lasers.name: recording.drive
        for recording in recordings
        if (lasers := recording.lasers) and not lasers.name.startswith(UNKNOWN_NAME)
    }
    if len(known) > 1:
        listed = ", ".join(f"{drive} ({name})" for name, drive in known.items())
        raise BeamsimError(f"These scans are from different LiDARs: {listed}. Name the scans of one.")
