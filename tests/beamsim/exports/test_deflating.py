import zlib

import numpy as np
import pytest

import beamsim
from beamsim.exports.deflating import deflated


@pytest.mark.parametrize("share", [0, 0.001, 0.05, 0.5, 1])
def test_zlib_reads_back_any_bytes(share):
    random = np.random.default_rng(0)
    for size in [*range(1, 200), 100_000, 3_000_001]:
        # Geometric values ask for codes of every length.
        values = random.integers(1, 256, size) if size % 2 == 0 else random.geometric(0.5, size)
        data = (values * (random.random(size) < share)).astype(np.uint8)
        assert zlib.decompress(deflated(data)) == data.tobytes()


def test_every_length_of_a_run_of_zeros():
    data = b"".join(b"\7" + bytes(zeros) for zeros in range(800))
    assert zlib.decompress(deflated(np.frombuffer(data, np.uint8))) == data


def test_real_maps_are_about_as_small_as_zlibs(real_data):
    for path in real_data.glob("kitti_depth/*/*/*/*/image_02/0000000005.png"):
        units = beamsim.read_depth(path)
        for depth in (units.astype(">u2"), np.float32(units / 256)):
            assert zlib.decompress(ours := deflated(depth)) == depth.tobytes()
            assert len(ours) < 1.25 * len(zlib.compress(depth, 1))
