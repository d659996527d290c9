"""The checkpoint format: one safetensors file, so that opening it runs no code.

Tensors are named `model.<key>`, `helpers.<key>` for networks that only training needs, and
`optimizer.<parameter>.<key>` in a file to resume from. From format 2, `drive_marks` holds the bits of
the training drives' marks as int64. The metadata entry `beamsim` is JSON: `format`, `model`, `config`,
and the other fields of `Provenance`. `model` is only ever looked up among the registered names.
"""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import nn

from beamsim import BeamsimError, KnownDrives
from beamsim.plumbing.errors import option
from beamsim.plumbing.files import write_file
from beamsim.plumbing.references import is_reference

from .networks import DepthModel, Network, create_model, list_models
from .networks.own import unwrapped
from .networks.registry import BUILT_IN, model_name

FORMAT = 2
MODEL_FILE = "model.safetensors"

Networks = Network | Sequence[Network] | None


@dataclass(frozen=True)
class Provenance:
    """How a model was trained: all that running it, judging it and resuming it need to know."""

    size: tuple[int, int]  # (width, height) that frames were resized to
    method: str
    variants: list[str]
    drives: list[str]  # trained on, by the ids that they then had
    synthetic: bool  # whether any training frame was
    stage: str
    epoch: int  # finished epochs, over all stages
    epochs: int
    settings: dict[str, Any] = field(default_factory=dict)
    resume: dict[str, Any] = field(default_factory=dict)
    split: str | None = None  # the list that chose the frames, with its counts
    drive_marks: frozenset[int] | None = field(default=None, repr=False)  # None in format 1

    @property
    def known_drives(self) -> KnownDrives:
        """The drives that it was trained on, under whatever name, which evaluation leaves out."""
        return KnownDrives(frozenset(self.drives), self.drive_marks)


@dataclass(frozen=True)
class Checkpoint:
    """What `load_checkpoint` gives: the `model`, and its `provenance`, which says how it was trained."""

    model: DepthModel
    provenance: Provenance
    optimizer: dict[int, dict[str, torch.Tensor]]  # empty unless the file is one to resume from
    helpers: dict[str, torch.Tensor] = field(default_factory=dict)  # such as FlowNet's weights


def save_checkpoint(path: Path, checkpoint: Checkpoint) -> None:
    """Write atomically: a crash leaves the previous file whole."""
    model = checkpoint.model
    tensors = {f"model.{key}": tensor for key, tensor in model.state_dict().items()}
    tensors |= {f"helpers.{key}": tensor for key, tensor in checkpoint.helpers.items()}
    for parameter, state in checkpoint.optimizer.items():
        tensors |= {f"optimizer.{parameter}.{key}": tensor for key, tensor in state.items()}
    header = {"format": FORMAT, "model": model.name, "config": model.config, **vars(checkpoint.provenance)}
    if (marks := header.pop("drive_marks")) is not None:
        tensors["drive_marks"] = torch.from_numpy(np.sort(np.fromiter(marks, np.uint64)).view(np.int64))
    content = save(
        # Copies, since safetensors refuses weights that are tied to one another.
        {name: tensor.detach().to("cpu", copy=True).contiguous() for name, tensor in tensors.items()},
        metadata={"beamsim": json.dumps(header)},
    )
    write_file(path, content)


