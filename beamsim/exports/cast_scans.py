"""A cast sensor's scans, with their labels, and the files that state its mount."""

import threading
from collections.abc import Hashable, Iterator, Sequence
from pathlib import PurePosixPath

import numpy as np

from ..formats.fields import moved_to, rings_of, scan_of, without_polar
from ..formats.scan_format import ScanFile
from ..geometry.camera import Matrix
from ..plumbing.errors import naming
from ..recordings.cast_sensor import CAST_SENSOR, CastSensor
from ..recordings.recording import Recording
from ..scenes.gathering import Scenes
from ..sweeps.sweep import Sweep
from ..variants import Variant
from .cast_labels import SceneLabels
from .selected_scans import ExportedScan, ScanFormat, with_ring
from .tallies import Tally, boxes_to_recount
from .writing import Tree, Writer


class CastScans:
    """The cast variants of one export. Each has a rigid mount on each recording, as a real sensor does."""

    def __init__(self, recordings: Sequence[Recording], variants: Sequence[Variant]) -> None:
        self._mounts = {variant: _mounts_of(variant, recordings) for variant in variants}
        # Now rather than at the end, so that a layout's refusal comes before the work.
        self._files = {variant: dict(_mounted_files(variant, self._mounts[variant])) for variant in variants}
        for recording in recordings if variants else ():
            boxes_to_recount(recording, min(recording.scans))  # A damaged table is reported only once.
        self._last = threading.local()  # A worker's next frame mostly has the same neighbours.

    def write_mount(self, tree: Tree) -> None:
        """Replace the copies of the source's calibration, and note the mounts in the export's record."""
        writer = Writer([tree])
        for place, content in self._files[tree.variant].items():
            writer.write(tree, place, content.encode() if isinstance(content, str) else content)
        writer.finish()
        mounts = self._mounts[tree.variant].items()
        tree.findings["sensor_to_source_lidar"] = {
            recording.drive: mount.tolist() for recording, mount in mounts
        }

    def scans(
        self, recording: Recording, number: int, variants: Sequence[Variant], form: ScanFormat
    ) -> Iterator[ExportedScan]:
        """One for each variant."""
        if getattr(self._last, "recording", None) is not recording:
            self._last.recording, self._last.scenes = recording, Scenes(recording)
        scene, source = self._last.scenes.around(number), recording.read_scan(number)
        boxes, labels = boxes_to_recount(recording, number), SceneLabels(recording, scene)
        for variant in variants:
            mount = self._mounts[variant][recording]
            # The layouts' poses and calibrations are those of the sweep's own time.
            with naming(recording.scans[number]):
                sweep = scene.scan(variant, to_scene=np.linalg.solve(scene.to_stamp, mount))
            assert sweep.casting
            to_file = None if recording.lidar_to_file is None else recording.lidar_to_file @ mount
            file = _scan_file(sweep, source, to_file, form)
            in_boxes = []
            if boxes:  # From the rows as they are stored, which may be coarser than the sweep's points.
                stored = scan_of(file.rows, to_file)[:, :3]
                in_boxes = boxes.transformed(np.linalg.inv(mount)).count_inside(stored).tolist()
            casting = sweep.casting
            rays = {"fired": casting.fired, "empty": casting.empty, "unobserved": len(casting.unobserved)}
            yield ExportedScan(file, labels.files_for(sweep), Tally(recording.drive, number, in_boxes, rays))


def _mounts_of(variant: Variant, recordings: Sequence[Recording]) -> dict[Recording, Matrix]:
    shared: dict[Hashable, Matrix] = {}
    for recording in recordings:
        if (key := (type(recording), recording.calibration_key)) not in shared:
            z = 0.0
            if variant.mount.height is not None:
                with naming(recording.path):
                    z = Scenes(recording).road_level() + variant.mount.height
            shared[key] = variant.mount.to_source(recording.forward, z)
    return {recording: shared[type(recording), recording.calibration_key] for recording in recordings}


def _mounted_files(variant: Variant, mounts: dict[Recording, Matrix]) -> Iterator[tuple[str, str | bytes]]:
    for dataset in dict.fromkeys(type(each) for each in mounts):
        yield from dataset.mounted_files({each: mounts[each] for each in mounts if type(each) is dataset})
    for recording in mounts:
        text = CastSensor.of(variant, recording.lasers).to_json()
        yield from ((place, text) for place in sensor_places(recording))


def sensor_places(recording: Recording) -> dict[str, int]:
    """Where a cast sensor is described: beside each folder of scans, with the number of one of those scans."""
    folders = {recording.scan_place(number).rpartition("/")[0]: number for number in recording.scans}
    return {str(PurePosixPath(folder).with_name(CAST_SENSOR)): number for folder, number in folders.items()}


def _scan_file(sweep: Sweep, source: ScanFile, to_file: Matrix | None, form: ScanFormat) -> ScanFile:
    assert sweep.fields is not None
    rows = without_polar(sweep.fields)  # They would be the nearest real return's.
    if to_file is not None:
        points = sweep.points @ to_file[:3, :3].T + to_file[:3, 3]
        rows = moved_to(rows, points.astype(np.float32), sweep.channels)
    if (form.ring or form.pcd) and rings_of(source.rows) is None:
        rows = with_ring(rows, sweep.channels)
    return ScanFile(rows, to_file, source.encode)
