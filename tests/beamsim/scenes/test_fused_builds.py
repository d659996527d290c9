"""`build(fuse=True)`, and what is made of its shards."""

import shutil
import sys

import h5py
import numpy as np
import pytest

import beamsim
from beamsim.builder import plan
from beamsim.scoring.targets import FrameTargets
from tests.support.fusing import read_metres, share_wrong
from tests.support.trees import contents

CAMERAS = ("image_02", "image_03")


@pytest.fixture(scope="module")
def tree(tmp_path_factory):
    return beamsim.write_demo(
        tmp_path_factory.mktemp("street") / "kitti", drives=1, frames=5, cameras=CAMERAS
    )


@pytest.fixture(scope="module")
def fused(tree, tmp_path_factory):
    return beamsim.build(
        tree / "2011_09_26", tmp_path_factory.mktemp("fused") / "shards", fuse=True, workers=1
    ).path


def test_each_camera_gets_a_dense_and_right_target(tree, fused):
    shards = beamsim.open_shards(fused)
    assert {(record.camera, record.target_kind) for record in shards.records} == {
        (name, "fused") for name in CAMERAS
    }
    for frame in shards:
        truth = read_metres(next(tree.glob(f"train/*/*/groundtruth/{frame.camera}/{frame.number:010d}.png")))
        assert share_wrong(frame.target, truth) < 0.003
        assert np.count_nonzero(frame.target) > 2 * len(frame.returns) and not frame.target_repeats_input


def test_ground_truth_is_kept_and_the_rest_fused(tree, tmp_path):
    shutil.copytree(tree, tmp_path / "kitti", ignore=shutil.ignore_patterns("velodyne_points", "image_03"))
    next(tmp_path.glob("kitti/train/*/*/groundtruth/*/0000000002.png")).unlink()
    shards = beamsim.open_shards(beamsim.build(tmp_path / "kitti", tmp_path / "shards", fuse=True).path)
    assert [record.target_kind for record in shards.records] == ["annotated"] * 2 + ["fused"] + [
        "annotated"
    ] * 2
    assert beamsim.evaluate(shards, ["nearest"], ["sparse16"]).target_kind == "annotated"


def test_workers_change_nothing_and_fusing_changes_no_marks(tree, fused, tmp_path):
    again = beamsim.build(tree / "2011_09_26", tmp_path / "two", fuse=True, workers=2).path
    assert contents(again) == contents(fused)
    unfused = beamsim.open_shards(beamsim.build(tree / "2011_09_26", tmp_path / "unfused").path)
    for one, other in zip(unfused.files, beamsim.open_shards(fused).files, strict=True):
        assert np.array_equal(one.marks, other.marks)


def test_a_cut_scan_is_listed_and_rebuilds_the_shards_that_fused_it(tree, tmp_path, monkeypatch):
    monkeypatch.setattr(plan, "FRAMES_PER_SHARD", 2)
    day = shutil.copytree(
        tree / "2011_09_26", tmp_path / "2011_09_26", ignore=shutil.ignore_patterns("image_03")
    )
    scan = next(day.glob("*/velodyne_points/data/0000000004.bin"))
    whole = scan.read_bytes()
    scan.write_bytes(whole[:100_001])
    first = beamsim.build(day, tmp_path / "shards", fuse=True)
    (note,) = (problem for problem in first.problems if problem.kind == "incomplete")
    assert "without a neighbouring sweep" in note.cause and scan.name in note.cause and len(note.frames) == 4
    assert beamsim.build(day, tmp_path / "shards", fuse=True).reused == 4
    scan.write_bytes(whole)
    mended = beamsim.build(day, tmp_path / "shards", fuse=True)
    assert (mended.reused, mended.frames, mended.problems) == (0, 5, [])


