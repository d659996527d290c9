"""Settings in layers: a preset, then a config file, then flags."""

import json
import tomllib
from pathlib import Path
from typing import Any

from beamsim import BeamsimError
from beamsim.plumbing.errors import option
from beamsim.plumbing.files import read_bytes
from beamsim.plumbing.references import is_reference

from ..networks.registry import BUILT_IN
from .settings import Settings

CONFIG_LIMIT = 1 << 20  # bytes

PRESETS: dict[str, dict[str, Any]] = {
    "full": {},
    "narrow": {
        "network": {"encoder": "resnet18", "width": 0.25},
        "crop": (128, 192),
        "zoom": 1.0,
        "epochs": {"rgb": 2, "depth": 5},
        "steps": 200,
        "batch_size": 2,
        "loss": "metric",
        "learning_rate": 2e-3,
        "schedule": "cosine",
        "clip_norm": 1.0,
        "validation_frames": 2,
    },
    "small": {
        "network": {"encoder": "resnet18", "width": 0.25, "propagation_steps": 6},
        "pretrained": False,
        "crop": (160, 192),
        "zoom": 1.0,
        "epochs": {"joint": 5},
        "steps": 100,
        "batch_size": 4,
        "loss": "metric",
        "learning_rate": 2e-3,
        "schedule": "cosine",
        "clip_norm": 1.0,
        "validation_frames": 2,
    },
}
# What takes their place in self-supervised training. Pose needs whole frames, so there is no crop.
SELF_SUPERVISED_PRESETS: dict[str, dict[str, Any]] = {
    "full": {"flow": "dis", "epochs": {"flow": 20, "depth": 20, "joint": 10}, "clip_norm": 1.0},
    "small": {
        "network": {"encoder": "resnet18", "width": 0.25},
        "flow": "dis",
        "size": (320, 96),
        "epochs": {"flow": 8, "depth": 8, "joint": 1},
        "steps": 150,
        "batch_size": 2,
        "learning_rate": 1e-3,
        "schedule": "cosine",
        "clip_norm": 1.0,
        "validation_frames": 8,
    },
}
# What a preset adds for the networks that have the option.
NETWORK_OPTIONS: dict[tuple[str, str], dict[str, Any]] = {
    ("narrow", "reslan"): {"preserve_input": True},
    ("narrow", "ressan"): {"preserve_input": True},
    ("small", "reslan"): {"prefill": True},
    ("small", "ressan"): {"prefill": True},
}


def resolve_settings(preset: str | None = None, config: str | Path | None = None, **flags: Any) -> Settings:
    """Settings from a preset, overridden by a TOML or JSON file, overridden by the `flags` that aren't None.

    `network` is merged option by option. A single number for `epochs` applies to each of the preset's stages.

    >>> from reslan_models.training import resolve_settings
    >>> resolve_settings("small", batch_size=2).batch_size
    2
    """
    from_file = _read_config(Path(config).expanduser()) if config is not None else {}
    named_in_file = from_file.pop("preset", "full")
    preset = preset or named_in_file
    if preset not in list(PRESETS):
        raise BeamsimError(f"There is no preset {preset!r}. Choose from {', '.join(PRESETS)}.")
    flags = {name: value for name, value in flags.items() if value is not None}
    if "model" not in flags and is_reference(from_file.get("model")):
        raise BeamsimError(
            f"{config} names {from_file['model']}, and a file never makes beamsim import code. "
            f"If that class is yours, add {option('model', from_file['model'])}."
        )
    _check_objective(config, from_file, flags)
    given = from_file | flags
    chosen = Settings.parse({name: given[name] for name in ("model", "objective") if name in given})
    recipe = PRESETS[preset]
    if chosen.objective == "self-supervised":
        if preset not in SELF_SUPERVISED_PRESETS:
            raise BeamsimError(
                f"The preset {preset} is for training with targets. "
                f"For self-supervised training, choose {' or '.join(SELF_SUPERVISED_PRESETS)}."
            )
        recipe = SELF_SUPERVISED_PRESETS[preset]
        if (recipe | given).get("flow") == "dis":  # which leaves only the depth to train
            recipe = recipe | {"epochs": {"depth": recipe["epochs"]["depth"]}}
    if chosen.model_name not in BUILT_IN:  # The options of our networks mean nothing to another.
        recipe = recipe | {"network": {}, "pretrained": False}

    values = _override(
        vars(Settings(**recipe)) | {"objective": "auto"},
        {"network": NETWORK_OPTIONS.get((preset, chosen.model_name), {})},
    )
    return Settings.parse(_override(_override(values, from_file), flags))


def _check_objective(config: str | Path | None, from_file: dict[str, Any], flags: dict[str, Any]) -> None:
    """A run's settings hold its model's objective and a recipe for it. Another model must not inherit them unasked."""
    if "objective" in flags or "model" not in flags or not {"model", "objective"} <= from_file.keys():
        return
    before, now = (Settings.parse({"model": layer["model"]}).objective for layer in (from_file, flags))
    if from_file["objective"] == before != now:
        raise BeamsimError(
            f"{config} is a {before} recipe for {from_file['model']}, and {flags['model']} is {now} by "
            f"default. Leave out {option('config')}, or add {option('objective', before)}."
        )


def _override(values: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    merged = values | changes
    if isinstance(merged["network"], dict) and isinstance(values["network"], dict):
        merged["network"] = values["network"] | merged["network"]
    if isinstance(merged["epochs"], int) and isinstance(values["epochs"], dict):
        merged["epochs"] = dict.fromkeys(values["epochs"], merged["epochs"])
    if type(merged["precision"]) is int:
        merged["precision"] = str(merged["precision"])
    return merged


def _read_config(path: Path) -> dict[str, Any]:
    content = read_bytes(path, CONFIG_LIMIT)
    try:
        text = content.decode("utf-8-sig")
        values = json.loads(text) if path.suffix.lower() == ".json" else tomllib.loads(text)
        return {**values}
    except (ValueError, TypeError) as error:
        raise BeamsimError(
            f"{path}: cannot be read as settings ({error}). Give a TOML file, or a run's settings.json."
        ) from error
