"""Cast scans in KITTI's layouts and in plain folders, read as a user's own loader would read them."""

import json
import shutil

import h5py
import numpy as np
import pytest
from pypcd4 import PointCloud
from scipy.spatial import KDTree

import beamsim
from beamsim.demo.street import POLE, make_street
from beamsim.exports import scan_tree
from beamsim.geometry.motion import SWEEP_SECONDS
from tests.support import oracles
from tests.support.boxes import in_object_boxes, in_tracklets, kitti_calibration, moved
from tests.support.trees import RAW, RIG, demo_file, numbers, one_drive, put, run

# A mount with every term, so that no slip cancels out, and few rays.
TURNED = "vlp16+height1.2+forward1.5+left0.3+yaw20+pitch-4"


def median_gap(points, others):
    return np.median(KDTree(others).query(points[::5])[0])


def contents(root):
    return {path.relative_to(root): path.read_bytes() for path in root.rglob("*") if path.is_file()}


@pytest.fixture(scope="module")
def turned(demo_tree, tmp_path_factory):
    """Two drives, which share their day's calibration."""
    sources = sorted(demo_tree.glob("2011_09_26/*_sync"))[:2]
    return beamsim.export(sources, tmp_path_factory.mktemp("cast"), TURNED)


@pytest.mark.parametrize("drive", ["9001", "9002"])
def test_pykitti_puts_the_points_on_the_image_and_in_the_world(demo_tree, turned, drive):
    import pykitti

    source, cast = (pykitti.raw(str(root), "2011_09_26", drive) for root in (demo_tree, turned.paths[0]))
    x, y, depth = cast.calib.K_cam2 @ moved(cast.calib.T_cam2_velo, cast.get_velo(1)).T
    columns, rows = np.rint([x / depth, y / depth]).astype(int)
    seen = (depth > 1) & (columns >= 0) & (columns < 1242) & (rows >= 0) & (rows < 375)
    truth = oracles.read_png(next(demo_tree.glob(f"train/*{drive}_sync/*/groundtruth/*/*1.png"))) / 256
    assert seen.sum() > 2000 and np.median(abs(depth[seen] / truth[rows[seen], columns[seen]] - 1)) < 0.005

    def pose(data):
        return data.oxts[1].T_w_imu @ np.linalg.inv(data.calib.T_velo_imu)

    mount = np.linalg.solve(pose(source), pose(cast))
    assert np.allclose(mount[:3, 3], [1.5, 0.3, 1.2 - 1.73], atol=0.02)
    assert np.allclose(np.degrees([np.arctan2(mount[1, 0], mount[0, 0]), np.arcsin(mount[2, 0])]), [20, -4])


def test_the_tracklets_hold_the_points_that_the_sources_do(demo_tree, turned):
    record = json.loads((turned.paths[0] / "beamsim-export.json").read_text())
    mount = np.array(record["sensor_to_source_lidar"][f"synthetic/{RAW.name}"])
    scan = oracles.read_scan(demo_file(turned.paths[0], "scan", 1))
    after = in_tracklets(turned.paths[0] / RAW / "tracklet_labels.xml", 1, scan)
    before = in_tracklets(demo_tree / RAW / "tracklet_labels.xml", 1, moved(mount, scan))
    assert np.array_equal(after, before) and np.sum(after) > 500
    assert turned.unobserved == {TURNED: record["rays"]["unobserved"] / (6 * 16 * 1800)}
    assert 0.2 < turned.unobserved[TURNED] < 0.7  # Most of its upper beams point above the source's.


def test_beamsim_reads_the_export_as_that_sensor(turned, tmp_path):
    recording = beamsim.open_recordings(turned.paths[0])[0]
    sweep, scan = recording.sweep(1), oracles.read_scan(demo_file(turned.paths[0], "scan", 1))
    assert np.array_equal(sweep.deskewed().T, scan[:, :3]) and recording.forward == -20
    beams = np.rint((np.degrees(np.arctan2(scan[:, 2], np.hypot(scan[:, 0], scan[:, 1]))) + 15) / 2)
    assert len(recording.lasers) == 16 and np.array_equal(sweep.channels, beams)
    again = beamsim.export(turned.paths[0] / RAW, tmp_path / "again", "sparse8").paths[0]
    assert np.array_equal(beamsim.open_recordings(again)[0].sweep(1).deskewed().T, scan[beams % 2 == 0, :3])
    built = beamsim.build(turned.paths[0] / RAW, tmp_path / "shards", ["sparse16"])
    assert len(beamsim.open_shards(built.path)) == 3 and not built.problems


