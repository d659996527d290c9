"""Variants: names for which returns to keep, or which rays to cast."""

from .names import parse_variant
from .simulating import as_simulated
from .variant import Variant

__all__ = ["Variant", "as_simulated", "parse_variant"]
