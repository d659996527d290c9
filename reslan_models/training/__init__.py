"""Training on Lightning Fabric: `train("shards", resolve_settings(preset="small"))`."""

from .folder import SETTINGS_FILE as SETTINGS_FILE
from .hardware import is_first_process as is_first_process
from .loop import train
from .presets import resolve_settings
from .settings import Settings

__all__ = ["Settings", "resolve_settings", "train"]
