"""Each dataset's boxes, against its own counts or a plain reading of its labels."""

import shutil

import numpy as np
import pytest

import beamsim
from beamsim.demo.street import CABIN, CAR, make_street
from tests.support import nuscenes
from tests.support.boxes import in_object_boxes, moved
from tests.support.trees import RAW, one_drive, put


def counts_of(recording, number):
    return recording.boxes(number).count_inside(recording.sweep(number).points)


def test_kitti_object_labels(real_data):
    (recording,) = beamsim.open_recordings(real_data / "kitti_object")
    assert recording.boxes(1).categories == ["Truck", "Car", "Cyclist"]
    for number in recording.numbers:
        _, inside = in_object_boxes(real_data / "kitti_object/training", f"{number:06d}")
        assert counts_of(recording, number).tolist() == [each.sum() for each in inside]


def test_object_labels_unpacked_apart_and_saved_on_windows(real_data, tmp_path):
    source = real_data / "kitti_object"
    shutil.copytree(source, tmp_path / "scans", ignore=shutil.ignore_patterns("label_2", "image_2"))
    labels = tmp_path / "labels/training/label_2"
    put(labels / "000001.txt", (source / "training/label_2/000001.txt").read_text().replace("\n", "\r\n\r\n"))
    put(labels / "000006.txt", "")
    (recording,) = beamsim.open_recordings(tmp_path)
    assert counts_of(recording, 1).tolist() == [70, 9, 18]
    assert recording.boxes(0) is None and len(recording.boxes(6)) == 0
    put(labels / "000006.txt", "Car 0 0 1")
    with pytest.raises(beamsim.BeamsimError, match=r"000006.txt, line 1: expected 14 or 15 numbers"):
        recording.boxes(6)


def test_argoverse_counts_the_same_points(samples):
    feather = pytest.importorskip("pyarrow.feather")
    lidars = beamsim.open_recordings(samples / "argoverse2")
    table = feather.read_table(lidars[0].path / "annotations.feather").to_pydict()
    stated = np.array(table["num_interior_pts"])[np.array(table["timestamp_ns"]) == 315966265259836000]
    assert len(stated) == 81 and np.array_equal(sum(counts_of(lidar, 0) for lidar in lidars), stated)


def test_nuscenes_counts_the_same_points(real_data, tmp_path):
    nuscenes.write_real_scene(real_data, tmp_path)
    assert beamsim.open_recordings(tmp_path)[0].boxes(0) is None
    stated = nuscenes.write_real_annotations(real_data, tmp_path)
    counts = counts_of(beamsim.open_recordings(tmp_path)[0], 0)
    # The sample's record leaves out the boxes' slight tilt.
    assert (counts == stated).mean() > 0.8 and abs(counts - stated).sum() < 0.05 * sum(stated)


def test_the_demos_boxes_hold_its_parked_cars_returns_and_no_others(demo_tree):
    recording, street = beamsim.open_recordings(demo_tree)[0], make_street(0, 0.3)
    points = recording.sweep(0).deskewed().T
    points = points[(abs(np.arctan2(points[:, 1], points[:, 0])) < 0.3) & (points[:, 0] < 70)]
    in_world = moved(street.poses(np.zeros(1))[0], points)

    def on(boxes, margin):
        return (
            ((in_world > boxes[:, None, :3] - margin) & (in_world < boxes[:, None, 3:] + margin))
            .all(2)
            .any(0)
        )

    is_car = np.isin(street.kinds, (CAR, CABIN))
    parked, boxes = on(street.boxes[is_car & (street.velocities == 0)], 0.05), recording.boxes(0)
    assert boxes.count_inside(points[parked]).sum() == parked.sum() > 100
    assert not boxes.count_inside(points[~on(street.boxes[is_car], 0.15)]).any()


def test_cut_tracklets_are_named(demo_tree, tmp_path):
    path = one_drive(demo_tree, tmp_path / "in") / RAW / "tracklet_labels.xml"
    path.write_text(path.read_text()[:2000])
    with pytest.raises(beamsim.BeamsimError, match=r"tracklet_labels.xml.*not whole KITTI tracklets"):
        beamsim.open_recordings(tmp_path)[0].boxes(0)


def test_rays_cross_a_box_that_their_points_enter():
    random = np.random.default_rng(0)
    pose = nuscenes.rigid(nuscenes.Rotation.random(random_state=1).as_matrix(), np.array([5, 1, 0.5]))
    boxes = beamsim.Boxes(pose[None], np.array([[4.0, 2, 3]]), ["Car"])
    directions, steps = random.normal(size=(300, 3)), np.linspace(0, 10, 20_000)[:, None]
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    entering = sum(bool(boxes.count_inside(steps * direction)[0]) for direction in directions)
    assert boxes.count_crossing(directions).tolist() == [entering] and entering > 5