def load_checkpoint(path: str | Path, backend: str = "auto", *, network: Networks = None) -> Checkpoint:
    """Open a checkpoint file, or a run's folder. The model is on the CPU, in evaluation mode.

    A run of your own class needs it as `network`: `package.module:Name`, the class, or an object to fill.
    Of several, the one with the run's name is taken.

    >>> reslan_models.load_checkpoint("demo-run").provenance.variants
    ['sparse16']
    """
    path = _file(path)
    header, tensors = _read(path)
    weights: dict[str, dict[str, torch.Tensor]] = {"model": {}, "helpers": {}}
    optimizer: dict[int, dict[str, torch.Tensor]] = {}
    try:
        if (marks := tensors.pop("drive_marks", None)) is not None:
            header["drive_marks"] = frozenset(marks.numpy().view(np.uint64).tolist())
        for name, tensor in tensors.items():
            owner, key = name.split(".", 1)
            if owner in weights:
                weights[owner][key] = tensor
            else:
                parameter, key = key.split(".", 1)
                optimizer.setdefault(int(parameter), {})[key] = tensor
        architecture, config = _architecture(path, str(header.pop("model")), network), header.pop("config")
        if isinstance(architecture, nn.Module):
            config = {}
        model = create_model(architecture, pretrained=False, backend=backend, **config)
        model.load_state_dict(weights["model"])
        provenance = Provenance(size=tuple(header.pop("size")), **header)
        # A run stopped after the RGB stage has parts that were never trained; they stay off.
        if provenance.stage == "rgb":
            model.set_stage("rgb")
    except _NeedsNetworkError:
        raise
    except (KeyError, TypeError, ValueError, RuntimeError) as error:
        cause = "does not hold the model that it describes"
        if network:
            cause += f", or the {option('network')} given is another"
        raise BeamsimError(f"{path} {cause}: {' '.join(str(error).split()):.300}") from error
    note_training(model, provenance)
    return Checkpoint(model.eval(), provenance, optimizer, weights["helpers"])


def load_model(path: str | Path, backend: str = "auto", *, network: Networks = None) -> Any:
    """`load_checkpoint`'s network alone: a `DepthModel`, or an object of your own class.

    >>> reslan_models.load_model("demo-run").name
    'reslan'
    """
    return unwrapped(load_checkpoint(path, backend, network=network).model)


def note_training(model: DepthModel, provenance: Provenance) -> None:
    """So that the object itself is later run at its own size, and not scored on its training drives."""
    vars(unwrapped(model))["_beamsim_provenance"] = provenance


def training_of(model: nn.Module) -> Provenance | None:
    return vars(unwrapped(model)).get("_beamsim_provenance")


class _NeedsNetworkError(BeamsimError):
    pass


def _architecture(path: Path, saved: str, network: Networks) -> Network:
    """What to build: a registered name, or what the caller gave. Never a reference that the file holds."""
    given = list(network) if isinstance(network, list | tuple) else [network]
    offered: list[Any] = [each for each in given if each is not None]
    if saved in BUILT_IN or (saved in list_models() and not offered):
        return saved
    same_name = [each for each in offered if model_name(each) == saved]
    if same_name or len(offered) == 1:  # Its file may have been renamed since.
        return (same_name or offered)[0]
    shown = saved if is_reference(saved) else "package.module:Name"
    raise _NeedsNetworkError(
        f"{path} holds the weights of {saved!r:.100}, and a checkpoint never makes beamsim import code. "
        f"If that class is yours, add {option('network', shown)}."
    )


def checkpoint_digest(path: str | Path) -> str:
    """The SHA-256 of a checkpoint file, or of a run's. Its path alone would outlive the weights."""
    with _file(path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _file(path: str | Path) -> Path:
    return Path(path) / MODEL_FILE if Path(path).is_dir() else Path(path)


def _read(path: Path) -> tuple[dict[str, Any], dict[str, torch.Tensor]]:
    if not path.is_file():
        raise BeamsimError(f"{path} does not exist. Name a folder or file that `beamsim train` wrote.")
    try:
        with safe_open(path, framework="pt") as file:
            header = json.loads((file.metadata() or {})["beamsim"])
            version = int(header.pop("format"))
            # Cloned, so that no tensor keeps the file mapped while training replaces it.
            tensors = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118
    except (SafetensorError, KeyError, TypeError, ValueError, AttributeError) as error:
        raise BeamsimError(
            f"{path} is damaged or is not a beamsim checkpoint. Name a file that `beamsim train` wrote."
        ) from error
    if version > FORMAT:
        raise BeamsimError(
            f"{path} has checkpoint format {version}, and this release reads up to {FORMAT}. Upgrade beamsim."
        )
    return header, tensors
