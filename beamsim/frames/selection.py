"""Which frames are trained on, validated on and scored."""

import hashlib
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace

from ..plumbing.errors import BeamsimError, option
from ..plumbing.files import PathLike
from ..plumbing.wording import counted
from ..shards.lookup import build_command
from ..shards.reader import Shards, open_shards
from ..variants import parse_variant
from ..variants.made_up import RANDOM
from .drives import KnownDrives, is_sequence, origin_of
from .record import FrameRecord
from .splits import listed, read_split

# The best first.
TARGET_KINDS = {
    "annotated": "annotated ground truth",
    "fused": "fused sweeps as targets",
    "sparse": "their own scans as targets",
}
HELD_OUT_SUBSETS = ("val", "selection", "test")
VALIDATION_SHARE = 0.1


@dataclass(frozen=True)
class Selection:
    """Some frames of a set of shards, as `select_frames` gives them. `records` and `drives` say which they are."""

    shards: Shards
    indices: tuple[int, ...]
    split: str | None = None  # if a list chose them: its name, and its frames listed, found and annotated

    def __len__(self) -> int:
        return len(self.indices)

    @property
    def records(self) -> list[FrameRecord]:
        records = self.shards.records
        return [records[index] for index in self.indices]

    @property
    def drives(self) -> list[str]:
        return sorted({record.drive for record in self.records})

    @property
    def synthetic(self) -> int:
        return sum(record.synthetic for record in self.records)

    @property
    def target_kind(self) -> str:
        """The kind of target of a selection that `with_targets` made."""
        return str(self.shards.records[self.indices[0]].target_kind)

    def keep(self, wanted: Iterable[bool]) -> "Selection":
        return replace(self, indices=tuple(i for i, keep in zip(self.indices, wanted, strict=True) if keep))

    def listed(self, path: PathLike) -> "Selection":
        """The frames that a list such as Eigen's names."""
        split = read_split(path)
        chosen = self.keep(listed(self.records, [split], self.shards.path))
        return replace(chosen, split=split.report(self.records))

    @property
    def known_drives(self) -> KnownDrives:
        """Its drives, whole: a drive's other frames and cameras show the same scenes."""
        return _known(self.shards, self.drives)

    @property
    def fingerprint(self) -> str:
        """Changes with anything that a model is given or scored on, but not with a drive's name."""
        return self.fingerprint_under(())

    def fingerprint_under(self, variants: Collection[str]) -> str:
        """`fingerprint`, which also changes with the returns of those `variants` that are cast."""
        contents = (shard.contents(place, variants) for shard, place in map(self.shards.locate, self.indices))
        return hashlib.sha256(b"".join(sorted(contents))).hexdigest()

    def fair_to(self, variants: Collection[str]) -> "Selection":
        """The frames on whose targets all of `variants` can be judged, which may be none.

        Where a target is the frame's own scan, some returns are hidden from the input. A cast input is made from
        those very returns, so they can't be hidden from it.
        """
        if not set(self.shards.manifest.settings.cast_variants.values()).intersection(variants):
            return self
        places = map(self.shards.locate, self.indices)
        return self.keep(not shard.table["target_repeats_input"][place] for shard, place in places)

    def require_fair_to(self, variants: Collection[str]) -> "Selection":
        """`fair_to`, but it refuses to leave no frame."""
        if fair := self.fair_to(variants):
            return fair
        manifest = self.shards.manifest
        cast = next(name for name in manifest.settings.cast_variants.values() if name in variants)
        remedy = (
            "Use drives of consecutive sweeps or with ground truth, or name only variants that aren't cast."
        )
        if not manifest.settings.fuse and any(is_sequence(drive) for drive in self.drives):
            command = build_command(manifest, self.shards.path, fuse=True)
            remedy = (
                f"Name only variants that aren't cast, or make targets from neighbouring sweeps: {command}"
            )
        raise BeamsimError(
            f"{self.shards.path}: the targets are the frames' own returns, and '{parse_variant(cast).label}' is cast "
            f"from those very returns, so its input would give the answer away. {remedy}"
        )

    def without_drives(self, known: KnownDrives) -> "Selection":
        """The frames that share no recording with `known`, under whatever name."""
        apart = {drive for drive in self.drives if not known.includes(drive, self.shards.marks[drive])}
        return self.keep(record.drive in apart for record in self.records)

    def once_each(self) -> "Selection":
        """Without second copies of a moment, such as a crop of a frame that is also there whole."""
        first: dict[tuple[object, ...], int] = {}
        # A dataset's name sorts before the names of the sets that are cut from it.
        for index, record in sorted(
            zip(self.indices, self.records, strict=True), key=lambda pair: pair[1].drive.partition("/")[0]
        ):
            if origin := origin_of(record.drive):
                number = origin.first_number + record.number
                moment: tuple[object, ...] = origin.name, origin.lidar, record.camera, number
            else:
                shard, place = self.shards.locate(index)
                moment = record.number, shard.contents(place)
            first.setdefault(moment, index)
        return replace(self, indices=tuple(sorted(first.values())))

    def with_targets(self, kind: str = "auto") -> "Selection":
        """The frames that have one kind of target. `auto` is the first of annotated, fused and sparse there is."""
        if kind not in ("auto", *TARGET_KINDS):
            raise BeamsimError(f"Unknown kind of target {kind!r}. Use auto, annotated, fused or sparse.")
        kinds = [record.target_kind for record in self.records]
        chosen = next((best for best in TARGET_KINDS if best in kinds), kind) if kind == "auto" else kind
        if chosen not in kinds:
            wanted = "a target" if kind == "auto" else f"a target of the kind {kind!r}"
            raise BeamsimError(
                f"{self.shards.path}: none of the {len(self)} frames to use has {wanted}. "
                "`beamsim info` counts the frames of each kind."
            )
        return self.keep(found == chosen for found in kinds)

    def spread(self, count: int) -> "Selection":
        """At most `count` frames, evenly spaced."""
        count = min(count, len(self))
        return replace(self, indices=tuple(self.indices[i * len(self) // count] for i in range(count)))

    def __str__(self) -> str:
        synthetic = f" ({self.synthetic} synthetic)" if self.synthetic else ""
        return f"{counted(len(self), 'frame')}{synthetic} of {counted(len(self.drives), 'drive')}"


def _known(shards: Shards, drives: Collection[str]) -> KnownDrives:
    return KnownDrives(frozenset(drives), frozenset().union(*(shards.marks[drive] for drive in drives)))


def select_frames(
    shards: Shards | PathLike,
    *,
    split: PathLike | None = None,
    ids: Collection[str] | None = None,
    subset: str | None = None,
    drives: Collection[str] = (),
    camera: str | None = None,
    numbers: Collection[int] | None = None,
) -> Selection:
    """Choose the frames that pass every filter given, to pass to `evaluate` or to training in place of the shards.

    `split` is the file of a list such as Eigen's. Each of `drives` may be any part of a drive's name.

    >>> len(beamsim.select_frames("demo-shards", subset="val", numbers=[0, 1]))
    2
    """
    shards = shards if isinstance(shards, Shards) else open_shards(shards)
    frames = Selection(shards, tuple(range(len(shards.records))))
    frames = frames if split is None else frames.listed(split)
    wanted_ids = None if ids is None else set(ids)
    frames = frames.keep(
        (wanted_ids is None or record.id in wanted_ids)
        and subset in (None, record.subset)
        and (not drives or any(part in record.drive for part in drives))
        and camera in (None, record.camera)
        and (numbers is None or record.number in numbers)
        for record in frames.records
    )
    if not frames:
        held = "; ".join(
            f"{field}s: {_some({getattr(record, field) or 'none' for record in shards.records})}"
            for field in ("subset", "camera", "drive")
        )
        raise BeamsimError(f"{shards.path}: no frame matches the filters. Choose from its {held}.")
    return frames


def _some(names: set[str], limit: int = 6) -> str:
    shown = ", ".join(sorted(names)[:limit])
    return f"{shown} and {len(names) - limit} more" if len(names) > limit else shown


def as_selection(source: Selection | Shards | PathLike) -> Selection:
    return source if isinstance(source, Selection) else select_frames(source)


def split_frames(
    frames: Selection, targets: str = "auto", hold_out: bool = True, train_on_targets: bool = True
) -> tuple[Selection, Selection]:
    """Training and validation frames, which never share a drive.

    KITTI's val subset validates where there is one, and no drive of its val, selection or test subsets is
    ever trained on. Otherwise the shortest drives are held out, up to a tenth of the frames but at least one
    drive; none is if `hold_out` is false or there is only one. Without `train_on_targets`, only the
    validation frames need a target.

    Frames that a list chose are all for training, whatever their subset: Eigen's holds some of KITTI's val drives.

    >>> training, validation = beamsim.split_frames(beamsim.select_frames("demo-shards"))
    >>> len(training), validation.drives
    (6, ['synthetic/2011_09_26_drive_9003_sync'])
    """
    if frames.split:
        return frames.with_targets(targets) if train_on_targets else frames, replace(frames, indices=())
    reserved = frames.keep(record.subset in HELD_OUT_SUBSETS for record in frames.records)
    training = frames.without_drives(reserved.known_drives)
    if not training:
        raise BeamsimError(
            f"{frames.shards.path} holds only val, selection or test drives, which are never trained on. "
            "Build shards that include training drives."
        )
    validation = reserved.keep(
        record.subset == "val" and bool(record.target_kind) for record in reserved.records
    )
    if train_on_targets:
        training = training.with_targets(targets)
        validation = validation.keep(
            record.target_kind == training.target_kind for record in validation.records
        )
    if hold_out and not validation:
        training, validation = _hold_out_shortest(training)
        validation = validation.keep(bool(record.target_kind) for record in validation.records)
    return training, validation and validation.with_targets(targets)


def listed_for_validation(frames: Selection, path: PathLike, training: Selection, targets: str) -> Selection:
    """The frames of a list that are of no drive in `training`, and have one kind of target."""
    apart = frames.listed(path).without_drives(training.known_drives)
    if not apart:
        raise BeamsimError(f"{path} lists only drives that are trained on. Validate on other drives.")
    return apart.with_targets(targets)


def _hold_out_shortest(training: Selection) -> tuple[Selection, Selection]:
    lengths, rest = Counter(record.drive for record in training.records), training
    for drive in sorted(lengths, key=lambda drive: (lengths[drive], drive)):
        smaller = rest.without_drives(_known(training.shards, [drive]))
        if not smaller:
            continue
        if len(rest) < len(training) and len(training) - len(smaller) > VALIDATION_SHARE * len(training):
            break
        rest = smaller
    kept = set(rest.indices)
    return rest, training.keep(index not in kept for index in training.indices)


def require_images(frames: Selection) -> Selection:
    """The frames that have an image, which every network needs."""
    with_images = frames.keep(record.has_image for record in frames.records)
    if not with_images:
        raise BeamsimError(
            f"{frames.shards.path}: the frames have no images, and networks need them. Build the shards "
            f"again from sources that include the camera's images, without {option('images', False)}."
        )
    return with_images


def resolve_variants(
    shards: Shards, variants: Sequence[str] | None, training: bool = False, method: str | None = None
) -> list[str]:
    """Canonical names without repeats: those given, else those built. Only `training` takes `random`."""

    def canonical(name: str) -> str:
        if str(name).strip().lower() != RANDOM:
            return shards.variant(name, method).name
        if not training:
            raise BeamsimError(f"The variant {RANDOM} is for training. Name sensors, such as vlp16 or line4.")
        return RANDOM

    names = [variants] if isinstance(variants, str) else variants or shards.variants
    return list(dict.fromkeys(map(canonical, names)))
