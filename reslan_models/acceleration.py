"""Prepare a network for speed at one input size: channels-last weights, and CUDA graphs on a GPU."""

import gc
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any
from weakref import WeakSet

import torch
from torch import Tensor, nn
from torch.autograd.function import once_differentiable

from .networks import DepthModel, OwnNetwork
from .networks.kernel_trial import check_agreement
from .networks.parts.dispatch import is_being_recorded, is_being_traced, report_fallback

WARM_UP_CALLS = 2  # These choose cuDNN's algorithms and compile the kernels, which a recording cannot do.
# A replay launches the same kernels as a plain pass, but their atomic additions land in another order.
OUTPUT_TOLERANCE, GRADIENT_TOLERANCE = 1e-2, 1e-1


def accelerate(model: DepthModel, device: torch.device | str) -> None:
    """Move `model` to `device` and prepare it, in place, for training or prediction.

    Its results and `state_dict` keys stay the same. It may still change stage, mode, precision or input size:
    it then runs plainly until the new kind of call repeats. On a GPU this turns on `cudnn.benchmark`, for the
    whole process.

    >>> from reslan_models.acceleration import accelerate
    >>> accelerate(reslan_models.load_model("demo-run"), "cuda" if torch.cuda.is_available() else "cpu")
    """
    model.to(device)
    if isinstance(
        model, OwnNetwork
    ):  # Channels-last would break its `view`s, and a graph would freeze its `if`s.
        return
    for module in model.modules():
        if isinstance(module, nn.Conv2d | nn.ConvTranspose2d):
            module.to(memory_format=torch.channels_last)
    if not is_gpu(torch.device(device)):
        return
    torch.backends.cudnn.benchmark = True
    if model.backend != "spconv":  # Its shapes depend on the data, so it cannot be recorded.
        model.run = _GraphedRun(model)  # type: ignore[method-assign]


def is_gpu(device: torch.device) -> bool:
    return device.type == "cuda"


def forget_recordings(model: DepthModel) -> None:
    """Free the memory of an accelerated model's graphs. A stage whose graphs failed stays plain."""
    if isinstance(model.run, _GraphedRun):
        model.run.recordings.clear()
        gc.collect()


@contextmanager
def undisturbed(model: nn.Module, device: torch.device) -> Iterator[None]:
    """Afterwards, the batch-norm statistics and the random streams are as they were."""
    saved = [(buffer, buffer.clone()) for buffer in model.buffers()]
    try:
        with torch.random.fork_rng([device] if device.type == "cuda" else []):
            yield
    finally:
        for buffer, value in saved:
            buffer.data.copy_(value)  # unseen by autograd, which may hold it for an earlier pass


def _can_record(image: Tensor, depth: Tensor) -> bool:
    if not is_gpu(image.device) or image.requires_grad or depth.requires_grad:
        return False
    return not (is_being_traced() or is_being_recorded(image))


class _GraphedRun:
    """Stands in for `model.run`. A step has over a thousand small launches; a replayed graph makes them at once."""

    def __init__(self, model: DepthModel) -> None:
        self.model = model
        self.calls: Counter[Hashable] = Counter()
        self.recordings: dict[bool, tuple[Hashable, _Recording]] = {}  # one for training, one for evaluation
        self.plain_stages: set[str] = set()  # whose graphs have failed
        self.modules = list(model.modules())

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"calls": Counter(), "recordings": {}}  # A copy records its own.

    def __call__(self, image: Tensor, depth: Tensor) -> Tensor:
        model = self.model
        if model.stage in self.plain_stages or not _can_record(image, depth):
            return type(model).run(model, image, depth)
        key = self._describe(image, depth)
        recording = self._find_recording(key, image, depth)
        if recording is not None and not recording.awaiting_backward:
            return recording.replay(image, depth)
        output = type(model).run(model, image, depth)
        if output.requires_grad:  # Only a call that goes on to its backward pass has warmed everything up.
            output.register_hook(lambda gradient: self._count(key))
        else:
            self._count(key)
        return output

    def _count(self, key: Hashable) -> None:
        self.calls = Counter({key: self.calls[key] + 1})

    def _find_recording(self, key: Hashable, image: Tensor, depth: Tensor) -> "_Recording | None":
        slot = self.model.training
        if slot not in self.recordings or self.recordings[slot][0] != key:
            if self.calls[key] < WARM_UP_CALLS:
                return None
            self.recordings.pop(slot, None)
            gc.collect()  # Old graphs free their memory now; during a recording, that would be an error.
            try:
                self.recordings[slot] = key, _Recording(self.model, image, depth)
            except Exception as error:  # A fault of the network's own will come again in the plain pass.
                self.plain_stages.add(self.model.stage)
                report_fallback(f"CUDA graphs in the {self.model.stage} stage", error)
                return None
        self.calls.clear()  # Only calls in a row count, so an epoch's short last batch displaces nothing.
        return self.recordings[slot][1]

    def _describe(self, image: Tensor, depth: Tensor) -> Hashable:
        """All that a recording takes for granted, including where the weights are in memory."""
        state = [
            (tensor.data_ptr(), tensor.requires_grad)
            for module in self.modules
            for tensor in (*module._parameters.values(), *module._buffers.values())
            if tensor is not None
        ]
        modes = [module.training for module in self.modules]
        precision = torch.is_autocast_enabled(image.device.type) and torch.get_autocast_dtype(
            image.device.type
        )
        context = precision, torch.is_grad_enabled(), torch.is_inference_mode_enabled()
        return self.model.stage, image.shape, image.dtype, depth.dtype, context, *modes, *state


