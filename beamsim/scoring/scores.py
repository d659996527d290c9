"""Each completer's errors on each frame, and their means."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import compress
from typing import NamedTuple

import numpy as np

from ..channels.lasers import HDL64E
from ..channels.paper import PAPER_BINS
from ..frames.selection import Selection, resolve_variants
from ..plumbing.errors import BeamsimError, option
from ..shards.cast import RayCounts
from ..shards.frame import Frame
from ..variants import parse_variant
from .cases import naming_case, read_ahead
from .completers import Interpolator, Scored, can_complete, complete
from .coverage import Edge
from .distances import EVERYWHERE, Band, Span, errors_by_span
from .limits import NO_LIMITS, Limits
from .metrics import mean_metrics
from .saved import SavedPredictions
from .score import InView, Score, SharedPixels
from .targets import FrameTargets, sharing_variants
from .unseen import is_unseen

FrameErrors = dict[Span, dict[str, float]]


class CaseErrors(NamedTuple):
    frame_id: str
    by_place: dict[int, FrameErrors]  # of each completer that could complete the input
    returns: int = 0  # in view
    rays: RayCounts | None = None  # of a cast variant


@dataclass
class _Case:
    """One frame under one variant."""

    targets: FrameTargets
    variant: str
    target: np.ndarray
    errors: dict[int, FrameErrors] = field(default_factory=dict)
    depth: np.ndarray = field(init=False)  # Saved predictions do without it.
    returns: int = 0
    rays: RayCounts | None = None

    def __post_init__(self) -> None:
        self.has_targets = bool(self.target.max() > 0)

    def predict(self, completer: Scored) -> np.ndarray:
        frame = self.targets.frame
        if isinstance(completer, SavedPredictions):
            return completer.read(frame, self.variant)
        if isinstance(completer, Interpolator):
            return completer(None, self.depth, wanted=self.target > 0)
        return complete(completer, frame.image, self.depth, frame.intrinsics)


def score_frames(
    frames: Selection,
    completers: Sequence[Scored],
    variants: Sequence[str],
    method: str,
    progress: bool = False,
    distances: Sequence[float] = (),
    pixels: str = "auto",
    limits: Limits = NO_LIMITS,
    count_returns: bool = False,
) -> list[Score]:
    """Each completer's mean errors under each variant. A frame with no pixel to score is not counted."""
    variants = resolve_variants(frames.shards, variants, method=method)
    frames, sharing = frames.require_fair_to(variants), sharing_variants(variants, pixels)
    count_returns |= any(parse_variant(name).is_cast for name in variants)
    saved = [place for place, each in enumerate(completers) if isinstance(each, SavedPredictions)]
    baselines = [place for place, each in enumerate(completers) if isinstance(each, Interpolator)]
    # These run on this thread, one at a time. The rest are safe on any.
    others = [place for place in range(len(completers)) if place not in (*saved, *baselines)]

    def decode(frame: Frame) -> FrameTargets:
        if baselines or others:
            _ = frame.returns
        if others:
            _ = frame.image
        return FrameTargets(frame, method, sharing, limits)

    def score(case: _Case, places: list[int]) -> None:
        for place in places:
            with naming_case(completers[place], case.targets.frame, case.variant):
                prediction = case.predict(completers[place])
                case.errors[place] = errors_by_span(prediction, case.target, distances, limits.max_depth)

    def read(targets: FrameTargets, variant: str) -> _Case:
        case = _Case(targets, variant, targets.scored(variant))
        if baselines or others:
            case.depth = targets.input(variant)
        if count_returns:
            case.returns = len(targets.frame.pixels(variant, method).rows)
            case.rays = cast.rays if (cast := targets.frame.cast(variant, method)) else None
        if case.has_targets:
            score(case, saved)
            if baselines and case.depth.any():
                score(case, baselines)
        return case

    errors: dict[str, list[CaseErrors]] = {variant: [] for variant in variants}
    edges: set[Edge] = set()
    counts: Counter[str] = Counter()
    lost: Counter[str] = Counter()
    with read_ahead(frames, variants, decode, read, "Scoring" if progress else None) as cases:
        for case in cases:
            if case.variant in sharing[:1]:
                edges.update(case.targets.edges)
                lost.update(case.targets.lost)
                counts["targets"] += int(np.count_nonzero(case.targets.has_target))
                counts["covered"] += int(np.count_nonzero(case.targets.covered))
            if case.has_targets:
                score(case, [place for place in others if can_complete(completers[place], case.depth)])
                errors[case.variant].append(
                    CaseErrors(case.targets.frame.id, case.errors, case.returns, case.rays)
                )

    for variant in variants:
        if not errors[variant]:
            lacking = {edge.variant for edge in edges} | {parse_variant(name).title for name in +lost}
            raise _nothing_to_score(variant, lacking if variant in sharing else set())
    shared = None
    if sharing and (counts["covered"] < counts["targets"] or frames.target_kind == "sparse"):
        percent_left_out = 100 - 100 * counts["covered"] / counts["targets"]
        unobserved = {name: 100 * count / counts["targets"] for name, count in lost.items()}
        shared = SharedPixels(sharing, percent_left_out, sorted(edges), unobserved)
    table = PAPER_BINS if method == "paper" else frames.shards[frames.indices[0]].returns.lasers or HDL64E
    comparable = _comparable(errors, len(completers), sharing)
    scores = []
    for place, completer in enumerate(completers):
        for variant, counted in comparable.items():
            if place not in counted[0].by_place:
                continue
            whole, *bands = _mean_bands([each.by_place[place] for each in counted])
            trained = completer.provenance
            unseen = trained is not None and is_unseen(variant, trained.variants, table)
            scores.append(
                Score(
                    completer.name,
                    variant,
                    unseen,
                    whole.frames,
                    whole.metrics,
                    bands,
                    empty_inputs=len(errors[variant]) - len(counted),
                    shared_pixels=shared if variant in sharing else None,
                    in_view=_in_view(counted) if count_returns else None,
                    by_frame={each.frame_id: each.by_place[place][EVERYWHERE] for each in counted},
                )
            )
    return scores


