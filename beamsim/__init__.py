"""Find the laser behind each LiDAR return, and simulate other sensors from a recording.

The names are listed in `__init__.pyi`. Each is imported on first use, so that start-up is instant.
"""

import lazy_loader

# These serve the command line and `reslan_models`. They are not public, and may change in any release.
_INTERNAL = {
    "CHANNEL_FILTERS",
    "ChannelCurve",
    "ChannelPoint",
    "Completer",
    "CompleterLike",
    "HIDDEN_SHARE",
    "KnownDrives",
    "METRIC_HEADINGS",
    "RANDOM",
    "TARGET_KINDS",
    "as_completer",
    "as_selection",
    "checked_inputs",
    "claim_reports",
    "draw_prediction",
    "format_metric",
    "hide_returns",
    "is_sequence",
    "listed_for_validation",
    "model_notes",
    "plot_channel_curves",
    "require_images",
    "resolve_variants",
    "score_frames",
}

__getattr__, _, _names = lazy_loader.attach_stub(__name__, __file__)
__all__ = [name for name in _names if name not in _INTERNAL]


def __dir__() -> list[str]:
    return __all__
