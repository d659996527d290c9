"""A checkpoint or a network as something that beamsim can run and score."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.nn import functional
from torch.nn.parameter import is_lazy

import beamsim
from beamsim import BeamsimError, Completer, CompleterLike, Evaluation, Selection, Shards

from .bundled.model import BundledModel, bundled_model
from .checkpoint import Networks, Provenance, checkpoint_digest, load_checkpoint, training_of
from .data import image_tensor
from .devices import resolve_device
from .networks import DepthModel, create_model
from .networks.own import copied


@dataclass(frozen=True)
class NetworkCompleter:
    """Runs a network at the size that it was trained at, and upsamples its output bilinearly."""

    name: str
    model: DepthModel
    provenance: Provenance | None  # None if beamsim did not train it. It then runs at the frame's size.
    digest: str | None = None  # of the checkpoint that it came from, or of its weights

    needs_image = True

    @property
    def takes_intrinsics(self) -> bool:
        return self.model.takes_intrinsics

    @torch.no_grad()
    def __call__(
        self, image: np.ndarray | None, depth: np.ndarray, intrinsics: np.ndarray | None = None
    ) -> np.ndarray:
        if image is None:
            raise BeamsimError(f"{self.name} needs an image.")
        given = depth.shape[1], depth.shape[0]
        size = self.provenance.size if self.provenance else given
        inputs = [
            image_tensor(beamsim.resize_image(image, size)),
            torch.from_numpy(beamsim.resize_depth(depth, size))[None],
        ]
        if intrinsics is not None:
            inputs.append(torch.from_numpy(beamsim.resize_intrinsics(intrinsics, given, size)))
        device = next(chain(self.model.parameters(), self.model.buffers(), inputs)).device
        prediction = self.model(*(tensor.float()[None].to(device) for tensor in inputs))
        if size != given:
            prediction = functional.interpolate(prediction, depth.shape, mode="bilinear")
        return prediction[0, 0].cpu().numpy()


def load_completer(model: CompleterLike, device: str = "auto", *, network: Networks = None) -> Completer:
    """`bundled`, a checkpoint file, a run's folder, an `nn.Module`, or whatever `beamsim.evaluate` takes.

    A run of your own class needs it as `network`, as in `load_checkpoint`.

    >>> frame = beamsim.open_shards("demo-shards")[0]
    >>> reslan_models.load_completer("demo-run")(frame.image, frame.depth("sparse16")).shape
    (375, 1242)
    """
    return beamsim.as_completer(model, partial(network_completer, device=device, network=network))


def evaluate(
    source: Selection | Shards | str | Path,
    models: Sequence[CompleterLike] | CompleterLike = (),
    variants: Sequence[str] | None = None,
    *,
    device: str = "auto",
    network: Networks = None,
    **options: Any,
) -> Evaluation:
    """`beamsim.evaluate`, where a model may also be a checkpoint file, a run's folder or an `nn.Module`.

    >>> frames = beamsim.select_frames("demo-shards", subset="val", numbers=[0])
    >>> reslan_models.evaluate(frames, ["demo-run", "nearest"], ["sparse16"]).models
    ['demo-run', 'nearest']
    """
    return beamsim.evaluate(source, _load_all(models, device, network), variants, **options)


def draw_maps(
    evaluation: Evaluation,
    path: str | Path,
    models: Sequence[CompleterLike] | None = None,
    *,
    device: str = "auto",
    network: Networks = None,
    **options: Any,
) -> None:
    """`beamsim.draw_maps`, where a model may also be a checkpoint file or a run's folder.

    >>> frames = beamsim.select_frames("demo-shards", subset="val", numbers=[0])
    >>> reslan_models.draw_maps(reslan_models.evaluate(frames, "demo-run", ["sparse16"]), "maps.png")
    """
    beamsim.draw_maps(
        evaluation, path, _load_all(models or evaluation.models_run, device, network), **options
    )


def network_completer(
    source: Any, name: str, device: str, network: Networks
) -> NetworkCompleter | BundledModel:
    """From `bundled`, a checkpoint's path, or an `nn.Module` or its class. A caller's object stays as it is."""
    if source == BundledModel.name:
        return bundled_model(device)
    if isinstance(source, str | Path):
        model, digest = load_checkpoint(source, network=copied(network)).model, checkpoint_digest(source)
    else:
        with torch.random.fork_rng([]):  # Weights that a constructor leaves to chance are the same each time.
            torch.default_generator.manual_seed(0)
            model = create_model(copied(source))
        digest = _weights_digest(model, name)
    return NetworkCompleter(name, model.to(resolve_device(device)).eval(), training_of(model), digest)


def _weights_digest(model: DepthModel, name: str) -> str:
    """Tells the predictions of two networks of one class apart."""
    digest = hashlib.sha256(name.encode())
    for tensor in chain(model.parameters(), model.buffers()):
        if not is_lazy(tensor):
            digest.update(tensor.detach().cpu().double().numpy().tobytes())
    return digest.hexdigest()


def _load_all(
    models: Sequence[CompleterLike] | CompleterLike, device: str, network: Networks
) -> list[Completer]:
    listed = [models] if isinstance(models, str | Path) or callable(models) else models
    return [load_completer(model, device, network=network) for model in listed]
