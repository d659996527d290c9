"""What an export says about itself, so that it is never mistaken for other data or replaced by accident."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from ..channels.lasers import LaserTable
from ..plumbing.checksums import digest
from ..plumbing.errors import BeamsimError, OutputConflictError, option
from ..variants import Variant

FORMAT_VERSION = 1
SYNTHETIC_NOTICE = b"Synthetic data, exported from beamsim's demo. None of it was recorded.\n"


def variant_record(variant: Variant, method: str, sensors: Iterable[LaserTable]) -> dict[str, Any]:
    """The variant's full name and its channels on each LiDAR. Refuses one that a LiDAR can't give."""
    return {"variant": variant.name, **variant.definition(method, sensors)}


def unobserved_shares(records: dict[Variant, dict[str, Any]]) -> dict[str, float]:
    return {
        variant.label: rays["unobserved"] / max(rays["fired"], 1)
        for variant, record in records.items()
        if (rays := record.get("rays"))
    }


def fingerprint(*values: object) -> str:
    return digest(FORMAT_VERSION, values)


def is_done(path: Path, earlier: dict[str, Any] | None, wanted: dict[str, Any], overwrite: bool) -> bool:
    """Whether `path`, which exists and has the record `earlier`, already is the export that is wanted."""
    if earlier is None:
        raise BeamsimError(f"{path} exists, and beamsim didn't export it. Choose another {option('out')}.")
    if overwrite:
        return False
    if earlier.get("format_version") != FORMAT_VERSION:
        raise OutputConflictError(f"{path} was exported by a newer beamsim.")
    for key in ("format", "method", "variants", "ring", "images"):
        if earlier.get(key) != wanted.get(key):
            raise OutputConflictError(
                f"{path} was exported with {key} {earlier.get(key)}, not {wanted.get(key)}."
            )
    if earlier.get("fingerprint") != wanted["fingerprint"]:
        raise OutputConflictError(f"{path} is of another beamsim or of other sources, or they have changed.")
    return True