def test_the_command_casts_what_selection_cannot_give_and_leaves_a_linked_source_alone(demo_tree, tmp_path):
    source = one_drive(demo_tree, tmp_path / "real")
    for name in ("velo_to_cam", "cam_to_cam"):  # The day's usual calibration then stands in.
        (source / f"2011_09_26/calib_{name}.txt").unlink()
    shutil.copytree(
        source, tmp_path / "links", copy_function=lambda real, link: shutil.os.symlink(real, link)
    )
    before = contents(source)
    result = run("export", tmp_path / "links", "--variants", "avia,avia+forward1", "-o", tmp_path / "out")
    assert "so it is cast, as avia+cast" in result.output and "%  avia+forward1" in result.output
    assert contents(source) == before
    recording = beamsim.open_recordings(tmp_path / "out/avia+forward1")[0]
    expected = RIG.lidar_to_camera[:3] @ (1, 0, 0, 1)
    assert np.allclose(recording.rig("image_02", 0).lidar_to_camera[:3, 3], expected)
    with pytest.raises(beamsim.BeamsimError, match=r"no fixed angle.*vlp16\+cast"):
        recording.sweep(0).select("sparse2")


def test_an_interrupted_export_ends_as_a_whole_one(demo_tree, tmp_path, monkeypatch):
    whole = beamsim.export(demo_tree / RAW, tmp_path / "whole", "line4+forward1")
    settle = scan_tree.settle_tallies

    def crash(*arguments):
        settle(*arguments)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(scan_tree, "settle_tallies", crash)
        beamsim.export(demo_tree / RAW, tmp_path / "out", "line4+forward1")
    for _ in range(2):
        summary = beamsim.export(demo_tree / RAW, tmp_path / "out", "line4+forward1")
        assert (
            contents(summary.paths[0]) == contents(whole.paths[0]) and summary.unobserved == whole.unobserved
        )


def test_real_objects_keep_their_points(real_data, tmp_path):
    source = real_data / "kitti_object/training"
    root = (
        beamsim.export(source, tmp_path / "out", "hdl64e+height1.4+forward0.5+yaw30+pitch2").paths[0]
        / "training"
    )
    for stem in ("000000", "000006"):
        (real, before), (cast, after) = in_object_boxes(source, stem), in_object_boxes(root, stem)
        assert median_gap(cast, real) < 0.06
        for was, now in zip(before, after, strict=True):
            assert was.sum() < 50 or 0.5 < now.sum() / was.sum() < 1.6
        old, new = (kitti_calibration(folder / f"calib/{stem}.txt") for folder in (source, root))
        assert list(old) == list(new) and np.array_equal(old["P2"], new["P2"])
        imu_to_camera = [
            each["Tr_velo_to_cam"] @ [*each["Tr_imu_to_velo"], (0, 0, 0, 1)] for each in (old, new)
        ]
        assert np.allclose(*imu_to_camera)
    shutil.copytree(source, tmp_path / "bare/training", ignore=shutil.ignore_patterns("calib"))
    with pytest.raises(beamsim.BeamsimError, match=r"Unpack data_object_calib.zip"):
        beamsim.export(tmp_path / "bare", tmp_path / "refused", TURNED)


def test_a_real_odometry_sequence(real_data, tmp_path):
    import pykitti

    tree = beamsim.export(real_data / "kitti_odometry", tmp_path, TURNED).paths[0]
    source, cast = (pykitti.odometry(str(root), "04") for root in (real_data / "kitti_odometry", tree))
    in_world = [moved(data.poses[1] @ data.calib.T_cam0_velo, data.get_velo(1)) for data in (cast, source)]
    assert median_gap(*in_world) < 0.08


def test_real_kitti_360_frames(samples, tmp_path):
    source = samples / "kitti360"
    tree = beamsim.export(source, tmp_path, TURNED).paths[0]

    def to_velo(root, name):
        return np.vstack(
            [np.loadtxt(root / f"calibration/calib_{name}_to_velo.txt").reshape(3, 4), (0, 0, 0, 1)]
        )

    assert np.allclose(
        *(np.linalg.solve(to_velo(root, "cam"), to_velo(root, "sick")) for root in (source, tree))
    )
    scan = oracles.read_scan(next(tree.rglob("*250.bin")))
    real = beamsim.open_recordings(source)[0].sweep(250).deskewed().T
    assert median_gap(moved(to_velo(source, "cam") @ np.linalg.inv(to_velo(tree, "cam")), scan), real) < 0.06
    assert np.array_equal(beamsim.open_recordings(tree)[0].sweep(250).deskewed().T, scan[:, :3])


def test_real_semantic_labels_are_those_of_the_nearest_return(samples, tmp_path):
    source = samples / "semantickitti/sequences/08"
    tree = beamsim.export(source, tmp_path, TURNED).paths[0]
    (mount,) = json.loads((tree / "beamsim-export.json").read_text())["sensor_to_source_lidar"].values()
    (real, real_labels), (cast, labels) = (
        (oracles.read_scan(root / "velodyne/000000.bin"), np.fromfile(root / "labels/000000.label", "u4"))
        for root in (source, tree / "sequences/08")
    )
    nearest = KDTree(real[:, :3]).query(moved(np.array(mount), cast))[1]
    assert (labels == real_labels[nearest]).mean() > 0.97 and len(set(labels)) > 8
    assert np.median(abs(cast[:, 3] - real[nearest, 3])) < 0.01


