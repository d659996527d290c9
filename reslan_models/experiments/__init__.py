"""The experiments of *LiDAR Meta Depth Completion*, from KITTI to its tables and figures."""

from .demo import reproduce_demo as reproduce_demo
from .pipeline import Reproduction, reproduce

__all__ = ["Reproduction", "reproduce"]
