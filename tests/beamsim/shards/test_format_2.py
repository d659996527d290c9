"""0.2.0 wrote `format_2` with `build_from`, and its `expected.json` with `summary`. Never regenerate them."""

import json
import shutil
from pathlib import Path

import pytest

import beamsim
from tests.beamsim.shards.test_format_1 import write_sources

RELEASED = Path(__file__).with_name("format_2")


def build_from(root, out):
    return beamsim.build(
        write_sources(root), out, ["range9", "hfov40"], depth_unit="mm", fuse=True, image_size=(16, 9)
    )


def summary(folder):
    def sums(frame):
        arrays = frame.image, frame.target, frame.intrinsics, frame.depth("hfov40"), frame.depth("range3")
        return [array.sum(dtype=float) for array in arrays if array is not None]

    return {frame.id: sums(frame) + sums(frame.at_source()) for frame in beamsim.open_shards(folder)}


def test_format_2_as_released_still_opens_whole():
    expected = json.loads((RELEASED / "expected.json").read_text())
    assert beamsim.verify(RELEASED) == []
    assert summary(RELEASED) == {id: pytest.approx(sums) for id, sums in expected.items()}


def test_shards_without_cast_variants_are_still_what_that_release_reads(tmp_path):
    def layout(folder):
        manifest = json.loads((folder / "manifest.json").read_text())
        table = beamsim.open_shards(folder).files[0].table
        return manifest["format_version"], [*manifest["settings"]], [*manifest["shards"][0]], table.dtype

    out = shutil.copytree(RELEASED, tmp_path / "shards")
    assert layout(build_from(tmp_path / "in", out).path) == layout(RELEASED)
