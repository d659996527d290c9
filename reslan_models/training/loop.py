"""The training loop: stages of epochs of steps, with a checkpoint after each epoch."""

import gc
import math
import shlex
import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from lightning.fabric import Fabric
from torch import Tensor
from torch.utils.data import DataLoader

from beamsim import BeamsimError, Selection, Shards, as_selection
from beamsim.plumbing.errors import option
from beamsim.plumbing.progress import progress_meter

from ..acceleration import accelerate
from ..checkpoint import Checkpoint, load_checkpoint, note_training, training_of
from ..data import EpochSampler
from ..networks import DepthModel, create_model
from .folder import RunFolder
from .hardware import create_fabric, create_loader
from .monitor import Monitor
from .objectives import OBJECTIVES, Objective
from .plan import Plan
from .preflight import try_fast_paths, try_own_network
from .rgb_stage import after_rgb_stage
from .settings import Settings

LOG_EVERY = 20  # steps; reading the loss waits for the GPU


def train(
    source: Selection | Shards | str | Path,
    settings: Settings | None = None,
    out: str | Path | None = None,
    *,
    resume: bool = False,
    rgb_stage: str | Path | None = None,
    report: Callable[[str], None] = print,
) -> Path:
    """Train a network and return the run's folder: `out`, or a new one under runs/.

    With `resume`, a run that `out` already holds carries on from its last finished epoch. With several
    devices, Lightning starts the calling script once for each, and every process gets the same folder back.
    `rgb_stage` is a run of this recipe's RGB stage alone, which is then taken over and not trained again.

    >>> from reslan_models.training import resolve_settings, train
    >>> settings = resolve_settings("small", variants=["sparse16"], size=(160, 192), steps=1, epochs=1)
    >>> train("demo-shards", settings, "my-run", report=lambda line: None).name
    'my-run'
    """
    if resume and out is None:
        raise BeamsimError(f"Resuming needs the run's folder. Name it with {option('out')}.")
    frames, settings = as_selection(source), settings or Settings()
    fabric = create_fabric(settings)
    is_first = fabric.node_rank == fabric.local_rank == 0  # Its global rank is unknown before the launch.
    with ExitStack() as held:
        # The first process claims the folder before it launches the others, which only read.
        folder = None
        if out is not None:
            path = Path(out).expanduser()
            folder = RunFolder.claim(path, held) if is_first else RunFolder(path)
        start = folder.last_checkpoint(settings, resume) if folder else None
        shared = load_checkpoint(rgb_stage) if rgb_stage and not start else None
        earlier = start or shared
        plan = Plan.create(frames, settings, earlier.provenance.known_drives if earlier else None)
        settings, action = plan.settings, f"Training {settings.model_name}"
        if folder and start:
            plan.check_continues(start.provenance, folder.path)
            if start.provenance.epoch == plan.epochs:
                if is_first:
                    report(f"{folder.path} has already finished.")
                return folder.path
            action = f"Resuming after epoch {start.provenance.epoch}"
        model = start.model if start else _create_network(settings)
        if not isinstance(settings.model, str | type) and (trained := training_of(model)):
            plan = replace(plan, earlier_drives=trained.known_drives)
        if rgb_stage and shared:
            start = after_rgb_stage(rgb_stage, shared, plan, model)
            action += f" from the RGB stage of {rgb_stage},"
        objective = OBJECTIVES[settings.objective](model, settings)
        if start:
            objective.helpers.load_state_dict(start.helpers)
        stages = settings.stage_epochs(objective.stages)

        fabric.launch()
        if not start:
            try_own_network(objective, fabric.device)
        fabric.barrier()  # Every process has looked at the folder before the first writes to it.
        if is_first:
            folder = folder or RunFolder.claim_unused(settings.model_name, held)
        run = RunFolder(Path(fabric.broadcast(str(folder and folder.path))))
        monitor = None
        if is_first:
            held.enter_context(run.started(settings))
            processes = f"{fabric.world_size} x " if fabric.world_size > 1 else ""
            report(f"{action} on {processes}{fabric.device.type}, in {run.path}")
            report("\n".join(plan.describe(stages, fabric.device.type == "cuda")))
            done = start.provenance.epoch if start else 0
            monitor = Monitor(plan, model.to(fabric.device), run.path, done, report)
            held.enter_context(monitor.writer)
        try:
            _Trainer(fabric, plan, objective, run, monitor).fit(stages, start)
        except KeyboardInterrupt:
            if is_first:
                report(f"Stopped. To carry on, {_how_to_resume(run.path, resume)}")
            raise
        except torch.OutOfMemoryError as error:
            raise BeamsimError(
                f"The GPU ran out of memory at batch {settings.batch_size}. "
                f"Lower {option('batch_size')}, or use a {option('crop')}."
            ) from error
    fabric.barrier()
    return run.path


def _how_to_resume(run: Path, was_resuming: bool) -> str:
    if was_resuming:
        return "run the same command again"
    return f"add {option('out', shlex.quote(str(run)))} {option('resume', True)}"


def _create_network(settings: Settings) -> DepthModel:
    torch.manual_seed(settings.seed)
    if reserved := settings.network.keys() & {"name", "pretrained", "backend"}:
        raise BeamsimError(f"{min(reserved)!r} is not an option of the network. Remove it from `network`.")
    return create_model(settings.model, settings.pretrained, settings.backend, **settings.network)