def _in_view(cases: list[CaseErrors]) -> InView:
    return InView.of([case.returns for case in cases], [case.rays for case in cases if case.rays])


def _comparable(
    errors: dict[str, list[CaseErrors]], completers: int, sharing: list[str]
) -> dict[str, list[CaseErrors]]:
    """The frames that count under each variant.

    An interpolation cannot complete an empty input. Such a frame then counts for no completer, and under no
    variant that shares its pixels. If that leaves a variant no frame, the others are scored on all.
    """
    complete = {
        name: np.array([len(case.by_place) == completers for case in cases]) for name, cases in errors.items()
    }
    usable = [complete[name] for name in sharing if complete[name].any()]
    if usable and (together := np.all(usable, axis=0)).any():
        complete |= {name: together for name in sharing}
    return {name: list(compress(cases, complete[name])) or cases for name, cases in errors.items()}


def _mean_bands(frames: list[FrameErrors]) -> list[Band]:
    """Everywhere, then up to each distance, then beyond each."""
    by_span = defaultdict(list)
    for frame in frames:
        for span, metrics in frame.items():
            by_span[span].append(metrics)
    return [
        Band(*span, len(found), mean_metrics(found))
        for span, found in sorted(by_span.items(), key=lambda item: (item[0][0], item[0][1] or 0))
    ]


def _nothing_to_score(variant: str, lacking_beams: set[str]) -> BeamsimError:
    if lacking_beams:
        return BeamsimError(
            f"No target is covered by {' and '.join(sorted(lacking_beams))}: the source lacks "
            f"too many beams. Score fewer sensors at once, tilt them, or use {option('pixels', 'all')}."
        )
    label = parse_variant(variant).label
    return BeamsimError(f"No frame has a target pixel to score under {label}. Choose other frames or limits.")