class _Run(nn.Module):
    """The plain `run` as a module, which `functional_call` needs."""

    def __init__(self, model: DepthModel) -> None:
        super().__init__()
        self.model = model

    def forward(self, image: Tensor, depth: Tensor) -> Tensor:
        return type(self.model).run(self.model, image, depth)


class _Recording:
    """The forward pass and, if anything trains, the backward pass, as graphs over fixed memory.

    Creating one raises unless its replay agrees with a plain pass. `torch.cuda.make_graphed_callables` would
    record too, but its warm-up moves the batch-norm statistics, and the next replay overwrites its gradients.
    """

    def __init__(self, model: DepthModel, image: Tensor, depth: Tensor) -> None:
        self.run, self.inputs = _Run(model), (image.clone(), depth.clone())
        self.forward, self.backward = torch.cuda.CUDAGraph(), torch.cuda.CUDAGraph()
        self.awaiting_backward: WeakSet[Any] = WeakSet()
        with undisturbed(model, image.device):
            expected = self._pass_plainly()
        with undisturbed(model, image.device):
            self._record(image.device)
        with undisturbed(model, image.device):
            self.forward.replay()
            if self.trained:
                self.backward.replay()
        check_agreement([self.output], expected[:1], OUTPUT_TOLERANCE)
        if self.trained:
            check_agreement([_joined(self.gradients)], expected[1:], GRADIENT_TOLERANCE)

    def replay(self, image: Tensor, depth: Tensor) -> Tensor:
        for fixed, given in zip(self.inputs, (image, depth), strict=True):
            fixed.copy_(given)
        self.forward.replay()
        return _Replayed.apply(self, *self.trained.values()) if self.trained else self.output.clone()

    def _pass_plainly(self) -> list[Tensor]:
        """The output and, in one vector, the gradients. It also finds which parameters the pass trains."""
        candidates = {
            name: p for name, p in self.run.named_parameters() if p.requires_grad and torch.is_grad_enabled()
        }
        output, aliases = self._forward_pass(candidates)
        self.d_output = output.detach().reciprocal() / output.numel() ** 0.5  # small enough for float16
        self.trained: dict[str, nn.Parameter] = {}
        if not output.requires_grad:
            return [output]
        gradients = dict(zip(candidates, self._backward_pass(output, aliases), strict=True))
        self.trained = {name: candidates[name] for name in candidates if gradients[name] is not None}
        return [output.detach(), _joined([gradients[name] for name in self.trained])]

    def _record(self, device: torch.device) -> None:
        stream = torch.cuda.Stream(device)
        # The loader's thread pins memory meanwhile, which the default mode takes for an error.
        options: dict[str, Any] = {"stream": stream, "capture_error_mode": "thread_local"}
        with torch.cuda.stream(
            stream
        ):  # A recording that fails does not return to the caller's stream itself.
            with torch.cuda.graph(self.forward, **options):
                output, aliases = self._forward_pass(self.trained)
            self.output = output.detach()
            if self.trained:
                with torch.cuda.graph(self.backward, pool=self.forward.pool(), **options):
                    self.gradients = self._backward_pass(output, aliases)

    def _forward_pass(self, parameters: dict[str, nn.Parameter]) -> tuple[Tensor, list[Tensor]]:
        # Aliases keep the pass clear of the parameters' gradient hooks, which live on another stream.
        aliases = {name: parameter.detach().requires_grad_() for name, parameter in parameters.items()}
        # Autocast's cache would freeze this step's half-precision copies of the weights into the graph.
        torch.clear_autocast_cache()
        device = self.inputs[0].device.type
        with torch.autocast(device, enabled=torch.is_autocast_enabled(device), cache_enabled=False):
            return torch.func.functional_call(self.run, aliases, self.inputs), list(aliases.values())

    def _backward_pass(self, output: Tensor, aliases: list[Tensor]) -> tuple[Tensor, ...]:
        with torch.autocast(output.device.type, enabled=False):
            return torch.autograd.grad(output, aliases, self.d_output, allow_unused=True)


def _joined(tensors: Sequence[Tensor]) -> Tensor:
    return torch.cat([tensor.flatten() for tensor in tensors])


class _Replayed(torch.autograd.Function):
    """Joins a replayed forward pass to autograd."""

    @staticmethod
    def forward(ctx: Any, recording: _Recording, *parameters: Tensor) -> Tensor:
        ctx.recording = recording
        recording.awaiting_backward.add(ctx)  # Until then, another replay would overwrite its activations.
        return recording.output.clone()

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        recording = ctx.recording
        if ctx not in recording.awaiting_backward:
            raise RuntimeError("An accelerated model allows one backward pass for each forward pass.")
        recording.awaiting_backward.remove(ctx)
        recording.d_output.copy_(gradient)
        recording.backward.replay()
        return None, *torch._foreach_mul(recording.gradients, 1.0)  # copies, in a few launches
