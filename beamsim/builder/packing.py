"""A recording's frame as the table row and the arrays that a shard stores."""

from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..frames.record import FrameRecord
from ..geometry.camera import LIDAR_AT_CAMERA, Matrix
from ..geometry.pixels import depth_from_pixels, resize_depth
from ..images.codecs import decode_depth, decode_image, encode_depth, resize_image
from ..plumbing.errors import BeamsimError, naming
from ..recordings.loading import LoadedFrame, load_frame
from ..recordings.recording import Recording
from ..scenes.gathering import Scenes
from ..scenes.scene import Scene
from ..scenes.target import fused_depth
from ..shards.blocks import to_blocks
from ..shards.cast import RayCounts
from ..shards.format import image_mark, repeats_input, return_type, returns_mark
from ..shards.manifest import Settings
from ..sweeps.labelling import METHODS
from ..sweeps.sweep import Sweep
from ..variants import parse_variant
from .casting import cast_view

_UNKNOWN = np.full((4, 4), np.nan)


class Packed(NamedTuple):
    fields: dict[str, Any]
    parts: dict[str, NDArray[Any]]
    kept: dict[str, int]  # Returns in each variant.
    rays: dict[str, RayCounts]  # Of each cast variant.
    notes: list[str]


def pack(recording: Recording, frame: FrameRecord, settings: Settings, scenes: Scenes) -> Packed:
    loaded = load_frame(recording, frame.camera, frame.number, settings.images)
    sweep, sources = loaded.sweep, loaded.sources
    assert sweep.view
    source, cast_variants = sources.get("depth") or sources["scan"], settings.cast_variants
    with naming(source):
        kept = {
            name: np.zeros(len(sweep), bool)
            if place in cast_variants
            else _kept(sweep, name, settings.method)
            for place, name in enumerate(settings.variants)
        }
    for method in METHODS:
        with suppress(BeamsimError):  # The variants didn't need this method, so the frame can do without it.
            sweep.labels(method)
    parts = returns_parts(loaded, list(kept.values()))
    fields = {
        "number": frame.number,
        "subset": frame.subset or "",
        "target_kind": frame.target_kind or "",
        "size": loaded.size,
        "units_per_metre": loaded.units_per_metre,
        "target_units_per_metre": recording.units_per_metre,
        "returns_mark": returns_mark(parts["returns"]),
        "image_mark": image_mark(loaded.recorded_image.data) if loaded.recorded_image else 0,
        "forward": sweep.forward,
        **{f"has_{method}": method in sweep.known_labels for method in METHODS},
        "intrinsics": sweep.view.intrinsics,
        "lidar_to_camera": _UNKNOWN if sweep.lidar_to_camera is None else sweep.lidar_to_camera,
        "pose": _UNKNOWN if sweep.pose is None else sweep.pose,
    }
    size = settings.image_size
    if loaded.image:
        parts["image"] = np.frombuffer(loaded.image.data, np.uint8)
        if size:
            parts["image_resized"] = resize_image(decode_image(loaded.image.data, sources["image"]), size)
    is_fused = frame.target_kind == "fused"
    scene = scenes.around(frame.number) if is_fused or cast_variants else None
    # A depth camera's map is as good as ground truth: no pixel of it tells a cast more than the next one does.
    is_dense = bool(cast_variants) and sweep.view.is_dense
    if cast_variants:
        fields["target_repeats_input"] = frame.target_kind == "sparse" and not is_dense
    if scene and is_fused:
        units = _fused_target(scene, loaded)
        if cast_variants and not is_dense:
            fields["target_repeats_input"] = repeats_input(units, _own_depth(loaded))
        fields["target_units_per_metre"] = loaded.units_per_metre
        parts["target"] = np.frombuffer(encode_depth(units), np.uint8)
        if size:
            parts["target_resized"] = resize_depth(units, size)
    elif loaded.target:
        parts["target"] = np.frombuffer(loaded.target.data, np.uint8)
        if size:
            parts["target_resized"] = resize_depth(decode_depth(loaded.target.data, sources["target"]), size)
    counts = {name: int(np.count_nonzero(keep)) for name, keep in kept.items()}
    packed = Packed(fields, parts, counts, {}, loaded.notes)
    if scene:
        with naming(source):
            _add_cast_variants(packed, cast_variants, scene, loaded)
        made = "fused" if is_fused else "cast"
        for cause in dict.fromkeys(scene.left_out.values()):
            packed.notes.append(f"{made} without a neighbouring sweep: {cause}")
    return packed


def _kept(sweep: Sweep, name: str, method: str) -> NDArray[np.bool_]:
    try:
        return sweep.kept(name, method)
    except BeamsimError as error:
        if not (variant := parse_variant(name)).sensor:
            raise
        raise BeamsimError(
            f"{error} Or cast the sensor, which needs no lasers: {variant.label}+cast."
        ) from error


def _add_cast_variants(packed: Packed, variants: dict[int, str], scene: Scene, loaded: LoadedFrame) -> None:
    scene_to_camera = _lidar_to_camera(loaded) @ scene.to_stamp
    for place, name in variants.items():
        cast = cast_view(scene, name, packed.fields["intrinsics"], scene_to_camera, loaded.size)
        columns, parts = cast.stored(place, loaded.size)
        packed.fields.update(columns)
        packed.parts.update(parts)
        packed.kept[name], packed.rays[name] = len(cast.channels), cast.rays
        if not cast.rays.fired:
            packed.notes.append(
                f"{parse_variant(name).label} faces away from the camera; a yaw term turns it"
            )


def _fused_target(scene: Scene, loaded: LoadedFrame) -> NDArray[np.uint16]:
    """In the units of the frame's returns."""
    assert loaded.sweep.view
    # Projected anew, the scan would land beside a sparse map's pixels and pass for other returns.
    own_depth = _own_depth(loaded) if "depth" in loaded.sources else None
    metres = fused_depth(
        scene, loaded.sweep.view.intrinsics, _lidar_to_camera(loaded), loaded.size, own_depth
    )
    units = np.rint(metres * np.float32(loaded.units_per_metre))
    return np.where(units <= 65535, units, 0).astype(np.uint16)


def _own_depth(loaded: LoadedFrame) -> NDArray[np.float32]:
    return depth_from_pixels(loaded.sweep.pixels, None, loaded.size, loaded.size)


def _lidar_to_camera(loaded: LoadedFrame) -> Matrix:
    return LIDAR_AT_CAMERA if loaded.sweep.lidar_to_camera is None else loaded.sweep.lidar_to_camera


def returns_parts(loaded: LoadedFrame, kept: list[NDArray[np.bool_]]) -> dict[str, NDArray[Any]]:
    sweep = loaded.sweep
    returns = np.empty(len(sweep), return_type(len(sweep.lasers or ()), len(kept)))
    returns["offset"], block_counts = to_blocks(sweep.pixels, loaded.size)
    returns["depth"] = np.rint(sweep.pixels.metres * np.float32(loaded.units_per_metre))
    for method in METHODS:
        returns[method] = sweep.known_labels[method].channels if method in sweep.known_labels else -1
    bits = np.zeros(returns["variants"].shape[::-1], np.uint8)
    for index, keep in enumerate(kept):
        bits[index // 8] |= keep.view(np.uint8) * np.uint8(1 << index % 8)
    returns["variants"] = bits.T
    return {"returns": returns, "block_counts": block_counts}
