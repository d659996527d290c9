"""A set of shards, in words."""

from typing import TYPE_CHECKING

import beamsim
from beamsim.frames.record import SYNTHETIC
from beamsim.plumbing.wording import counted

if TYPE_CHECKING:
    from beamsim.shards.manifest import Manifest

_HEADINGS = {"damaged": "Skipped, bad input", "missing": "Skipped", "incomplete": "Built"}


def describe(manifest: "Manifest") -> list[str]:
    from beamsim.shards.cast import RayCounts

    counts, kept, settings = manifest.total("counts"), manifest.total("kept"), manifest.settings
    frames, files = counts["frames"], [entry for entry in manifest.shards if entry.file]
    drives = {tuple(entry.key.split("/")[:2]) for entry in files}
    synthetic = sum(entry.frames for entry in files if entry.key.startswith(f"{SYNTHETIC}/"))
    size = "x".join(map(str, settings.image_size)) if settings.image_size else "the source's size"
    others = (
        f"{counts['fused']:,} fused" if settings.fuse else f"{counts['sparse']:,} the frame's own sparse map"
    )
    rows = {
        "frames": f"{frames:,} from {counted(len(drives), 'drive')}"
        + (f" ({'all' if synthetic == frames else f'{synthetic:,}'} SYNTHETIC)" if synthetic else ""),
        "images": f"{counts['images']:,}, read at {size}" if settings.images else "none (--no-images)",
        "targets": f"{counts['annotated']:,} annotated, {others}",
        "method": settings.method,
        "lidar": ", ".join(
            sorted({f"{table.name} ({len(table)} lasers)" for table in manifest.lasers_found})
        ),
        "shards": f"{len(files):,}, {sum(entry.size for entry in files) / 1e6:,.1f} MB",
    }
    labels = {name: beamsim.parse_variant(name).label for name in settings.variants}
    width = max(len("variant"), *map(len, labels.values()))
    lines = [f"  {name:<8} {value}" for name, value in rows.items() if value]
    lines += ["", f"  {'variant':<{width}}  returns/frame  share"]
    if settings.cast_variants:
        lines[-1] += "  unobserved  empty"
    for name, label in labels.items():
        line = f"  {label:<{width}}  {kept[name] / frames:>13,.0f}  {kept[name] / max(counts['returns'], 1):>5.0%}"
        if name in settings.cast_variants.values():
            rays = RayCounts.total(entry.rays[name] for entry in files)
            line += f"  {rays.percent_unobserved:>9.1f}%  {rays.percent_empty:>4.1f}%"
        lines.append(line)
    if settings.cast_variants:
        lines += [
            "",
            "  Of a cast sensor's rays that point into the picture, unobserved ones went where the recording",
            "  never looked, and empty ones met nothing in range.",
        ]
    return lines


def describe_problems(manifest: "Manifest", limit: int | None) -> list[str]:
    """Each cause with its frames; at most `limit` causes, and frames of each."""
    problems = sorted(manifest.problems, key=lambda problem: list(_HEADINGS).index(problem.kind))
    lines, cut = list(manifest.remarks[:limit]), len(problems[:limit]) < len(problems)
    for problem in problems[:limit]:
        runs = _runs(problem.frames)
        lines.append(f"{_HEADINGS[problem.kind]}, {counted(len(problem.frames), 'frame')}: {problem.cause}")
        lines += [f"    {run}" for run in runs[:limit]]
        cut |= len(runs[:limit]) < len(runs)
    if cut:
        lines.append("There are more: `beamsim info --all` lists every one.")
    return ["", *lines] if lines else []


def _runs(ids: list[str]) -> list[str]:
    """Consecutive frames as `first id to last number`."""
    runs: list[list[str]] = []
    for id in ids:
        if runs and runs[-1][1][:-10] == id[:-10] and int(runs[-1][1][-10:]) + 1 == int(id[-10:]):
            runs[-1][1] = id
        else:
            runs.append([id, id])
    return [first if first == last else f"{first} to {last[-10:]}" for first, last in runs]
