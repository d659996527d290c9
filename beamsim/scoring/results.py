"""The outcome of an evaluation, as text, JSON, CSV, Markdown or LaTeX."""

import json
from contextlib import AbstractContextManager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from ..frames.selection import TARGET_KINDS
from ..plumbing.errors import BeamsimError
from ..plumbing.files import write_file
from ..plumbing.outputs import claim_file
from ..plumbing.wording import counted
from .distances import Band
from .limits import NO_LIMITS, Limits
from .metrics import METRIC_HEADINGS
from .score import Intervals, Score, SharedPixels
from .tables import Table, csv_text, distance_tables, interval_table, markdown_text, score_table, sensor_table
from .targets import HIDDEN_SHARE

TABLE_SUFFIXES = (".json", ".csv", ".md", ".tex")


@dataclass(frozen=True)
class Evaluation:
    """The result of `evaluate`: a `Score` in `scores` for each model and variant. Printing it gives the tables."""

    scores: list[Score]
    shards: str
    method: str
    target_kind: str
    frame_ids: list[str]
    synthetic_frames: int
    trained_on_frames: int  # scored although a model was trained on their drive
    left_out: dict[str, int]  # frames by cause
    notes: list[str]
    distances: list[float] = field(default_factory=list)  # metres
    split: str | None = None  # the list that chose the frames, with its counts
    # interpolations, and variants with no return
    unscored: list[tuple[str, str]] = field(default_factory=list)
    limits: Limits = NO_LIMITS
    models_run: list[str] = field(default_factory=list)  # by their own names, whatever row they are in
    predictions: list[str] = field(default_factory=list)  # the folders that were scored

    def score(self, model: str | Path, variant: str) -> dict[str, float]:
        """The `Score` of one model under one variant."""
        return {(score.model, score.variant): score.metrics for score in self.scores}[str(model), variant]

    @property
    def models(self) -> list[str]:
        return list(dict.fromkeys(score.model for score in self.scores))

    @property
    def variants(self) -> list[str]:
        return list(dict.fromkeys(score.variant for score in self.scores))

    @property
    def shared_pixels(self) -> SharedPixels | None:
        return next((score.shared_pixels for score in self.scores if score.shared_pixels), None)

    @property
    def heading(self) -> str:
        """What a table or a picture must say of the frames behind it."""
        frames = counted(len(self.frame_ids), "frame")
        if self.synthetic_frames:
            frames += f" ({self.synthetic_frames} synthetic)"
        parts = [f"{frames} with {TARGET_KINDS[self.target_kind]}"]
        if self.trained_on_frames:
            parts.append(f"{self.trained_on_frames} of drives trained on")
        return ", ".join([*parts, f"{self.method} channels", *self.limits.phrases])

    def by_pixels(self) -> dict[str, list[str]]:
        """The variants, grouped by the pixels that they are scored on, under a caption that says which."""
        shared = self.shared_pixels
        whole, common = "On all targets" if shared else "", "On shared pixels, so compare only among these"
        if self.target_kind == "sparse":
            hidden = f"{HIDDEN_SHARE:.0%} of returns are hidden"
            whole = f"{hidden}; each variant is scored on the pixels that it lacks, so compare models, not variants"
            common += f": {hidden}, and only they are scored"
        if shared and shared.left_out:
            common += f"\nLeft out: {shared.left_out}"
        groups: dict[str, list[str]] = {whole: [], common: []}
        for variant in dict.fromkeys([*self.variants, *(variant for _, variant in self.unscored)]):
            groups[common if shared and variant in shared.variants else whole].append(variant)
        return {caption: variants for caption, variants in groups.items() if variants}

    def __str__(self) -> str:
        return "\n\n".join(["\n".join(self._remarks()), *(table.as_text() for table in self._tables())])

    def to_markdown(self) -> str:
        tables = (table.as_markdown() for table in self._tables())
        return "\n\n".join([*map(markdown_text, self._remarks()), *tables]) + "\n"

    def to_latex(self) -> str:
        tables = (table.as_latex(self._remarks()) for table in self._tables())
        return "\n\n".join([r"% Needs \usepackage{booktabs,adjustbox}", *tables]) + "\n"

    def to_json(self) -> str:
        return json.dumps(asdict(self), indent=2) + "\n"

    def to_csv(self) -> str:
        """A row for each score, and for each of its spans of distance."""
        return csv_text(
            [
                self._csv_row(
                    score, {"frames": band.frames, **band.metrics}, {"near": band.near, "far": band.far}
                )
                | _uncertainty(score, is_whole=place == 0)
                for score in self.scores
                for place, band in enumerate((Band(0.0, None, score.frames, score.metrics), *score.bands))
            ]
        )

    def frames_to_csv(self) -> str:
        """A row for each score and frame."""
        return csv_text(
            [
                self._csv_row(score, {"frame": _as_text(id), **metrics}, {})
                for score in self.scores
                for id, metrics in score.by_frame.items()
            ]
        )

    def save(self, path: str | Path, overwrite: bool = False) -> None:
        """Write JSON, CSV, Markdown (.md) or LaTeX (.tex), as the name ends."""
        with claim_report(path, overwrite, TABLE_SUFFIXES) as file:
            self.write(file)

    def write(self, file: Path) -> None:
        """`save`, to a file that the caller has claimed."""
        forms = {".json": self.to_json, ".csv": self.to_csv, ".md": self.to_markdown, ".tex": self.to_latex}
        write_file(file, forms[file.suffix.lower()]())

    def _remarks(self) -> list[str]:
        left_out = [f"Left out: {counted(count, 'frame')} {cause}" for cause, count in self.left_out.items()]
        return list(filter(None, [self.heading, self.split, *left_out, *self.notes]))

    def _tables(self) -> list[Table]:
        tables = []
        for caption, variants in self.by_pixels().items():
            scores = [score for score in self.scores if score.variant in variants]
            unscored = [(model, variant) for model, variant in self.unscored if variant in variants]
            tables.append(score_table(caption, scores, unscored))
            if any(score.intervals for score in scores):
                tables.append(interval_table(scores))
            if self.distances:
                tables += distance_tables(scores, self.distances)
            if any(score.in_view for score in scores):
                tables.append(sensor_table(scores))
        return tables

    def _csv_row(self, score: Score, figures: dict[str, Any], span: dict[str, Any]) -> dict[str, Any]:
        return {
            "model": _as_text(score.model),
            "variant": score.variant,
            "unseen": score.unseen,
            **figures,
            "method": self.method,
            "target_kind": self.target_kind,
            "synthetic_frames": self.synthetic_frames,
            "trained_on_frames": self.trained_on_frames,
            **span,
            "split": _as_text(self.split or ""),
            "pixels": "shared" if score.shared_pixels else "all",
            "targets_left_out": score.shared_pixels.left_out if score.shared_pixels else "",
            **vars(self.limits),
            **_in_view(score),
        }