def test_labels_come_from_neighbours_unless_they_have_none(demo_tree, tmp_path):
    """A label here is its frame's number in the upper half, and its return's intensity in the lower."""
    source = tmp_path / "in/sequences/00"
    for number in range(3):
        scan = oracles.read_scan(
            put(source / f"velodyne/00000{number}.bin", demo_file(demo_tree, "scan", number))
        )
        labels = np.rint(scan[:, 3] * 100).astype("u4") + (number + 1 << 16)
        if number < 2:
            put(source / f"labels/00000{number}.label", labels.tobytes())
    root = beamsim.export(source, tmp_path / "out", "xt32+height0.6+forward2").paths[0] / "sequences/00"
    scan, labels = (
        oracles.read_scan(root / "velodyne/000001.bin"),
        np.fromfile(root / "labels/000001.label", "u4"),
    )
    assert set(labels >> 16) - {0} == {1, 2} and not (root / "labels/000002.label").exists()
    assert ((labels & 0xFFFF) == np.rint(scan[:, 3] * 100))[labels > 0].mean() > 0.99


def test_a_plain_folder_gets_its_camera_and_poses(demo_tree, tmp_path):
    source, recording = tmp_path / "lab", beamsim.open_recordings(demo_tree)[0]
    viewpoint = np.array([[0.0, -1, 0, 3], [1, 0, 0, 2], [0, 0, 1, 1], [0, 0, 0, 1]])
    for number in range(2):
        scan = recording.sweep(number).deskewed().T
        cloud = PointCloud.from_xyz_points(moved(viewpoint, scan).astype("f4"))
        cloud.metadata.viewpoint = (3, 2, 1, 0.5**0.5, 0, 0, 0.5**0.5)
        cloud.save(put(source / f"scans/{number}.pcd", ""))
        put(source / f"rgb/{number}.png", demo_file(demo_tree, "image", number))
    put(source / "poses.txt", "\n".join(numbers(recording.pose(number)[:3]) for number in range(2)))
    put(source / "lidar_to_camera.txt", numbers(RIG.lidar_to_camera))
    put(
        source / "camera.yaml",
        f"camera_matrix: {RIG.intrinsics.tolist()}\ndistortion_coefficients: [-0.1, 0.00001, 0, 0]",
    )
    root = beamsim.export(source, tmp_path / "out", TURNED).paths[0] / "lab"

    cloud = PointCloud.from_path(root / "scans/1.pcd")
    points, pose = cloud.numpy(), np.loadtxt(root / "poses.txt")[1, 1:].reshape(3, 4)
    assert tuple(cloud.metadata.viewpoint) == (0, 0, 0, 1, 0, 0, 0)
    assert median_gap(moved(pose, points), moved(recording.pose(1), scan)) < 0.06
    assert (
        median_gap(moved(np.loadtxt(root / "lidar_to_camera.txt"), points), moved(RIG.lidar_to_camera, scan))
        < 0.06
    )
    (before,), (after,) = (beamsim.open_recordings(folder) for folder in (source, root.parent))
    assert (
        after.rig("camera", 1).lens == before.rig("camera", 1).lens
        and after.rig("camera", 1).size == RIG.size
    )
    assert np.allclose(after.pose(1)[:3], pose) and len(after.lasers) == 16
    frame = beamsim.open_shards(beamsim.build(root, tmp_path / "shards", ["sparse16"]).path)[1]
    assert frame.image.shape == (375, 1242, 3)
    assert (root / "rgb/1.png").read_bytes() == (source / "rgb/1.png").read_bytes()

    put(source / "poses.txt", "\n".join(numbers(recording.pose(number + 1)[:3]) for number in range(2)))
    with pytest.raises(beamsim.BeamsimError, match="they have changed"):
        beamsim.export(source, tmp_path / "out", TURNED)


