"""Which of a frame's pixels are scored under a variant."""

import zlib
from collections.abc import Sequence

import numpy as np

from ..plumbing.errors import BeamsimError
from ..shards.frame import Frame
from ..variants import parse_variant
from .coverage import shared_edges, within_edges
from .limits import NO_LIMITS, Limits
from .unobserved import beyond_the_source, lost_targets

HIDDEN_SHARE = 0.2


def hide_returns(depth: np.ndarray, target: np.ndarray, share: float, rng: np.random.Generator) -> np.ndarray:
    """A copy of `depth` (H, W) without a random `share` of the pixels that `target` (H, W) holds."""
    pixels = np.flatnonzero(target > 0)
    kept = depth.copy()
    kept.reshape(-1)[pixels[rng.random(len(pixels)) < share]] = 0
    return kept


def hides_returns(frame: Frame) -> bool:
    """Where the target is the frame's own scan, copying the input would win."""
    return frame.target_repeats_input


def hidden_pixels(frame: Frame) -> np.ndarray | None:
    """The (H, W) returns that no model sees when it is scored. They follow from the frame's id alone."""
    if not hides_returns(frame) or frame.target is None:
        return None
    has_target, rng = frame.target > 0, np.random.default_rng(zlib.crc32(frame.id.encode()))
    return has_target & ~hide_returns(has_target, frame.target, HIDDEN_SHARE, rng)


def sharing_variants(variants: Sequence[str], pixels: str) -> list[str]:
    """Those that are scored on the same pixels: every one under `shared`, and under `auto` too if any is cast.

    Otherwise `auto` means the sensors.
    """
    if pixels not in ("auto", "all", "shared"):
        raise BeamsimError(f"Unknown choice of pixels {pixels!r}. Use auto, all or shared.")
    if pixels == "all":
        return []
    if pixels == "shared" or any(parse_variant(name).is_cast for name in variants):
        return list(variants)
    return [name for name in variants if parse_variant(name).sensor]


class FrameTargets:
    """A frame's input and target under each variant. Those in `sharing` have one target: what each has covered.

    Where returns are hidden, only pixels that the input lacks are scored; under `sharing`, only the hidden
    ones, which every input lacks. So too for a fused target, whose figures compare variants.
    """

    def __init__(
        self, frame: Frame, method: str, sharing: Sequence[str] = (), limits: Limits = NO_LIMITS
    ) -> None:
        assert frame.target is not None
        self.frame, self.method, self.sharing = frame, method, sharing
        self.target = limits.applied(frame.target)
        self.has_target = self.target > 0
        self.hidden = hidden_pixels(frame)
        self.edges = shared_edges(frame, map(parse_variant, sharing), method)
        self.covered = within_edges(frame, self.edges, method, self.has_target)
        self.lost: dict[str, int] = {}  # The targets that each cast variant costs the comparison.
        for name in sharing:
            if cast := frame.cast(name, method):
                variant = parse_variant(name)
                lost = lost_targets(self.target, frame.intrinsics, cast, variant)
                lost |= beyond_the_source(self.target, frame, cast, variant)
                self.covered, self.lost[name] = self.covered & ~lost, int(np.count_nonzero(lost))

    def input(self, variant: str) -> np.ndarray:
        """(H, W) metres."""
        depth = self.frame.depth(variant, self.method)
        return depth if self.hidden is None else depth * ~self.hidden

    def scored(self, variant: str) -> np.ndarray:
        """The target (H, W) in metres, with 0 where it doesn't count."""
        target = self.target
        if self.hidden is not None:
            is_shared = variant in self.sharing or self.frame.target_kind == "fused"
            target = target * (self.hidden if is_shared else self.input(variant) == 0)
        return target * self.covered if variant in self.sharing else target

    def pair(self, variant: str) -> tuple[np.ndarray, np.ndarray]:
        return self.input(variant), self.scored(variant)