def claim_report(
    path: str | Path, overwrite: bool, suffixes: tuple[str, ...]
) -> AbstractContextManager[Path]:
    if Path(path).suffix.lower() not in suffixes:
        raise BeamsimError(f"{path}: this is written as {' or '.join(suffixes)}. Use one of those endings.")
    return claim_file(path, overwrite)


def _in_view(score: Score) -> dict[str, Any]:
    if not score.in_view:
        return {}
    return {
        "returns_in_view": score.in_view.returns,
        "percent_unobserved": score.in_view.percent_unobserved,
        "percent_empty": score.in_view.percent_empty,
        **{f"percent_missed_{span.span.replace(' ', '')}": span.percent for span in score.missed_objects},
    }


def _uncertainty(score: Score, is_whole: bool) -> dict[str, Any]:
    """A span of distance has none of these columns."""
    if not is_whole:
        return {}
    columns: dict[str, Any] = {"drives": score.drives, **_bounds(score.intervals, "")}
    if spread := score.spread:
        columns |= {"seeds": len(score.seeds), **{f"{key}_std": spread[key] for key in METRIC_HEADINGS}}
    if difference := score.difference:
        columns["against"] = _as_text(difference.against)
        columns |= {f"{key}_difference": value for key, value in difference.metrics.items()}
        columns |= _bounds(difference.intervals, "_difference")
    return columns


def _bounds(intervals: Intervals | None, of: str) -> dict[str, float]:
    return {
        f"{key}{of}_{end}": value
        for key, bounds in (intervals or {}).items()
        for end, value in zip(("low", "high"), bounds, strict=True)
    }


def _as_text(cell: str) -> str:
    """A spreadsheet would run a path such as `=runs` as a formula."""
    return f"'{cell}" if cell.startswith(("=", "+", "-", "@", "\t", "\r")) else cell