def test_depth_maps_from_shards(demo_tree, tmp_path):
    shards = beamsim.open_shards(
        beamsim.build(one_drive(demo_tree, tmp_path / "in"), tmp_path / "shards", ["avia", TURNED]).path
    )
    summary = beamsim.export(shards.path, tmp_path / "maps", ["avia", TURNED, "sparse16"])
    arrays = beamsim.export(shards.path, tmp_path / "maps.h5")
    assert list(summary.unobserved) == ["avia+cast", TURNED] and arrays.unobserved == summary.unobserved
    depth = oracles.read_png(demo_file(summary.paths[1], "depth", 1)) / 256
    with h5py.File(arrays.paths[0]) as file:
        assert np.array_equal(file[TURNED][1], depth) and np.array_equal(depth, shards[1].depth(TURNED))

    # With the exported calibration, the pixels lead back to the sensor's own beams, two degrees apart.
    drive = summary.paths[1] / "train" / RAW.name
    lidar = kitti_calibration(drive / "calib_velo_to_cam.txt")
    projection = np.loadtxt(drive / "calib_cam_to_cam.txt", skiprows=2, usecols=range(1, 13)).reshape(3, 4)
    rows, columns = np.nonzero(depth)
    scaled = np.array([columns, rows, np.ones_like(rows)]) * depth[rows, columns]
    x, y, z = lidar["R"].T @ (np.linalg.solve(projection[:, :3], scaled - projection[:, 3:]) - lidar["T"])
    assert len(x) > 2000 and np.quantile(abs(np.degrees(np.arctan2(z, np.hypot(x, y))) % 2 - 1), 0.99) < 0.1
    assert len(set(beamsim.open_recordings(summary.paths[1])[0].sweep(1).channels)) in range(5, 17)
    with pytest.raises(beamsim.BeamsimError, match=r"must be built\. Run: beamsim build"):
        beamsim.export(shards.path, tmp_path / "maps", "xt32+forward1")


def test_sweeps_that_are_stamped_as_they_begin(demo_tree, tmp_path):
    """The car moves half a metre before the head faces forward, yet a scan and its pose are of one moment."""
    recording, street = beamsim.open_recordings(demo_tree)[0], make_street(0, 3 * SWEEP_SECONDS)
    for number in range(3):
        sweep = recording.sweep(number)
        rows = np.rec.fromarrays([*sweep.points.T, sweep.times + SWEEP_SECONDS / 2], names="x,y,z,time")
        np.save(put(tmp_path / f"lab/scans/{number}.npy", ""), rows)
    starts = street.poses((np.arange(3) - 0.5) * SWEEP_SECONDS)
    put(tmp_path / "lab/poses.txt", "\n".join(numbers(pose[:3]) for pose in starts))
    root = beamsim.export(tmp_path / "lab", tmp_path / "out", TURNED).paths[0] / "lab"
    rows, pose = np.load(root / "scans/1.npy"), np.loadtxt(root / "poses.txt")[1, 1:].reshape(3, 4)
    points = moved(pose, np.column_stack([rows[axis] for axis in "xyz"]))
    poles = street.boxes[street.kinds == POLE]
    near, on = (
        ((points > poles[:, None, :3] - margin) & (points < poles[:, None, 3:] + margin)).all(2).any(0)
        & (points[:, 2] > 0.3)
        for margin in ((0.8, 0.2, 0), 0.08)
    )
    assert on.sum() > 0.9 * near.sum() > 20 and not rows["time"].any()


def test_a_bag_gets_its_camera_and_poses(demo_tree, tmp_path):
    bags = pytest.importorskip("tests.support.bags")
    bag = bags.write_bag(
        tmp_path / "drive", "ros1", bags.kitti_messages(demo_tree / RAW, range(3), moving=True)
    )
    (source,) = beamsim.open_recordings(bag)
    root = beamsim.export(bag, tmp_path / "out", TURNED).paths[0] / "drive"
    cloud, real = PointCloud.from_path(root / "scans/0000000001.pcd"), source.sweep(1).deskewed().T
    points, (pose,) = (
        cloud.numpy(("x", "y", "z")),
        [row[1:] for row in np.loadtxt(root / "poses.txt") if row[0] == 1],
    )
    upright = points[moved(np.loadtxt(root / "sensor_to_source_lidar.txt"), points)[:, 2] > -1.4]
    assert median_gap(moved(pose.reshape(3, 4), upright), moved(source.pose(1), real)) < 0.06
    to_camera = source.rig(source.cameras[0], 1).lidar_to_camera
    assert median_gap(moved(np.loadtxt(root / "lidar_to_camera.txt"), upright), moved(to_camera, real)) < 0.06
    assert np.array_equal(beamsim.open_recordings(root)[0].sweep(1).deskewed().T, points)


def test_a_real_pcd_gets_the_new_rings_and_loses_its_stale_fields(real_data, tmp_path):
    (path,) = (
        beamsim.export(real_data / "pcd/vlp16_channel.pcd", tmp_path, "xt32+forward0.2")
        .paths[0]
        .rglob("*.pcd")
    )
    rows = PointCloud.from_path(path).pc_data
    assert rows.dtype.names == ("x", "y", "z", "intensity", "return_type", "channel", "time_stamp")
    elevations = np.degrees(np.arctan2(rows["z"], np.hypot(rows["x"], rows["y"])))
    assert len(rows) > 5000 and np.allclose(elevations, rows["channel"] - 16.0, atol=0.01)
