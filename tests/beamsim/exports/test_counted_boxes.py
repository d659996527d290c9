"""nuScenes and Argoverse 2, whose labels count the points in each box, with selected and cast variants."""

import json
import shutil

import numpy as np
import pytest

import beamsim
from tests.beamsim.exports.test_cast_exports import TURNED, median_gap
from tests.beamsim.exports.test_nuscenes_export import LABELS, SCANS, write_dataset
from tests.support.boxes import count_in_box, moved, quaternion_pose
from tests.support.nuscenes import AT_SWEEP, write_real_annotations


def nuscenes_sweep(root):
    """The key frame's rows, and its points in the world."""
    rows = np.fromfile(root / SCANS[0], "f4").reshape(-1, 5)
    mount = json.loads((root / "v1.0-mini/calibrated_sensor.json").read_text())[0]
    return rows, moved(AT_SWEEP @ quaternion_pose(mount["rotation"], mount["translation"]), rows)


def test_nuscenes(real_data, tmp_path):
    write_dataset(source := tmp_path / "in", real_data)
    stated = write_real_annotations(real_data, source)
    full = shutil.copytree(source / "v1.0-mini", source / "v1.0-trainval") / "sample_annotation.json"
    full.write_text(json.dumps(json.loads(full.read_text())[::-1]))
    selected, cast = beamsim.export(source, tmp_path / "out", ["sparse8", TURNED]).paths
    table = "v1.0-mini/sample_annotation.json"
    assert (selected / table).read_bytes() == (source / table).read_bytes()
    rows, points = nuscenes_sweep(cast)
    boxes = json.loads((cast / table).read_text())
    counts = [
        count_in_box(
            points, quaternion_pose(box["rotation"], box["translation"]), np.take(box["size"], (1, 0, 2))
        )
        for box in boxes
    ]
    assert [box["num_lidar_pts"] for box in boxes] == counts != stated and sum(counts) > 100
    assert json.loads((cast / full.relative_to(source)).read_text()) == boxes[::-1]
    assert len({path.read_text() for path in cast.glob("*/calibrated_sensor.json")}) == 1
    assert median_gap(points, nuscenes_sweep(source)[1]) < 0.2
    assert np.allclose(
        np.degrees(np.arctan2(rows[:, 2], np.hypot(rows[:, 0], rows[:, 1]))), 2 * rows[:, 4] - 15, atol=0.01
    )
    labels = np.fromfile(cast / LABELS["lidarseg"], "u1")
    assert len(labels) == len(rows) and np.array_equal(
        np.load(cast / LABELS["panoptic"])["data"], labels.astype(int) * 1000
    )
    (recording,) = beamsim.open_recordings(cast)
    assert np.array_equal(recording.sweep(0).channels, rows[:, 4]) and len(recording.lasers) == 16


def test_argoverse(samples, tmp_path):
    feather = pytest.importorskip("pyarrow.feather")
    (source,), time = (samples / "argoverse2").glob("sensor/val/*"), 315966265259836000
    trees = beamsim.export(source, tmp_path, ["sparse8", "at128+height1.2+forward2+yaw20+pitch-4"]).paths

    def read(log, name):
        return feather.read_table(log / f"{name}.feather").to_pandas()

    def pose(row):
        return quaternion_pose([row.qw, row.qx, row.qy, row.qz], [row.tx_m, row.ty_m, row.tz_m])

    real, stated = read(source, f"sensors/lidar/{time}"), read(source, "annotations")
    selected, log = (tree / "val" / source.name for tree in trees)
    assert read(selected, "annotations").equals(stated)
    scan, boxes = read(log, f"sensors/lidar/{time}"), read(log, "annotations")
    points, own = scan[["x", "y", "z"]].to_numpy(float), boxes[boxes.timestamp_ns == time]
    counts = [
        count_in_box(points, pose(box), (box.length_m, box.width_m, box.height_m)) for box in own.itertuples()
    ]
    assert own.num_interior_pts.tolist() == counts and sum(counts) > 500
    assert scan.dtypes.equals(real.dtypes)
    assert boxes.drop(columns="num_interior_pts").equals(stated.drop(columns="num_interior_pts"))

    ahead = real[(real.x > 10) & (abs(real.y) < real.x / 2)][["x", "y", "z"]].to_numpy(float)
    assert median_gap(ahead, points) < 0.15 and not scan.offset_ns.any()
    mounts = read(log, "calibration/egovehicle_SE3_sensor").set_index("sensor_name")
    x, y, z = moved(np.linalg.inv(pose(mounts.loc["up_lidar"])), points).T
    (recording,) = beamsim.open_recordings(trees[1])
    beams = np.take(recording.lasers.elevations, scan.laser_number)
    assert np.quantile(abs(np.degrees(np.arctan2(z, np.hypot(x, y))) - beams), 0.99) < 0.05  # Half floats.
    assert np.array_equal(recording.sweep(0).channels, scan.laser_number) and scan.laser_number.max() > 64
