"""One interface to whatever completes depth: a picture and sparse depth in, dense depth out."""

import sys
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple, Protocol, cast

import numpy as np

from ..frames.selection import Selection, require_images
from ..plumbing.errors import BeamsimError, naming, option
from ..plumbing.references import check_call, import_reference, is_reference, takes_intrinsics
from ..plumbing.tensors import untensored
from .interpolation import INTERPOLATIONS
from .saved import SavedPredictions

Method = Callable[..., Any]  # of (image, depth), and of `intrinsics` if it names them
CompleterLike = (
    str | Path | Method
)  # A baseline's name, a checkpoint's path, `package.module:Name` or the object.
NetworkLoader = Callable[[Any, str], "Completer"]  # Gets a checkpoint's path or a torch module, and its name.

BUNDLED = "bundled"  # The network that comes with reslan_models.
_GUESSED_SHARE = 0.1  # Of the depth.


class Completion(NamedTuple):
    """Dense `depth`, and its `uncertainty`: the absolute error to expect at each pixel. Both are (H, W) metres."""

    depth: np.ndarray
    uncertainty: np.ndarray

    @property
    def guessed(self) -> np.ndarray:
        """(H, W) whether the uncertainty is over a tenth of the depth."""
        return self.uncertainty > _GUESSED_SHARE * self.depth


class Completer(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def provenance(self) -> Any:
        """How a network was trained, as `reslan_models.checkpoint.Provenance` tells it. None for the others."""

    def __call__(self, image: np.ndarray | None, depth: np.ndarray) -> np.ndarray:
        """uint8 RGB (H, W, 3), if the frame has one, and sparse (H, W) metres to dense (H, W) metres."""


@dataclass(frozen=True)
class Interpolator:
    """A baseline. It needs no image, and has no answer to an empty depth map."""

    name: str
    provenance: None = None

    needs_returns = True

    def __call__(
        self, image: np.ndarray | None, depth: np.ndarray, wanted: np.ndarray | None = None
    ) -> np.ndarray:
        return INTERPOLATIONS[self.name](depth, wanted)


@dataclass(frozen=True)
class OwnMethod:
    name: str
    method: Method
    takes_intrinsics: bool
    provenance: None = None

    def __call__(self, image: np.ndarray | None, depth: np.ndarray, **intrinsics: np.ndarray) -> np.ndarray:
        # Copies, since one that fills its input in place would change what the next model is given.
        output = self.method(None if image is None else image.copy(), depth.copy(), **intrinsics)
        if output is None or isinstance(output, dict | tuple):
            raise BeamsimError(f"It returned {type(output).__name__}. Return one (H, W) array of metres.")
        metres = np.asarray(untensored(output), np.float32)
        return metres.squeeze() if metres.ndim > 2 else metres


Scored = Completer | SavedPredictions


def complete(
    completer: Any, image: np.ndarray | None, depth: np.ndarray, intrinsics: np.ndarray | None
) -> np.ndarray:
    """Run a completer, with the (3, 3) intrinsics if it takes them."""
    if not getattr(completer, "takes_intrinsics", False):
        return completer(image, depth)
    if intrinsics is None:
        raise BeamsimError(f"{completer.name} takes intrinsics. Give them with {option('intrinsics')}.")
    return completer(image, depth, intrinsics=intrinsics.copy())


def can_complete(completer: object, depth: np.ndarray) -> bool:
    """Some have no answer to a depth map without a return."""
    return not getattr(completer, "needs_returns", False) or bool(depth.any())


def as_completer(model: CompleterLike, load_network: NetworkLoader | None = None) -> Completer:
    """`nearest`, `linear`, a function or an object to call, or what `load_network` makes of a path or a module."""
    if isinstance(model, str) and is_reference(model) and not Path(model).exists():
        return _from_object(import_reference(model), model, load_network)
    if callable(model):
        name = getattr(model, "name", getattr(model, "__name__", type(model).__name__))
        return _from_object(model, str(name), load_network)
    if not isinstance(model, str | Path):
        raise BeamsimError(f"{model!r:.80} is no model. Give a name, a path or a function of (image, depth).")
    if model in INTERPOLATIONS:
        return Interpolator(str(model))
    if model != BUNDLED and not Path(model).exists():
        raise BeamsimError(
            f"{model} does not exist. Name a folder or file that `beamsim train` wrote, your own "
            f"package.module:Name, {BUNDLED}, or a baseline: {', '.join(INTERPOLATIONS)}."
        )
    if load_network is None:
        raise BeamsimError(f"{model} needs PyTorch. Pass reslan_models.load_completer({str(model)!r}).")
    return load_network(model, str(model))


def _from_object(model: Any, name: str, load_network: NetworkLoader | None) -> Completer:
    torch = sys.modules.get("torch")  # Whoever has a module has imported it.
    if torch and issubclass(model if isinstance(model, type) else type(model), torch.nn.Module):
        if load_network is None:
            raise BeamsimError(f"{name} is a PyTorch network. Pass reslan_models.load_completer(network).")
        return load_network(model, name)
    if isinstance(model, Interpolator | OwnMethod) or _is_network(model):
        return cast(Completer, model)
    with naming(name):
        if isinstance(model, type):
            check_call(model, "Give its constructor defaults.")
            model = model()
        if not callable(model):
            raise BeamsimError(
                "it cannot be called. Name a torch.nn.Module, or a function of (image, depth)."
            )
        return OwnMethod(name, model, takes_intrinsics(model))


def _is_network(completer: object) -> bool:
    return bool(getattr(completer, "provenance", None) or getattr(completer, "needs_image", False))


def as_completers(models: Iterable[CompleterLike] | CompleterLike) -> list[Completer]:
    if isinstance(models, str | Path) or callable(models):
        models = [models]
    completers: list[Completer] = []
    for place, completer in enumerate(map(as_completer, models), 1):
        # Two lambdas, or two networks of one class, have one name, and a score is looked up by it.
        if completer.name in [each.name for each in completers]:
            completer = replace(cast(Any, completer), name=f"{completer.name} {place}")
        completers.append(completer)
    return completers


def model_notes(completer: Scored, method: str | None = None) -> list[str]:
    """What to know of a model before trusting its output. `method` is that of the input's channels."""
    if (trained := completer.provenance) is None:
        if _is_network(completer):
            return [f"{completer.name} has the weights that it came with, so trained drives are not left out"]
        return []
    notes = {
        "was trained on synthetic frames": trained.synthetic,
        f"was trained on the list {trained.split}": trained.split,
        f"was trained with {trained.method} channels": method not in (None, trained.method),
        f"is unfinished: epoch {trained.epoch} of {trained.epochs}": trained.epoch < trained.epochs,
        "has had only its RGB stage, so it ignores the depth": trained.stage == "rgb",
    }
    return [f"{completer.name} {note}" for note, applies in notes.items() if applies]


def usable_frames(frames: Selection, completers: Sequence[Scored]) -> Selection:
    needs_images = any(getattr(each, "needs_image", _is_network(each)) for each in completers)
    return require_images(frames) if needs_images else frames


def resolve_method(frames: Selection, completers: Sequence[Scored], method: str | None) -> str:
    """The channel method asked for, else the one that the models were trained or run with, else the shards'."""
    trained = set()
    for completer in completers:
        if isinstance(completer, SavedPredictions):
            trained |= completer.methods
        elif completer.provenance:
            trained.add(completer.provenance.method)
    if method is None and len(trained) > 1:
        raise BeamsimError(
            f"The models were trained with different channel methods. Choose one with {option('method')}."
        )
    return method or next(iter(trained), frames.shards.method)
