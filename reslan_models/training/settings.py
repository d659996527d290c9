"""Everything that decides a run. The defaults are the paper's recipe (section IV)."""

import json
import os
from dataclasses import field, fields
from difflib import get_close_matches
from typing import Annotated, Any, Literal, get_args, get_origin

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, StrictBool, ValidationError
from pydantic.dataclasses import dataclass
from torch import nn

from beamsim import HIDDEN_SHARE, BeamsimError

from ..data import Augmentation
from ..devices import Device
from ..networks.registry import model_name

# These say where a run happens, so they may change when it resumes.
MACHINE_SETTINGS = ("device", "devices", "nodes", "workers", "precision", "backend")
# So may the paths of the lists; the frames that they choose are checked instead.
MAY_CHANGE = (*MACHINE_SETTINGS, "split", "val_split")
# The objective of each model that is not supervised by default.
OWN_OBJECTIVES = {"dcnet": "self-supervised"}


def _path_as_text(value: Any) -> Any:
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def _a_network(model: Any) -> Any:
    if not isinstance(model, str | nn.Module | type):
        raise ValueError("no network")
    return model


def _some_epochs(epochs: dict[str, int]) -> dict[str, int]:
    if not any(epochs.values()):
        raise ValueError("no epochs")
    return epochs


# Each ends with what it takes, in the words of the error message. Strict, so that true or "8" is no number.
Name = Annotated[str, "a name"]
Model = Annotated[Any, AfterValidator(_a_network), "a name, or a PyTorch module or its class"]
Names = Annotated[tuple[str, ...] | None, Field(min_length=1), "a list of names"]
Switch = Annotated[StrictBool, "true or false"]
Count = Annotated[int, Field(strict=True, ge=0), "a whole number from 0"]
PositiveCount = Annotated[int, Field(strict=True, ge=1), "a whole number from 1"]
Weight = Annotated[float, Field(strict=True, ge=0), "0 or more"]
Side = Annotated[int, Field(strict=True, ge=32)]
ListFile = Annotated[str | None, Field(min_length=1), BeforeValidator(_path_as_text), "a path"]
Pretrained = Annotated[StrictBool | str, BeforeValidator(_path_as_text), "true, false, a timm name or a path"]
Epochs = Annotated[
    dict[str, Count], AfterValidator(_some_epochs), "a count for each stage, at least one above 0"
]


@dataclass(frozen=True, config=ConfigDict(extra="forbid", allow_inf_nan=False))
class Settings:
    """Everything that decides a training run, as `resolve_settings` gives it. docs/training.md describes each field."""

    model: Model = "reslan"
    network: Annotated[dict[str, Any], "a table of the network's options"] = field(default_factory=dict)
    pretrained: Pretrained = True
    objective: Literal["auto", "supervised", "self-supervised"] = "auto"  # which becomes the model's own
    flow: Literal["flownet", "dis"] = "flownet"  # This and the next are for self-supervision.
    loss_weights: Annotated[dict[str, Weight], "a table of weights, each 0 or more"] = field(
        default_factory=dict
    )

    variants: Names = None  # None: those of the shards
    method: Literal["laser", "paper", None] = None  # likewise
    split: ListFile = None  # of the frames to train on
    val_split: ListFile = None
    targets: Literal["auto", "annotated", "fused", "sparse"] = "auto"
    hold_out: Switch = True
    hidden_share: Annotated[float, Field(strict=True, gt=0, lt=1), "above 0 and below 1"] = HIDDEN_SHARE
    size: Annotated[tuple[Side, Side], "a width and a height of 32 or more"] = (640, 192)
    crop: Annotated[tuple[Side, Side] | None, "a width and a height of 32 or more"] = None
    zoom: Annotated[float, Field(strict=True, ge=1), "1 or more"] = Augmentation.zoom
    jitter: Annotated[Weight, Field(lt=1), "at least 0 and below 1"] = Augmentation.jitter
    flip: Switch = True

    epochs: Epochs = field(default_factory=lambda: {"rgb": 10, "depth": 10})  # by stage, in order
    steps: Count = 0  # in an epoch; 0 is one pass over the frames
    batch_size: PositiveCount = 8  # for each process
    loss: Literal["scale-invariant", "metric"] = "scale-invariant"
    learning_rate: Annotated[float, Field(strict=True, gt=0), "above 0"] = 1e-4
    schedule: Literal["constant", "cosine"] = "constant"
    weight_decay: Weight = 1e-2
    clip_norm: Weight = 0.0
    seed: Count = 0
    validation_frames: Count = 100

    device: Device = "auto"
    devices: PositiveCount = 1
    nodes: PositiveCount = 1
    workers: Annotated[Count | None, "a whole number from 0"] = None  # None: by the cores and the device
    precision: Literal["auto", "32", "bf16-mixed", "16-mixed"] = "auto"
    backend: Name = "auto"

    def __post_init__(self) -> None:
        if self.objective == "auto":
            object.__setattr__(self, "objective", OWN_OBJECTIVES.get(self.model_name, "supervised"))

    @classmethod
    def parse(cls, values: dict[str, Any]) -> "Settings":
        """From a user's values. The first bad one is named, with what it takes."""
        try:
            return cls(**values)
        except ValidationError as error:
            name = str(error.errors()[0]["loc"][0])
        kinds = {each.name: each.type for each in fields(cls)}
        if name not in kinds:
            similar = get_close_matches(name, kinds, n=1)
            hint = f"Did you mean {similar[0]}?" if similar else "docs/training.md lists them."
            raise BeamsimError(f"There is no setting {name!r}. {hint}")
        parts = get_args(kinds[name])
        takes = (
            f"one of {', '.join(filter(None, parts))}" if get_origin(kinds[name]) is Literal else parts[-1]
        )
        raise BeamsimError(f"The setting {name} must be {takes}, not {values[name]!r}.")

    @property
    def model_name(self) -> str:
        return model_name(self.model)

    @property
    def augmentation(self) -> Augmentation:
        return Augmentation(self.crop, self.zoom, self.jitter, self.flip)

    def as_json(self) -> dict[str, Any]:
        return json.loads(json.dumps(vars(self) | {"model": self.model_name}))

    def first_change(self, saved: dict[str, Any], besides: tuple[str, ...] = ()) -> str | None:
        """How the recipe of `saved`, an earlier `as_json`, differs from this one: "seed = 0, not 1"."""
        before = Settings().as_json() | saved  # A setting that it lacks is newer, and so was at its default.
        for name, value in self.as_json().items():
            reordered = name == "epochs" and list(value) != list(before[name])
            if name not in (*MAY_CHANGE, *besides) and (value != before[name] or reordered):
                return f"{name} = {before[name]!r}, not {value!r}"
        return None

    def stage_epochs(self, stages: tuple[str, ...]) -> dict[str, int]:
        """The schedule for a network with these `stages`. One with a single stage spends every epoch in it."""
        if len(stages) == 1:
            return {stages[0]: sum(self.epochs.values())}
        if unknown := self.epochs.keys() - {*stages, "joint"}:
            raise BeamsimError(
                f"{self.model_name} has no stage {min(unknown)!r}. "
                f"Give epochs for {', '.join(name for name in stages if name != 'joint')} or joint."
            )
        return {stage: count for stage, count in self.epochs.items() if count}
