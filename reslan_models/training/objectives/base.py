"""All that the trainer needs to know of a way to learn: its samples, its stages and its loss."""

from typing import ClassVar

from torch import Tensor, nn

from ...data import DepthDataset
from ...networks import DepthModel
from ..settings import Settings

Batch = dict[str, Tensor]


class Objective(nn.Module):
    """Holds the network, and in `helpers` any others that only training needs. Checkpoints keep both."""

    dataset: ClassVar[type[DepthDataset]] = DepthDataset
    reads_targets: ClassVar[bool] = True
    frames_in_sample: ClassVar[int] = 1
    stages: tuple[str, ...]
    stage: str
    rate_share: float = 1.0  # of the learning rate, in this stage

    def __init__(self, model: DepthModel, settings: Settings) -> None:
        super().__init__()
        self.model, self.helpers, self.settings = model, nn.ModuleDict(), settings

    def set_stage(self, stage: str) -> None:
        """Afterwards, exactly the parameters that `forward` trains require gradients."""
        raise NotImplementedError

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        """Named scalars, each of which is logged. `loss` is the one to minimise."""
        raise NotImplementedError

    def remarks(self, figures: dict[str, float]) -> list[str]:
        """What to say of an epoch besides its loss, given the means of `forward`'s scalars."""
        return []