@dataclass
class _Trainer:
    fabric: Fabric
    plan: Plan
    objective: Objective
    folder: RunFolder
    monitor: Monitor | None  # in the first process only

    def fit(self, stages: dict[str, int], start: Checkpoint | None) -> None:
        plan, fabric, dataset = self.plan, self.fabric, self.plan.dataset
        self.sampler = EpochSampler(
            frames=len(dataset.frames),
            variants=len(dataset.variants),
            samples=plan.steps * plan.settings.batch_size,
            seed=plan.settings.seed,
            rank=fabric.global_rank,
            processes=fabric.world_size,
        )
        self.loader: DataLoader = create_loader(fabric, dataset, self.sampler, plan.settings)
        accelerate(self.objective.to(fabric.device).model, fabric.device)
        try_fast_paths(self.objective, stages, fabric.device, fabric.autocast)
        if start and (scaler := start.provenance.resume.get("precision")):
            fabric.strategy.precision.load_state_dict(scaler)
        first = 0
        for stage, count in stages.items():
            if start is None or start.provenance.epoch < first + count:
                self._fit_stage(stage, range(first, first + count), start)
                gc.collect()  # This stage's DDP wrapper must drop its gradient hooks before the next adds some.
            first += count

    def _fit_stage(self, stage: str, epochs: range, start: Checkpoint | None) -> None:
        """Each stage has a new optimiser, over the parameters that it trains."""
        settings, fabric, objective = self.plan.settings, self.fabric, self.objective
        objective.train().set_stage(stage)
        adam = torch.optim.AdamW(
            [parameter for parameter in objective.parameters() if parameter.requires_grad],
            settings.learning_rate,
            weight_decay=settings.weight_decay,
            fused=True,
        )
        done = max(epochs.start, start.provenance.epoch if start else 0)
        if start and done > epochs.start:
            _restore(adam, start.optimizer)
        network, optimizer = fabric.setup(objective, adam)

        for epoch in range(done, epochs.stop):
            started = time.perf_counter()
            figures = self._fit_epoch(network, optimizer, epoch, epochs)
            seconds = time.perf_counter() - started
            if not math.isfinite(loss := figures["loss"]):
                raise BeamsimError(
                    f"The loss became {loss} in epoch {epoch + 1}. "
                    f"Start again with a lower {option('learning_rate')}."
                )
            scaler = fabric.strategy.precision.state_dict()
            provenance = self.plan.provenance(stage, epoch + 1, precision=scaler)
            note_training(objective.model, provenance)
            if self.monitor:
                moments, helpers = adam.state_dict()["state"], objective.helpers.state_dict()
                self.folder.save(Checkpoint(objective.model, provenance, moments, helpers))
                self.monitor.log_epoch(objective, epoch + 1, figures, seconds)

    def _fit_epoch(self, network: Any, optimizer: Any, epoch: int, stage_epochs: range) -> dict[str, float]:
        """The means of the objective's figures. All its randomness follows from the seed and the epoch's number."""
        plan, settings, fabric = self.plan, self.plan.settings, self.fabric
        self.sampler.epoch = epoch
        torch.manual_seed(
            int(np.random.default_rng([settings.seed, epoch, fabric.global_rank]).integers(2**62))
        )
        steps = []
        label = f"epoch {epoch + 1}/{plan.epochs} {self.objective.stage}"
        with progress_meter(label, "steps", shown=bool(self.monitor)) as meter:
            for step, batch in enumerate(meter.counting(self.loader, plan.steps)):
                if isinstance(batch, BeamsimError):
                    raise batch
                step_in_stage = (epoch - stage_epochs.start) * plan.steps + step
                rate = plan.learning_rate(step_in_stage, len(stage_epochs) * plan.steps)
                rate *= self.objective.rate_share
                steps.append(self._step(network, optimizer, batch, rate))
                if self.monitor and ((step + 1) % LOG_EVERY == 0 or step + 1 == plan.steps):
                    recent = {name: mean.item() for name, mean in _means(steps[-LOG_EVERY:]).items()}
                    meter.note = f"loss {recent['loss']:.3f}"
                    self.monitor.log_step(epoch * plan.steps + step + 1, recent, rate)
        return {name: float(fabric.strategy.all_reduce(mean)) for name, mean in _means(steps).items()}

    def _step(self, network: Any, optimizer: Any, batch: dict[str, Any], rate: float) -> dict[str, Tensor]:
        settings, fabric = self.plan.settings, self.fabric
        tensors = {name: value for name, value in batch.items() if isinstance(value, Tensor)}
        figures = network(
            {name: value.to(fabric.device, non_blocking=True) for name, value in tensors.items()}
        )
        optimizer.zero_grad()
        fabric.backward(figures["loss"])
        if settings.clip_norm:
            if scaler := getattr(fabric.strategy.precision, "scaler", None):
                scaler.unscale_(optimizer.optimizer)
            torch.nn.utils.clip_grad_norm_(optimizer.param_groups[0]["params"], settings.clip_norm)
        optimizer.param_groups[0]["lr"] = rate
        optimizer.step()
        return {name: value.detach() for name, value in figures.items()}


def _means(steps: list[dict[str, Tensor]]) -> dict[str, Tensor]:
    return {name: torch.stack([figures[name] for figures in steps]).mean() for name in steps[0]}


def _restore(optimizer: torch.optim.Optimizer, state: dict[int, dict[str, torch.Tensor]]) -> None:
    """Load Adam's moments, each laid out in memory like its parameter, as the fused kernels assume."""
    parameters = optimizer.param_groups[0]["params"]
    laid_out = {
        index: {
            name: torch.empty_like(parameters[index]).copy_(value) if name != "step" else value
            for name, value in moments.items()
        }
        for index, moments in state.items()
    }
    optimizer.load_state_dict(optimizer.state_dict() | {"state": laid_out})