def test_a_target_without_neighbours_gives_no_marks_for_copying(tree, tmp_path):
    day = shutil.copytree(
        tree / "2011_09_26", tmp_path / "2011_09_26", ignore=shutil.ignore_patterns("*00[1-4].*")
    )
    shards = beamsim.open_shards(beamsim.build(day, tmp_path / "shards", fuse=True).path)
    assert shards[0].target_kind == "fused" and shards[0].target_repeats_input
    evaluation = beamsim.evaluate(shards, ["nearest"], ["sparse64"])
    assert evaluation.scores[0].metrics["rmse"] > 100
    assert any("In 2 frames the target is mostly" in note for note in evaluation.notes)
    targets = FrameTargets(shards[0], "laser")
    assert np.array_equal(targets.scored("sparse64"), targets.scored("sparse16"))
    assert not (targets.input("sparse64") * targets.scored("sparse64")).any()


def test_small_stored_images_do_not_make_a_target_pass_for_the_input(tree, tmp_path):
    out = beamsim.build(tree / "2011_09_26", tmp_path / "shards", fuse=True, image_size=(160, 48)).path
    frames = beamsim.select_frames(out, camera="image_02", numbers=[2])
    assert frames.shards[frames.indices[0]].target_repeats_input  # At that size, but not where it is scored.
    assert not any("hidden" in note for note in beamsim.evaluate(frames, "nearest", ["sparse16"]).notes)
    beamsim.predict_shards(frames, "nearest", tmp_path / "saved", ["sparse16"])
    saved = beamsim.evaluate(frames, variants=["sparse16"], predictions=tmp_path / "saved")
    assert not any("hid" in note for note in saved.notes)


def test_it_is_scored_drawn_and_exported_as_its_own_kind(fused, tmp_path):
    shards = beamsim.open_shards(fused)
    assert beamsim.evaluate(shards, ["nearest"], ["sparse16"]).target_kind == "fused"
    with_target, without = (beamsim.draw_frame(shards[0], "sparse16", colour=by) for by in ("depth", "laser"))
    assert len(with_target) > 1.5 * len(without)

    beamsim.export(fused, tmp_path / "maps", ["sparse16"])
    assert not list(tmp_path.rglob("groundtruth*"))
    exported = next(tmp_path.rglob("proj_depth/fused/image_02/0000000000.png"))
    assert np.array_equal(read_metres(exported), shards[0].target)
    beamsim.export(fused, tmp_path / "arrays.h5", ["sparse16"])
    with h5py.File(tmp_path / "arrays.h5") as file:
        assert "target" not in file and np.array_equal(file["fused_target"][0], shards[0].target)


def test_a_cluster_builds_the_same(tree, fused, tmp_path):
    distributed = pytest.importorskip("distributed")
    with distributed.LocalCluster(
        n_workers=1, processes=False, protocol="tcp", host="127.0.0.1", dashboard_address=None
    ) as cluster:
        built = beamsim.build(
            tree / "2011_09_26", tmp_path / "shards", fuse=True, scheduler=cluster.scheduler_address
        )
    assert contents(built.path) == contents(fused)


def test_a_missing_registration_library_is_named_before_anything_is_written(tree, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "small_gicp", None)
    with pytest.raises(beamsim.BeamsimError, match="pip install small-gicp"):
        beamsim.build(tree / "2011_09_26", tmp_path / "shards", fuse=True, workers=1)
    assert not (tmp_path / "shards").exists()


def test_sweeps_fused_from_outside_a_split_are_counted(tree, tmp_path):
    drive = next(tree.glob("2011_09_26/*_sync")).name
    (tmp_path / "list.txt").write_text(f"2011_09_26/{drive} 1 l\n2011_09_26/{drive} 2 r\n")
    for fuse in (True, False):
        built = beamsim.build(
            tree / "2011_09_26", tmp_path / str(fuse), fuse=fuse, split=tmp_path / "list.txt", workers=1
        )
        assert ("3 sweeps of frames that aren't listed" in str(built)) == fuse


def test_a_scan_beside_its_sparse_map_does_not_pass_for_other_returns(tree, tmp_path):
    left_out = shutil.ignore_patterns("*00[1-4].*", "groundtruth", "oxts", "image_03")
    lone = shutil.copytree(tree, tmp_path / "kitti", ignore=left_out)
    (frame,) = beamsim.open_shards(beamsim.build(lone, tmp_path / "shards", fuse=True, workers=1).path)
    known = frame.target > 0
    assert frame.target_repeats_input and np.array_equal(frame.target[known], frame.depth("range200")[known])
