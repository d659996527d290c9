"""Where a bundle of rays first meets one sweep's patches.

As a renderer does, it goes through the patches and tries each on the rays in its direction. So no tree is built.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..geometry.camera import Matrix
from ..plumbing.jit import inlined, kernel
from .bundles import Bundle
from .range_image import column_of
from .surface import BLOCK, BULGE, CENTRE, PATCH_END, SIDE, UP, Surface, Vector, cross, dot, make_patches

f32, u32 = np.float32, np.uint32

BACK_FACE = -2  # In place of a point: the ray met a patch from the side that the sweep didn't see.
_NEAREST_METRES = f32(0.05)

# The rows of the scratch space that follow the patches.
_LEFT, _RIGHT, _BOTTOM, _TOP, _CLOSEST, _SCRATCH_END = (PATCH_END + row * BLOCK for row in range(6))


@kernel
def hit(
    bundle: Bundle,
    surface: Surface,
    cells: NDArray[np.uint32],
    to_scene: Matrix,
    ends: NDArray[np.float32],
    points: NDArray[np.int32],
) -> None:
    """Try the patches of `cells`. Where a ray meets one before its entry in `ends`, write the range there.

    The patch's return goes into `points`. Both are in the bundle's order.
    """
    m, scratch, columns = to_scene.astype(f32), np.ones(_SCRATCH_END, f32), u32(bundle.columns)
    m[:3, 3] -= bundle.centre
    # Helpers in the inner loops take numbers only: numba would count references to any array that they took.
    starts, taken, directions, offsets = bundle.starts, bundle.taken, bundle.directions, bundle.offsets
    has_offsets, returns = bundle.radius > 0, surface.image.points.ravel()
    for first in range(0, len(cells), BLOCK):
        block = cells[first : first + BLOCK]
        make_patches(surface, block, m, scratch)
        _find_cells(
            bundle.columns, bundle.rows, bundle.lowest_sine, bundle.rows_per_sine, bundle.radius, scratch
        )
        for i in range(len(block)):
            if not scratch[_BOTTOM + i] <= scratch[_TOP + i]:
                continue
            point, bulge = returns[block[i]], scratch[BULGE + i]
            left, right, closest = u32(scratch[_LEFT + i]), u32(scratch[_RIGHT + i]), scratch[_CLOSEST + i]
            centre = scratch[CENTRE + i], scratch[CENTRE + BLOCK + i], scratch[CENTRE + 2 * BLOCK + i]
            side = scratch[SIDE + i], scratch[SIDE + BLOCK + i], scratch[SIDE + 2 * BLOCK + i]
            up = scratch[UP + i], scratch[UP + BLOCK + i], scratch[UP + 2 * BLOCK + i]
            while True:  # Twice for a patch that lies across the seam behind.
                end = min(u32(right + u32(1)), columns)
                if taken[left] < taken[end]:
                    for row in range(u32(scratch[_BOTTOM + i]), u32(scratch[_TOP + i] + f32(1))):
                        for ray in range(starts[u32(row * columns + left)], starts[u32(row * columns + end)]):
                            if ends[ray] <= closest:
                                continue
                            direction = directions[ray, 0], directions[ray, 1], directions[ray, 2]
                            seen = centre
                            if has_offsets:
                                seen = _less(centre, (offsets[ray, 0], offsets[ray, 1], offsets[ray, 2]))
                            metres, is_front = _meet(direction, seen, side, up, bulge)
                            met = point if is_front else np.int32(BACK_FACE)
                            is_first = metres < ends[ray]
                            ends[ray] = metres if is_first else ends[ray]
                            points[ray] = met if is_first else points[ray]
                if right < columns:
                    break
                left, right = u32(0), u32(right - columns)


@inlined
def _find_cells(
    column_count: int, rows: int, lowest: Any, rows_per_sine: Any, radius: Any, scratch: Any
) -> None:
    """The box of cells in which each patch may be met, and a range that it is no nearer than."""
    columns, last_row = f32(column_count), f32(rows - 1)
    for i in range(BLOCK):
        centre = scratch[CENTRE + i], scratch[CENTRE + BLOCK + i], scratch[CENTRE + 2 * BLOCK + i]
        side = scratch[SIDE + i], scratch[SIDE + BLOCK + i], scratch[SIDE + 2 * BLOCK + i]
        up = scratch[UP + i], scratch[UP + BLOCK + i], scratch[UP + 2 * BLOCK + i]
        x, y, z = centre
        flat = max(np.sqrt(x * x + y * y), f32(1e-4))
        inverse = f32(1) / np.sqrt(flat * flat + z * z)
        side_away, up_away, sine = dot(side, centre) * inverse, dot(up, centre) * inverse, z * inverse
        closest = f32(1) / inverse - abs(side_away) - abs(up_away) - radius

        across = (abs(side[1] * x - side[0] * y) + abs(up[1] * x - up[0] * y)) / flat + radius
        inward = (abs(side[0] * x + side[1] * y) + abs(up[0] * x + up[1] * y)) / flat + radius
        half_width = across / max(flat - inward, f32(1e-6)) * columns * f32(0.5 / np.pi)
        half_width = min(half_width, (columns - f32(1)) * f32(0.5))
        middle = column_of(x, y, column_count)
        wrap = columns if middle < half_width else f32(0)
        scratch[_LEFT + i], scratch[_RIGHT + i] = middle - half_width + wrap, middle + half_width + wrap

        per_metre = f32(1) / max(closest, f32(1e-6))
        rise = (abs(side[2] - sine * side_away) + abs(up[2] - sine * up_away) + radius) * per_metre
        rise += abs(sine) * (rise * rise + across * across * per_metre * per_metre)  # The sine's curvature.
        scratch[_BOTTOM + i] = np.floor(max((sine - rise - lowest) * rows_per_sine, f32(0)))
        scratch[_TOP + i] = np.floor(min((sine + rise - lowest) * rows_per_sine, last_row))
        scratch[_CLOSEST + i] = closest


@inlined
def _less(a: Vector, b: Vector) -> Vector:
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


@inlined
def _meet(direction: Vector, centre: Vector, side: Vector, up: Vector, bulge: Any) -> tuple[Any, Any]:
    """The range at which a ray from the origin meets a patch, or infinity; and whether it comes at its front."""
    normal, moment = cross(side, up), cross(direction, centre)  # The normal points away from the sweep.
    facing = dot(direction, normal)
    per_facing = f32(1) / facing
    across, along = abs(dot(moment, up) * per_facing), abs(dot(moment, side) * per_facing)
    # The flat patch decides whether the ray hits. The range follows the surface's bend through the return itself.
    most = f32(0.05) + abs(dot(up, direction))
    metres = dot(centre, normal) * per_facing + min(max(bulge * (f32(1) - along) * per_facing, -most), most)
    is_inside = (across < 1) & (along < 1)
    return metres if is_inside & (metres > _NEAREST_METRES) else f32(np.inf), facing > 0
