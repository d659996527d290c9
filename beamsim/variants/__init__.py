"""Variants: names for which returns to keep, or which rays to cast."""

from .names import as_simulated, parse_variant
from .variant import Variant

__all__ = ["Variant", "as_simulated", "parse_variant"]
