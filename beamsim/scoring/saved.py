"""A folder of predictions, scored in place of the model that made them."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from ..formats.npy import read_array
from ..frames.selection import Selection
from ..geometry.pixels import KITTI_UNITS_PER_METRE
from ..images.codecs import read_depth
from ..plumbing.errors import BeamsimError, option
from ..plumbing.files import PathLike
from ..plumbing.outputs import visible_names
from ..plumbing.wording import counted
from ..shards.frame import Frame
from ..shards.reader import Shards
from ..variants import parse_variant
from ..variants.simulating import find_simulated
from .prediction_folder import RECORD_FILE, Training, read_record, with_ids
from .prediction_names import FrameNames
from .targets import hides_returns


@dataclass
class SavedPredictions:
    name: str
    folders: dict[str, Path]  # by variant
    records: dict[str, dict[str, Any]]  # what `predict` wrote of each; empty for a folder of the user's
    provenance: Training | None
    files: dict[str, dict[str, Path]] = field(default_factory=dict)  # by variant and frame, once paired

    @classmethod
    def open(cls, path: PathLike, shards: Shards, variants: Sequence[str]) -> "SavedPredictions":
        """`path` is one variant's folder, or holds such folders. With no `variants`, all that it has are taken."""
        folders = _variant_folders(Path(path).expanduser(), shards, variants)
        if lacking := [name for name in variants if name not in folders]:
            held = ", ".join(parse_variant(name).label for name in folders)
            raise BeamsimError(
                f"{path} has no predictions under {parse_variant(lacking[0]).label}, only under {held}. "
                f"Choose among those with {option('variants')}."
            )
        folders = {name: folders[name] for name in variants or folders}
        records = {name: read_record(folder) for name, folder in folders.items()}
        return cls(str(path), folders, records, Training.of(path, list(records.values())))

    @property
    def methods(self) -> set[str]:
        return {record["method"] for record in self.records.values() if "method" in record}

    def pair(self, frames: Selection, method: str) -> list[str]:
        """Find each frame's file, or refuse the folder. Returns notes for the result."""
        names, wanted, spare = FrameNames(frames), [record.id for record in frames.records], 0
        for variant, folder in self.folders.items():
            _check_record(folder, self.records[variant], frames, method)
            self.files[variant] = files = names.pair(folder)
            if missing := [id for id in wanted if id not in files]:
                raise BeamsimError(
                    f"{folder} lacks {len(missing):,} of the {counted(len(wanted), 'frame')} to score, such as "
                    f"{missing[0]}. Add them, or choose frames with {option('subset')} or {option('split')}."
                )
            spare += len(files) - len(wanted)
        notes = []
        if spare:
            notes.append(
                f"{self.name} also holds {counted(spare, 'prediction')} of frames that are not scored"
            )
        if not all(self.records.values()):
            notes.append(
                f"{self.name} doesn't say what its model was given or trained on, so neither is checked"
            )
        return notes

    def read(self, frame: Frame, variant: str) -> np.ndarray:
        """(H, W) metres."""
        file = self.files[variant][frame.id]
        if file.suffix.lower() == ".png":
            return np.multiply(read_depth(file), np.float32(1 / KITTI_UNITS_PER_METRE), dtype=np.float32)
        metres = read_array(file)
        if metres.dtype.kind != "f":
            raise BeamsimError(f"It holds {metres.dtype}, whose unit is unknown. Save metres as floats.")
        return metres.squeeze().astype(np.float32, copy=False)


def _variant_folders(folder: Path, shards: Shards, variants: Sequence[str]) -> dict[str, Path]:
    if not folder.is_dir():
        raise BeamsimError(f"{folder} is no folder. Name one that holds predictions, as PNG or .npy files.")
    known = [*variants, *shards.variants]
    if not (folder / RECORD_FILE).exists():
        inner = [folder / name for name in visible_names(folder) if (folder / name).is_dir()]
        found: dict[str, Path] = {}
        for path in inner:
            if (name := _variant_of(path, known)) and found.setdefault(name, path) != path:
                raise BeamsimError(
                    f"{found[name]} and {path} are both of {parse_variant(name).label}. Name one of them."
                )
        if found:
            return found
    if name := _variant_of(folder, known):
        return {name: folder}
    if len(candidates := variants or shards.variants) > 1:
        raise BeamsimError(
            f"{folder} doesn't say which variant its model was given. Name one, as in "
            f"{option('variants', parse_variant(candidates[0]).label)}, or keep each in a folder of its name."
        )
    return {candidates[0]: folder}


def _variant_of(folder: Path, known: list[str]) -> str | None:
    name = read_record(folder).get("variant", folder.name)
    with suppress(BeamsimError):  # A user's folder may go by the sensor's plain name.
        return find_simulated(name, known) or parse_variant(name, known).name
    return None


def _check_record(folder: Path, record: dict[str, Any], frames: Selection, method: str) -> None:
    if not record.get("hide_returns") and any(
        hides_returns(frames.shards[index].at_source()) for index in frames.indices
    ):
        raise BeamsimError(
            f"{folder}: these frames have no ground truth, so they are scored on returns that the model must "
            f"not have seen. Make the predictions with beamsim's predict and {option('hide_returns', True)}, "
            "or evaluate the model itself."
        )
    if record.get("method", method) != method:
        raise BeamsimError(
            f"{folder} was predicted from {record['method']} channels, not {method}. Predict again with "
            f"{option('method', method)}."
        )
    if "fingerprint" in record:
        recorded = set(record.get("frame_ids", ()))
        held = with_ids(frames.shards, recorded)
        if (
            len(held) == len(recorded)
            and held.fingerprint_under([record.get("variant", "")]) != record["fingerprint"]
        ):
            raise BeamsimError(
                f"{folder} was predicted from other images, depth or targets than {frames.shards.path} now "
                "holds. Predict again."
            )
