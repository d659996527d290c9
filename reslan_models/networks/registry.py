"""The one place that knows every network by name."""

import inspect
import os
from typing import Any

from torch import nn

from beamsim import BeamsimError
from beamsim.plumbing.errors import naming
from beamsim.plumbing.references import check_call, import_reference, is_reference, reference_to

from .base import DepthModel
from .dcnet import DCNet
from .nlspn import NLSPN
from .own import Network, OwnNetwork
from .packnet_san import PackNetSAN
from .parts.resnet import load_imagenet_weights
from .reslan import IMAGENET_GAIN, ResLAN, ResSAN
from .sparse import set_backend

BUILT_IN: dict[str, type[DepthModel]] = {
    "reslan": ResLAN,
    "ressan": ResSAN,
    "nlspn": NLSPN,
    "packnet-san": PackNetSAN,
    "dcnet": DCNet,
}
MODELS: dict[str, type[nn.Module]] = dict(BUILT_IN)


def list_models() -> list[str]:
    """The names that `create_model` takes.

    >>> "reslan" in reslan_models.list_models()
    True
    """
    return list(MODELS)


def register_model(name: str, network: type[nn.Module]) -> None:
    """Let `name` stand for your class in this process: in settings, and in the checkpoints that they lead to.

    >>> class Flat(torch.nn.Module):
    ...     def forward(self, image, depth):
    ...         return depth.where(depth > 0, 10.0)
    >>> reslan_models.register_model("flat", Flat)
    >>> "flat" in reslan_models.list_models()
    True
    """
    if name in BUILT_IN or not name.replace("-", "_").isidentifier():
        raise BeamsimError(f"{name!r} is built in, or is no plain name. Choose one such as my-net.")
    if not _is_network_class(network):
        raise BeamsimError(f"{network!r:.80} is no subclass of torch.nn.Module. Register the class itself.")
    MODELS[name] = network


def model_name(network: Network) -> str:
    return network if isinstance(network, str) else reference_to(network)


def create_model(
    name: Network, pretrained: bool | str | os.PathLike[str] = False, backend: str = "auto", **config: Any
) -> DepthModel:
    """Build a network; `create_model(model.name, **model.config)` builds its like again.

    Args:
        name: one of `list_models()`, or your own `nn.Module`: `package.module:Name`, the class or an object.
        pretrained: ImageNet weights for the ResNet. True takes timm's default; a string is a timm
            name such as "resnet34.a1_in1k", or a .safetensors or .pth file. PackNet-SAN has no ResNet for them.
        backend: how the sparse encoder computes, "auto", "dense" or "spconv". The weights are the same in each.
        config: `encoder` (a timm ResNet), `width` (scales decoder and depth encoder), `propagation_steps`;
            for ResLAN and ResSAN also `prefill` and `preserve_input`, which speed up short runs.
            Your own class gets them as its constructor's arguments.

    >>> model = reslan_models.create_model("reslan", encoder="resnet18", width=0.25).eval()
    >>> tuple(model(torch.rand(1, 3, 64, 96), torch.zeros(1, 1, 64, 96)).shape)
    (1, 1, 64, 96)
    """
    model = _built_in(name, config) if isinstance(name, str) and name in BUILT_IN else _own(name, config)
    if isinstance(model, OwnNetwork):
        if not isinstance(pretrained, bool):
            raise BeamsimError(
                f"Pretrained weights are for built-in models. Load them in {model.name} itself."
            )
        return model
    model.backend = backend
    set_backend(model, backend)
    if pretrained:
        load_imagenet_weights(model, pretrained)
        if isinstance(model, ResSAN):
            model.depth_encoder.amplify(IMAGENET_GAIN)
    return model


def _built_in(name: str, config: dict[str, Any]) -> DepthModel:
    defaults = {key: option.default for key, option in inspect.signature(BUILT_IN[name]).parameters.items()}
    if unknown := sorted(config.keys() - defaults.keys()):
        raise BeamsimError(f"{name} has no option {unknown[0]!r}. It takes {', '.join(defaults)}.")
    config = defaults | config
    _check_sizes(config.get("width", 1), config.get("propagation_steps", 0))
    model = BUILT_IN[name](**config)
    model.name, model.config = name, config
    return model


def _own(network: Network, config: dict[str, Any]) -> DepthModel:
    name = model_name(network)
    found: Any = network
    if isinstance(network, str):
        if network not in MODELS and not is_reference(network):
            raise BeamsimError(
                f"There is no model {name!r}. Choose from {', '.join(MODELS)}, "
                "or name your own as package.module:Name."
            )
        found = MODELS.get(network) or import_reference(network)
    if _is_network_class(found):
        with naming(name):
            check_call(found, "Its constructor gets only the options in the setting `network`.", **config)
        found = found(**config)
    elif not isinstance(found, nn.Module):
        raise BeamsimError(
            f"{name} is no torch.nn.Module. A plain function can be scored, but has no weights."
        )
    elif config:
        raise BeamsimError(f"{name} is already built, so it takes no option {min(config)!r}. Give its class.")
    if not isinstance(found, DepthModel):
        return OwnNetwork(found, name, config)
    if not hasattr(found, "name"):
        found.name, found.config = name, config
    return found


def _is_network_class(thing: object) -> bool:
    return isinstance(thing, type) and issubclass(thing, nn.Module)


def _check_sizes(width: object, steps: object) -> None:
    if not (isinstance(width, int | float) and 0 < width <= 4):
        raise BeamsimError(f"width must be above 0 and at most 4, not {width!r}. The paper's size is 1.")
    if not (isinstance(steps, int) and steps >= 0):
        raise BeamsimError(f"propagation_steps must be a whole number from 0, not {steps!r}. NLSPN uses 18.")
