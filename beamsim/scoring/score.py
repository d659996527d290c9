"""One row of an evaluation."""

from dataclasses import dataclass, field
from statistics import fmean, stdev

from ..shards.cast import RayCounts
from ..variants import parse_variant
from .coverage import Edge
from .distances import Band

Intervals = dict[str, tuple[float, float]]  # each metric's 95% interval


@dataclass(frozen=True)
class SharedPixels:
    """The pixels on which some variants are all scored. Figures on other pixels don't compare with theirs."""

    variants: list[str]
    percent_left_out: float  # of the targets, for lying past an edge or between unobserved rays
    edges: list[Edge]
    # For each cast variant, the percentage of the targets that lie by its unobserved rays or past the source's reach.
    unobserved: dict[str, float] = field(default_factory=dict)

    @property
    def left_out(self) -> str:
        """Which targets, and why. Empty if none."""
        if not self.percent_left_out:
            return ""
        causes = []
        if any(self.unobserved.values()):
            causes.append("where a cast sensor's rays went unobserved or past the source's reach")
        if self.edges:
            where = (f"{edge.side} {edge.degrees:+.1f} degrees for {edge.variant}" for edge in self.edges)
            causes.append(f"where the source lacks a sensor's beams: {'; '.join(where)}")
        return f"{self.percent_left_out:.1f}% of the targets, {', and '.join(causes)}"


@dataclass(frozen=True)
class InView:
    """What a variant gives the camera's view, over the scored frames."""

    returns: float  # in a frame, on average
    # Of a cast sensor's rays that point into the picture. None for a variant that selects returns.
    percent_unobserved: float | None = None
    percent_empty: float | None = None

    @classmethod
    def of(cls, returns: list[int], rays: list[RayCounts]) -> "InView":
        if not rays:
            return cls(fmean(returns))
        total = RayCounts.total(rays)
        return cls(fmean(returns), total.percent_unobserved, total.percent_empty)


@dataclass(frozen=True)
class MissedObjects:
    """The labelled objects from `near` to `far` metres away, and those that get under `min_returns` returns."""

    near: float
    far: float | None
    min_returns: int
    objects: int
    missed: int

    @property
    def percent(self) -> float | None:
        return 100 * self.missed / self.objects if self.objects else None

    @property
    def span(self) -> str:
        return f"{self.near:g}+ m" if self.far is None else f"{self.near:g}-{self.far:g} m"


@dataclass(frozen=True)
class Difference:
    """A score less that of the row `against`, on the same frames."""

    against: str
    metrics: dict[str, float]
    intervals: Intervals | None


@dataclass(frozen=True)
class Score:
    """One model under one variant: the mean over `frames` images of each of `depth_metrics`."""

    model: str
    variant: str
    unseen: bool  # a network that was not trained on this variant
    frames: int
    metrics: dict[str, float]
    bands: list[Band] = field(default_factory=list)  # up to each distance, then beyond each
    empty_inputs: int = 0  # frames left out, since an interpolation among the models had no return in them
    shared_pixels: SharedPixels | None = None  # None if it is scored on all targets
    in_view: InView | None = None  # None unless a cast variant is among those scored, or objects are counted
    missed_objects: list[MissedObjects] = field(default_factory=list)  # by distance
    drives: int = 0
    intervals: Intervals | None = None  # None if the drives are too few
    difference: Difference | None = None
    seeds: dict[str, dict[str, float]] = field(
        default_factory=dict
    )  # each model's metrics, if it joins several
    by_frame: dict[str, dict[str, float]] = field(default_factory=dict, repr=False)

    @property
    def spread(self) -> dict[str, float] | None:
        """The sample standard deviation of each metric over the seeds."""
        if not self.seeds:
            return None
        return {key: stdev(seed[key] for seed in self.seeds.values()) for key in self.metrics}

    def up_to(self, distance: float) -> Band | None:
        """The errors of the targets up to `distance` metres. None if there are none, or it was not asked for."""
        return next((band for band in self.bands if band.far == distance), None)

    def beyond(self, distance: float) -> Band | None:
        """The errors of the targets beyond `distance` metres, or None as for `up_to`."""
        return next((band for band in self.bands if band.near == distance), None)

    @property
    def label(self) -> str:
        """The variant's name, shortened if it lists a sensor's beams."""
        return parse_variant(self.variant).label

    @property
    def title(self) -> str:
        """The variant as people read it."""
        return parse_variant(self.variant).title
