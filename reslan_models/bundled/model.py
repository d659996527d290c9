"""The bundled network with its weights, as something that beamsim can run and score."""

import json
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors import safe_open

from beamsim import BeamsimError, Completion, checked_inputs

from ..checkpoint import Provenance, checkpoint_digest
from ..devices import resolve_device
from .completion import complete
from .network import CandidateNet

WEIGHTS = Path(__file__).with_name("weights.safetensors")


@dataclass(frozen=True)
class BundledModel:
    network: CandidateNet
    provenance: Provenance
    digest: str
    name: str = "bundled"

    needs_image = False
    needs_returns = True
    takes_intrinsics = True

    def __call__(
        self, image: np.ndarray | None, depth: np.ndarray, intrinsics: np.ndarray | None = None
    ) -> np.ndarray:
        return self.with_uncertainty(image, depth, intrinsics).depth

    def with_uncertainty(self, image: Any, depth: Any, intrinsics: Any = None) -> Completion:
        image, depth, intrinsics = checked_inputs(image, depth, intrinsics)
        if not depth.any():
            raise BeamsimError("The bundled model needs at least one return, and the depth map is empty.")
        return Completion(*complete(self.network, image, depth, intrinsics))


def complete_depth(depth: Any, image: Any = None, intrinsics: Any = None, device: str = "auto") -> Completion:
    """Fill a sparse (H, W) depth map with the bundled model, and say how far each pixel can be trusted.

    The uint8 RGB `image` and the (3, 3) `intrinsics` are optional. Without intrinsics, the camera is taken to
    look straight ahead with a view of 80 degrees.

    >>> frame = beamsim.open_shards("demo-shards")[0]
    >>> dense = reslan_models.complete_depth(frame.depth("sparse16"), frame.image, frame.intrinsics)
    >>> dense.depth.shape, bool(dense.guessed[0].all()), bool(dense.guessed[350, 600])
    ((375, 1242), True, False)
    """
    return bundled_model(device).with_uncertainty(image, depth, intrinsics)


@cache
def bundled_model(device: str = "auto") -> BundledModel:
    with torch.random.fork_rng([]):  # The weights that it starts with leave the caller's generator as it was.
        network = CandidateNet()
    with safe_open(WEIGHTS, "pt") as file:
        network.load_state_dict({name: file.get_tensor(name) for name in network.state_dict()})
        marks = frozenset(file.get_tensor("drive_marks").numpy().view(np.uint64).tolist())
        provenance = Provenance(**json.loads(file.metadata()["beamsim"]), drive_marks=marks)
    network.to(resolve_device(device), memory_format=torch.channels_last)  # type: ignore[call-overload]
    return BundledModel(network.eval(), provenance, checkpoint_digest(WEIGHTS))
