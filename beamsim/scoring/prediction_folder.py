"""One variant's folder of predictions. All that it holds is by the model, and of the frames, in its record."""

import json
import os
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from ..frames.drives import KnownDrives
from ..frames.record import FrameRecord
from ..frames.selection import Selection, as_selection
from ..plumbing.errors import BeamsimError, OutputConflictError, option
from ..plumbing.files import atomic_path, read_bytes, write_file
from ..plumbing.outputs import claim_folder, remove_partials
from ..shards.reader import Shards
from .prediction_names import BESIDE_DEPTH, PREVIEWS, depth_files, is_submitted, prediction_paths

RECORD_FILE, SUBMISSION_FILE = "prediction.json", "submission.zip"
_RECORD_LIMIT = 256 << 20  # bytes
_TYPES = {"variant": str, "method": str, "frame_ids": list}


@dataclass(frozen=True)
class Training:
    """What scoring needs of a network's provenance. The record keeps it, so its predictions are judged alike."""

    method: str
    variants: list[str]
    drives: list[str]
    drive_marks: list[int] | None
    synthetic: bool
    split: str | None
    stage: str
    epoch: int
    epochs: int

    @classmethod
    def as_json(cls, provenance: Any) -> dict[str, Any] | None:
        if not provenance:
            return None
        values = {each.name: getattr(provenance, each.name) for each in fields(cls)}
        return values | {
            "drive_marks": None if provenance.drive_marks is None else sorted(provenance.drive_marks)
        }

    @classmethod
    def of(cls, folder: object, records: list[dict[str, Any]]) -> "Training | None":
        """That of the one model which wrote these variants' records."""
        if any(_model(record) != _model(records[0]) for record in records):
            raise BeamsimError(
                f"{folder} holds predictions of several models. Score each variant's folder apart."
            )
        try:
            return cls(**records[0]["training"]) if records[0].get("training") else None
        except TypeError as error:
            raise BeamsimError(f"{folder}: its {RECORD_FILE} is damaged. Predict again.") from error

    @property
    def known_drives(self) -> KnownDrives:
        marks = None if self.drive_marks is None else frozenset(self.drive_marks)
        return KnownDrives(frozenset(self.drives), marks)


@dataclass(frozen=True)
class PredictionFolder:
    path: Path
    origin: dict[str, Any]  # the model, and all else that decides what the files hold
    frames: Selection  # that it will hold, earlier ones included
    stale: set[Path]  # another origin's files, which are all about to be replaced

    def paths(self, record: FrameRecord) -> list[Path]:
        """The depth map's, the preview's and the uncertainty map's."""
        return [self.path / name for name in prediction_paths(record, self.origin["format"])]

    def start(self) -> None:
        for path in self.stale:
            path.unlink()
        if self.origin["format"] == "kitti":
            (self.path / SUBMISSION_FILE).unlink(missing_ok=True)
        self._write_record(finished=False)

    def finish(self) -> None:
        submitted = [self.paths(record)[0] for record in self.frames.records if is_submitted(record)]
        if submitted and self.origin["format"] == "kitti":
            with (
                atomic_path(self.path / SUBMISSION_FILE) as partial,
                zipfile.ZipFile(partial, "w") as archive,
            ):
                for file in sorted(submitted):
                    archive.write(file, file.name)
        self._write_record(finished=True)

    def _write_record(self, finished: bool) -> None:
        record = self.origin | {
            "finished": finished,
            "frames": len(self.frames),
            "synthetic_frames": self.frames.synthetic,
            "fingerprint": self.frames.fingerprint_under([self.origin["variant"]]),
            "frame_ids": [record.id for record in self.frames.records],
        }
        record["training"] = record.pop("training")  # Last, since it is long.
        write_file(self.path / RECORD_FILE, json.dumps(record, indent=2) + "\n")


@contextmanager
def claim_predictions(
    path: Path, origin: dict[str, Any], frames: Selection, overwrite: bool
) -> Iterator[PredictionFolder]:
    """Hold a folder for these frames' predictions, or refuse it. No prediction is touched before `start`."""
    with claim_folder(path) as folder:
        for inner, _, _ in os.walk(folder):
            remove_partials(inner)
        record, format = read_record(folder), origin["format"]
        wanted = {folder / name for each in frames.records for name in prediction_paths(each, format)}
        found = {*depth_files(folder), *(folder / PREVIEWS).rglob("*.png")}
        found |= {file for ending in BESIDE_DEPTH for file in folder.rglob(f"*{ending}")}
        earlier = with_ids(frames.shards, set(record.get("frame_ids", ())))
        same_origin = _identity(record) == _identity(origin)
        current = same_origin and record.get("fingerprint") == earlier.fingerprint_under([origin["variant"]])
        if not current and (kept := found - wanted):
            other = (
                "frames that these shards no longer hold"
                if same_origin
                else "another model, method or format"
            )
            raise BeamsimError(
                f"{folder} holds files of {other}, such as {min(kept)}, which would be mixed with the "
                f"new ones. Choose another {option('out')}, or delete the folder."
            )
        resumes = current and record.get("finished") is False
        if (replaced := found & wanted) and not (overwrite or resumes):
            raise OutputConflictError(f"{min(replaced)} exists.")
        ids = {each.id for each in frames.records}
        ids |= {each.id for each in earlier.records if folder / prediction_paths(each, format)[0] in found}
        if len({prediction_paths(each, format) for each in with_ids(frames.shards, ids).records}) < len(ids):
            raise BeamsimError(f"{folder}: two frames would get one name. Use {option('format', 'png')}.")
        yield PredictionFolder(folder, origin, with_ids(frames.shards, ids), set() if current else found)


def with_ids(shards: Shards, ids: set[str]) -> Selection:
    return as_selection(shards).keep(record.id in ids for record in shards.records)


def read_record(folder: Path) -> dict[str, Any]:
    """Empty if the folder has none."""
    if not (path := folder / RECORD_FILE).exists():
        return {}
    content = read_bytes(path, _RECORD_LIMIT)
    try:
        record = {**json.loads(content)}
        if not all(isinstance(record[key], kind) for key, kind in _TYPES.items() if key in record):
            raise TypeError
    except (ValueError, TypeError) as error:
        raise BeamsimError(f"{path} is damaged or is not beamsim's. Use another folder.") from error
    return record


def _model(origin: dict[str, Any]) -> Any:
    """A network is known by its checkpoint, whatever path named it."""
    return origin.get("checkpoint_sha256") or origin.get("model")


def _identity(origin: dict[str, Any]) -> list[Any]:
    return [_model(origin), *map(origin.get, ("method", "variant", "format", "hide_returns"))]
