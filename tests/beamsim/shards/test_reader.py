import json
import multiprocessing
import pickle
import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest

import beamsim
from tests.support import oracles
from tests.support.trees import DRIVE, RAW, RIG, demo_file, run


@pytest.fixture
def copy(demo_shards, tmp_path):
    return shutil.copytree(demo_shards, tmp_path / "shards")


@pytest.mark.parametrize("method", ["laser", "paper"])
@pytest.mark.parametrize("variant", ["sparse16", "fov32", "sparse21+range15", "ch40.50", "none"])
def test_any_variant_equals_the_library_call(demo_tree, demo_shards, variant, method):
    expected = beamsim.filter_depth(
        oracles.read_png(demo_file(demo_tree, "depth")), RIG.intrinsics, variant, method
    )
    depth = beamsim.open_shards(demo_shards)[0].depth(variant, method)
    assert depth.dtype == np.float32
    assert np.array_equal(depth * 256, expected)


def test_more_variants_than_a_byte_has_bits(demo_tree, demo_shards, tmp_path):
    names = [f"fov{count}" for count in range(20, 31)]
    frame = beamsim.open_shards(beamsim.build(demo_tree / "train", tmp_path / "out", names, "paper").path)[0]
    for name in names:
        assert np.array_equal(frame.depth(name), beamsim.open_shards(demo_shards)[0].depth(name, "paper"))


def test_a_sequence_of_frames(demo_tree, demo_shards):
    shards = beamsim.open_shards(demo_shards)
    ids = [frame.id for frame in shards]
    assert ids == sorted(ids) == [record.id for record in shards.records]
    assert (len(shards), shards[-1].subset, shards[np.int64(4)].id, shards[ids[4]].id) == (
        9,
        "val",
        ids[4],
        ids[4],
    )
    assert ids[0] == f"synthetic/{DRIVE}/image_02/0000000000"
    assert np.array_equal(shards[0].image, oracles.read_png(demo_file(demo_tree, "image")))
    assert np.array_equal(shards[0].target * 256, oracles.read_png(demo_file(demo_tree, "target")))


def test_stored_pixels_equal_resizing_on_read_and_the_source_stays(demo_tree, demo_shards, tmp_path):
    stored = beamsim.open_shards(beamsim.build(demo_tree, tmp_path / "out", image_size=(320, 96)).path)[0]
    source = beamsim.open_shards(demo_shards)[0]
    for ours, expected in ((stored, source.resized((320, 96))), (stored.at_source(), source)):
        for part in ("image", "target", "intrinsics"):
            assert np.array_equal(getattr(ours, part), getattr(expected, part))
    assert stored.image.shape[:2] == stored.target.shape == (96, 320)
    # Filtering comes first, so a dropped laser never hides a kept one.
    assert np.array_equal(stored.depth("sparse16"), beamsim.resize_depth(source.depth("sparse16"), (320, 96)))


@pytest.mark.parametrize("start", ["fork", "spawn"])
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_worker_processes(demo_shards, start):
    shards = pickle.loads(pickle.dumps(beamsim.open_shards(demo_shards)))
    expected = shards[4].depth("fov32")
    with multiprocessing.get_context(start).Pool(1) as pool:
        assert np.array_equal(pool.apply(beamsim.Frame.depth, (shards[4], "fov32")), expected)


def test_reading_takes_no_lock(copy):
    with h5py.File(min(copy.glob("*.h5")), "r+"):
        assert beamsim.open_shards(copy)[0].depth("sparse16").any()


@pytest.mark.parametrize("damage", ["flip", "cut", "delete"])
def test_a_damaged_shard_is_named_on_reading_and_by_verify(copy, damage):
    assert "all sound" in run("verify", copy).output
    path = min(copy.glob("*.h5"))
    data = bytearray(path.read_bytes())
    data[len(data) // 2] ^= 1
    path.unlink() if damage == "delete" else path.write_bytes(data if damage == "flip" else data[:100_000])
    with pytest.raises(beamsim.BeamsimError, match=path.name):
        [(frame.image, frame.target, frame.depth("fov32")) for frame in beamsim.open_shards(copy)]
    result = run("verify", copy)
    assert result.exit_code == 1
    assert path.name in result.output


def test_verify_decodes_what_a_build_passes_through(demo_tree, tmp_path):
    raw = shutil.copytree(demo_tree / RAW, tmp_path / RAW)
    (raw / "image_02/data/0000000001.png").unlink()
    image = raw / "image_02/data/0000000001.jpg"
    beamsim.write_image(image, np.zeros((375, 1242, 3), np.uint8))
    image.write_bytes(image.read_bytes().replace(b"\xff\xdb", b"\xff\xfe"))  # Its tables become comments.
    (fault,) = beamsim.verify(beamsim.build(raw, tmp_path / "out").path)
    assert "0000000001: cannot be decoded" in fault


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format_version": 4}, "Upgrade beamsim"),
        ({"lasers": {}}, "checksum"),
        ({"shards": 3}, "damaged"),
    ],
)
def test_a_manifest_that_cannot_be_used(copy, change, message):
    manifest = copy / "manifest.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | change))
    with pytest.raises(beamsim.BeamsimError, match=message):
        beamsim.open_shards(copy)


def test_format_1_as_released_still_opens_whole():
    """Never regenerate this folder: it stands for the shards that users have."""
    folder = Path(__file__).with_name("format_1")
    (frame,) = beamsim.open_shards(folder)
    source, expected = frame.at_source(), json.loads((folder / "expected.json").read_text())
    assert beamsim.verify(folder) == []
    assert (frame.id, frame.size, frame.subset) == (expected["id"], (40, 16), "train")
    assert np.allclose(frame.pose, expected["pose"])
    assert np.allclose(frame.intrinsics, expected["intrinsics"])
    arrays = [
        frame.image,
        frame.target,
        source.image,
        source.target,
        source.depth("sparse16"),
        source.depth("fov48", "paper"),
    ]
    assert [array.sum(dtype=float) for array in arrays] == pytest.approx(expected["sums"])


def test_a_damaged_frame_table_is_not_read_as_numbers(copy):
    with h5py.File(path := min(copy.glob("*.h5")), "r+") as file:
        file["frames"]["units_per_metre"] = np.zeros(3)
    with pytest.raises(beamsim.BeamsimError, match=f"{path.name}: damaged"):
        beamsim.open_shards(copy)[0]
