"""What a run will do, worked out from the shards and the settings before anything is written."""

import hashlib
import math
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from beamsim import (
    RANDOM,
    BeamsimError,
    KnownDrives,
    Selection,
    listed_for_validation,
    parse_variant,
    require_images,
)
from beamsim.plumbing.errors import option

from ..checkpoint import Provenance
from ..data import DepthDataset
from ..networks.base import STRIDE
from .frames import training_and_validation
from .objectives import OBJECTIVES
from .settings import Settings

WARM_UP_SHARE = 0.1
FEW_STEPS = 500  # A schedule shorter than this barely moves the paper's network.


@dataclass(frozen=True)
class Plan:
    settings: Settings  # with the variants and the method filled in
    given: Selection
    dataset: DepthDataset
    validation: Selection
    steps: int  # in an epoch
    earlier_drives: KnownDrives | None = None  # of a user's object that beamsim has trained before

    @classmethod
    def create(cls, frames: Selection, settings: Settings, begun_on: KnownDrives | None = None) -> "Plan":
        """`begun_on` are the training drives of the checkpoint that the run starts from."""
        objective = OBJECTIVES[settings.objective]
        given = frames.listed(settings.split) if settings.split else frames
        training, validation = training_and_validation(given, settings, objective.reads_targets, begun_on)
        if settings.val_split:
            validation = listed_for_validation(
                require_images(frames), settings.val_split, training, settings.targets
            )
        dataset = objective.dataset(
            training,
            settings.variants,
            size=settings.size,
            method=settings.method,
            augmentation=settings.augmentation,
            hidden_share=settings.hidden_share,
        )
        if RANDOM in dataset.variants and not objective.reads_targets:
            raise BeamsimError(f"The variant {RANDOM} is for supervised training. Name the sensor's variant.")
        # A self-supervised sample is two frames.
        if (
            objective.reads_targets
            and settings.batch_size == 1
            and max(settings.crop or settings.size) <= STRIDE
        ):
            raise BeamsimError(
                f"One sample of {STRIDE}x{STRIDE} is too little for batch norm. "
                f"Raise {option('batch_size')}, {option('size')} or {option('crop')}."
            )
        samples_in_step = settings.batch_size * settings.devices * settings.nodes
        steps = settings.steps or math.ceil(len(dataset.frames) / samples_in_step)
        resolved = Settings.parse(vars(settings) | {"variants": dataset.variants, "method": dataset.method})
        return cls(resolved, given, dataset, validation, steps)

    @property
    def epochs(self) -> int:
        return sum(self.settings.epochs.values())

    @property
    def samples(self) -> int:
        """In an epoch, over all processes."""
        return self.steps * self.settings.batch_size * self.settings.devices * self.settings.nodes

    @property
    def scored_variants(self) -> list[str]:
        """Those trained on, with the shards' own in place of `random`, so that epochs can be compared."""
        built = self.given.shards.variants
        built = [name for name in built if self.validation.fair_to([name])] or built
        return list(
            dict.fromkeys(n for name in self.dataset.variants for n in (built if name == RANDOM else [name]))
        )

    @property
    def scored(self) -> Selection:
        """The held-out frames to score after each epoch: few enough to take a small part of its time."""
        affordable = math.ceil(self.samples / (4 * len(self.scored_variants)))
        fair = self.validation.fair_to(self.scored_variants)
        return fair.spread(min(self.settings.validation_frames, affordable))

    @cached_property
    def fingerprint(self) -> str:
        return self.dataset.frames_read.fingerprint_under(self.dataset.variants)

    def has_frames_of(self, trained: Provenance) -> bool:
        if "contents" in trained.resume:
            return trained.resume["contents"] == self.fingerprint
        ids = "\n".join(record.id for record in self.dataset.frames_read.records)  # All that format 1 kept.
        return trained.resume.get("frames") == hashlib.sha256(ids.encode()).hexdigest()

    def check_continues(self, trained: Provenance, run: Path) -> None:
        """A run is resumed only with its own recipe and frames."""
        if change := self.settings.first_change(trained.settings):
            raise BeamsimError(
                f"{run} was started with {change}. Resume it unchanged, or choose another {option('out')}."
            )
        if not self.has_frames_of(trained):
            raise BeamsimError(
                f"{run} was trained on other frames, or their images, depth, unit or targets have changed. "
                f"Resume it on the same data, or choose another {option('out')}."
            )

    def learning_rate(self, step: int, steps: int) -> float:
        """At `step` of a stage that has `steps`. `cosine` warms up briefly, then falls towards zero."""
        if self.settings.schedule == "constant":
            return self.settings.learning_rate
        warm_up = min(1, (step + 1) / (WARM_UP_SHARE * steps))
        return self.settings.learning_rate * warm_up * (1 + math.cos(math.pi * step / steps)) / 2

    @cached_property
    def known_drives(self) -> KnownDrives:
        own, earlier = self.dataset.frames.known_drives, self.earlier_drives
        if earlier is None:
            return own
        marks = None if own.marks is None or earlier.marks is None else own.marks | earlier.marks
        return KnownDrives(own.ids | earlier.ids, marks)

    def provenance(self, stage: str, epoch: int, **resume: object) -> Provenance:
        return Provenance(
            size=self.settings.size,
            method=self.dataset.method,
            variants=self.dataset.variants,
            drives=sorted(self.known_drives.ids),
            synthetic=self.dataset.frames.synthetic > 0,
            stage=stage,
            epoch=epoch,
            epochs=self.epochs,
            settings=self.settings.as_json(),
            resume={"contents": self.fingerprint, **resume},
            split=self.given.split,
            drive_marks=self.known_drives.marks,
        )

    def describe(self, stages: dict[str, int], on_gpu: bool) -> list[str]:
        settings, training = self.settings, self.dataset.frames_read
        scored = len(self.scored)
        held_out = f"{self.validation}, {scored} scored after each epoch" if self.validation else "nothing"
        schedule = ", then ".join(f"{count} {stage}" for stage, count in stages.items())
        width, height = settings.size
        variants = ", ".join(
            name if name == RANDOM else parse_variant(name).label for name in self.dataset.variants
        )
        lines = [
            f"  train     {self.dataset.describe()}",
            f"  held out  {held_out}",
            f"  input     {variants}; {settings.method} channels; {width}x{height}",
            f"  epochs    {schedule}; {self.steps} steps each, at batch {settings.batch_size}",
        ]
        if unused := len({*self.given.indices} - {*training.indices, *self.validation.indices}):
            lines.insert(
                2, f"  unused    {unused} frames: no image, {self.dataset.unfit}, or kept for testing"
            )
        splits = [self.given.split, settings.val_split and self.validation.split]
        lines[:0] = [f"  split     {split}" for split in splits if split]
        if settings.learning_rate <= Settings.learning_rate and self.steps * self.epochs < FEW_STEPS:
            lines.append(
                f"This recipe needs far more steps. On so few frames, {option('preset', 'small')} learns much more."
            )
        elif not on_gpu and not settings.steps:
            lines.append(f"This recipe is slow without a GPU. {option('preset', 'small')} takes minutes.")
        if OBJECTIVES[settings.objective].reads_targets and training.target_kind == "sparse":
            lines.append(
                "These targets are single scans. `beamsim build --fuse` makes dense ones, which teach more."
            )
        if on_gpu and training.shards.image_size != settings.size:
            lines.append(
                f"Shards built with an {option('image_size')} of {width}x{height} load several times faster."
            )
        return lines
