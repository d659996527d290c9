"""Running and scoring whatever completes depth: trained networks and plain interpolation."""

from .channel_plot import plot_by_channels
from .completers import Completer, NetworkCompleter, load_completer, model_notes
from .evaluation import evaluate
from .maps import draw_maps
from .plot import plot_by_distance
from .prediction import predict_image, predict_shards, preview
from .results import Evaluation, Score
from .scoring import score_frames

__all__ = [
    "Completer",
    "Evaluation",
    "NetworkCompleter",
    "Score",
    "draw_maps",
    "evaluate",
    "load_completer",
    "model_notes",
    "plot_by_channels",
    "plot_by_distance",
    "predict_image",
    "predict_shards",
    "preview",
    "score_frames",
]
