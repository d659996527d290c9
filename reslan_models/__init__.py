"""Depth-completion networks, and what trains, evaluates and runs them on beamsim's shards.

Training lives in `reslan_models.training`, so that loading a model does not import Lightning.
"""

from beamsim import depth_metrics, plot_by_channels, plot_by_distance, select_frames

from . import _extra  # noqa: F401  (first, so that a missing extra is named with its remedy)
from .bundled.model import complete_depth
from .checkpoint import Checkpoint, load_checkpoint, load_model
from .data import Augmentation, DepthDataset, RandomVariants
from .inference import draw_maps, evaluate, load_completer
from .networks import DepthModel, create_model, list_models, register_model

__all__ = [
    "Augmentation",
    "Checkpoint",
    "DepthDataset",
    "DepthModel",
    "RandomVariants",
    "complete_depth",
    "create_model",
    "depth_metrics",
    "draw_maps",
    "evaluate",
    "list_models",
    "load_checkpoint",
    "load_completer",
    "load_model",
    "plot_by_channels",
    "plot_by_distance",
    "register_model",
    "select_frames",
]
