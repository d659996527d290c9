import numpy as np
import pytest

import beamsim


@pytest.fixture(scope="module")
def frame(demo_shards):
    return beamsim.open_shards(demo_shards)[0]


def test_dots_lie_on_the_returns_in_their_lasers_colours(frame):
    width, height = frame.size
    panel = beamsim.draw_frame(frame, "sparse8", colour="laser", view="image", width=width)[26 : 26 + height]
    depth = frame.depth("sparse8")
    expected = beamsim.colour_channels(beamsim.assign_channels(frame.depth("sparse64"), frame.intrinsics))
    assert np.array_equal(panel[depth > 0], expected[depth > 0])
    assert np.count_nonzero(panel.max(axis=2) > 130) <= 4 * np.count_nonzero(depth)


def test_from_above_left_is_left(frame):
    picture = beamsim.draw_frame(frame, "hfov10to60", view="above", width=600)[26:476].astype(int)
    columns = np.nonzero(np.ptp(picture, axis=2) > 60)[1]
    assert len(columns) > 100 and columns.max() < 300


@pytest.mark.parametrize("view", ["both", "image", "above"])
def test_panels_fill_the_width(frame, view):
    picture = beamsim.draw_frame(
        frame, ["none", "vlp16", "fov8"], ["paper", "laser"], view=view, width=901, columns=2
    )
    assert picture.shape[1:] == (901, 3) and picture.dtype == np.uint8


def test_the_pieces():
    depth = np.zeros((6, 8), np.float32)
    depth[2, 3], depth[2, 4] = 5, 50
    overlay = beamsim.overlay_depth(depth, np.zeros((6, 8, 3), np.uint8), dot=3)
    assert (overlay[1:4, 2:5] == beamsim.colour_depth(depth)[2, 3]).all() and overlay.any(axis=2).sum() == 12
    grid = beamsim.picture_grid([[overlay, overlay], [beamsim.captioned(overlay, "error")]])
    assert np.array_equal(grid[:6, -8:], overlay) and np.array_equal(grid[-6:, :8], overlay)
    unknown, small, below, above = beamsim.colour_error(np.array([np.nan, 0, -9, 9])).tolist()
    assert unknown == [0, 0, 0] != small and below == above and sum(above) > sum(small)
    assert not beamsim.colour_channels(np.array([-1])).any()


def test_a_png_s_units_are_coloured_as_their_metres():
    units = np.array([[0, 600, 5000, 15000]], np.uint16)
    assert np.array_equal(beamsim.colour_depth(units), beamsim.colour_depth(units / 256))
    assert np.array_equal(beamsim.overlay_depth(units), beamsim.overlay_depth(units / 256))
