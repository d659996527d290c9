"""`predict` with its default model, from each kind of source."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import beamsim
from tests.support import nuscenes, oracles, trees
from tests.support.trees import DRIVE, RIG, demo_file, numbers, put

pytest.importorskip("torch")
FILES = ["0000000000.png", "0000000000.preview.png", "0000000000.uncertainty.png"]


def run(*arguments, status=0):
    result = trees.run(*arguments)
    assert result.exit_code == status, result.output
    return result.output


def names(folder):
    return sorted(path.name for path in Path(folder).rglob("*") if path.is_file())


@pytest.fixture(autouse=True)
def drive(demo_tree, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for number in (0, 1):
        put(Path(f"drive/scans/{number:010d}.bin"), demo_file(demo_tree, "scan", number))
        put(Path(f"drive/rgb/{number:010d}.png"), demo_file(demo_tree, "image", number))
    put(Path("drive/intrinsics.txt"), numbers(RIG.intrinsics))
    put(Path("drive/lidar_to_camera.txt"), numbers(RIG.lidar_to_camera))


def test_a_scan_gives_the_same_depth_however_its_calibration_is_named(demo_tree):
    scan = demo_file(demo_tree, "scan"), "--image", demo_file(demo_tree, "image")
    put(Path("camera_to_lidar.txt"), numbers(np.linalg.inv(RIG.lidar_to_camera)))
    ways = [
        ["drive/scans/0000000000.bin"],
        ["drive/scans/0000000000.bin", *scan[1:]],
        [*scan, "--calibration", "drive/intrinsics.txt", "--calibration", "drive/lidar_to_camera.txt"],
        [*scan, "--intrinsics", "drive/intrinsics.txt", "--calibration", "camera_to_lidar.txt"],
        [*scan, *(f"--calibration={file}" for file in sorted(demo_tree.glob("*/calib_*.txt")))],
        ["drive", "--frames", "0"],
    ]
    maps = []
    for place, way in enumerate(ways):
        assert "Wrote 1 depth map" in run("predict", *way, "--out", place)
        assert names(str(place)) == FILES
        maps.append(oracles.read_png(next(Path(str(place)).rglob(FILES[0]))) / 256)
    assert max(np.abs(each - maps[0]).mean() for each in maps) < 0.01
    truth = oracles.read_png(demo_file(demo_tree, "target"))[200:] / 256
    assert np.median(np.abs(maps[0][200:] - truth)) < 0.2


def test_a_scan_in_a_dataset_finds_its_calibration_and_takes_an_image(demo_tree):
    run("predict", demo_file(demo_tree, "scan"), "--image", demo_file(demo_tree, "image"))
    sky = oracles.read_png("predictions/0000000000.preview.png")[:80]
    assert sky.shape[1] == 1242 and sky.std() > 5


def predicted(*arguments):
    """The one depth map that the command writes, in metres."""
    shutil.rmtree("out", ignore_errors=True)
    run("predict", *arguments, "--format", "npy", "--out", "out")
    return np.load(min(Path("out").rglob("*.npy"), key=lambda path: len(path.name)))


def test_a_scan_in_a_dataset_is_completed_with_its_own_image(demo_tree):
    scan, image = demo_file(demo_tree, "scan", 1), demo_file(demo_tree, "image", 1)
    assert np.array_equal(predicted(scan), predicted(scan, "--image", image))


def test_an_image_of_a_dataset_chooses_its_camera(demo_tree):
    root = Path("kitti", DRIVE[:10], DRIVE)
    scan, right = root / "velodyne_points/data/0000000000.bin", root / "image_03/data/0000000000.png"
    put(scan, demo_file(demo_tree, "scan"))
    for image in (root / "image_02/data/0000000000.png", right):
        put(image, demo_file(demo_tree, "image"))
    of_the_right = predicted(scan, "--camera", "image_03")
    assert np.array_equal(predicted(scan, "--image", right), of_the_right)
    assert not np.array_equal(predicted(scan), of_the_right)


def test_a_scan_among_tables_is_the_one_that_was_named():
    for number, metres in enumerate((10, 20, 30)):
        wall = np.zeros((900, 5), np.float32)
        wall[:, 0], wall[:, 1:3] = metres, np.random.default_rng(0).uniform(-2, 2, (900, 2))
        put(Path(f"nuscenes/samples/LIDAR_TOP/{number}.pcd.bin"), wall.tobytes())
    nuscenes.write_tables(Path("nuscenes"), RIG.lidar_to_camera, RIG.intrinsics, 2)
    depth = predicted("nuscenes/samples/LIDAR_TOP/1.pcd.bin", "-m", "nearest")
    assert np.median(depth) == pytest.approx(20, abs=0.5)
    assert "--calibration" in run("predict", "nuscenes/samples/LIDAR_TOP/2.pcd.bin", status=1)


def test_depth_maps_beside_a_scan_do_not_take_its_place():
    alone = predicted("drive/scans/0000000000.bin", "-m", "nearest")
    Path("drive/depth").mkdir()
    beamsim.write_depth("drive/depth/0000000000.png", np.ones(alone.shape))
    assert np.array_equal(predicted("drive/scans/0000000000.bin", "-m", "nearest"), alone)


def test_stated_intrinsics_come_before_those_of_a_calibration():
    scan = "drive/scans/0000000000.bin", "--image", "drive/rgb/0000000000.png", "-m", "nearest"
    scan += "--intrinsics", "500,500,620,180", "--calibration", "drive/lidar_to_camera.txt"
    assert np.array_equal(predicted(*scan, "--calibration", "drive/intrinsics.txt"), predicted(*scan))


def test_an_image_takes_a_depth_unit_and_a_camera_file():
    beamsim.write_depth("mm.png", np.full((375, 1242), 5000, np.uint16))
    camera = f"K: {RIG.intrinsics.ravel().tolist()}\nimage_height: 375\nimage_width: "
    image = "drive/rgb/0000000000.png", "--depth", "mm.png", "--depth-unit", "mm", "--intrinsics"
    put(Path("camera.yaml"), f"{camera}1242")
    assert np.median(predicted(*image, "camera.yaml")) == pytest.approx(5, abs=0.2)
    put(Path("camera.yaml"), f"{camera}1280")
    assert "is for 1280x375" in run("predict", *image, "camera.yaml", status=1)
    assert "in pixels" in run("predict", *image, "0.58,1.92,0.5,0.5", status=1)


def test_depth_beyond_a_png_names_the_format_that_holds_it():
    beamsim.write_depth("cm.png", np.full((375, 1242), 30000, np.uint16))
    image = "drive/rgb/0000000000.png", "--depth", "cm.png", "--depth-unit", "cm"
    assert "--format npy" in run("predict", *image, status=1)
    assert np.median(predicted(*image)) == pytest.approx(300, rel=0.05)


def test_the_preview_is_grey_exactly_where_the_model_guesses():
    run("predict", "drive/scans/0000000000.bin", "--format", "npy")
    depth, uncertainty = (np.load(f"predictions/0000000000.{end}") for end in ("npy", "uncertainty.npy"))
    panel = oracles.read_png("predictions/0000000000.preview.png")[375:750]
    assert np.array_equal((panel == 128).all(axis=2), uncertainty > 0.1 * depth)
    assert (panel[:80] == 128).all()


def test_a_folder_skips_a_damaged_frame_and_keeps_no_stale_files():
    assert "Wrote 2 depth maps" in run("predict", "drive", "--out", "drive/dense")
    assert "--overwrite" in run("predict", "drive", "--out", "drive/dense", status=1)
    put(Path("drive/scans/0000000001.bin"), b"broken")
    output = run("predict", "drive", "--out", "drive/dense", "--overwrite", "-m", "nearest", status=3)
    assert "Skipped 1 frame" in output and "0000000001.bin" in output
    assert names("drive/dense") == FILES[:2]


def test_scans_without_a_camera_get_a_virtual_one():
    shutil.copytree("drive/scans", "bare/scans")
    assert "virtual" in run("predict", "bare", "--frames", "0")
    assert oracles.read_png(next(Path("predictions").rglob(FILES[0]))).shape == (720, 1280)
    assert "--calibration" in run("predict", "bare/scans/0000000000.bin", status=1)


@pytest.mark.parametrize("format", ["png", "npy", "kitti"])
def test_saved_predictions_score_as_the_model_does(demo_shards, format):
    frames = demo_shards, "--drive", DRIVE, "--frames", "0", "--variants", "sparse16"
    run("predict", *frames, "--format", format)
    assert sum(".uncertainty." in name for name in names("predictions")) == 1
    table = run("evaluate", *frames, "-m", "bundled", "--predictions", "predictions")
    rows = [line.split() for line in table.splitlines()]
    live, saved = (float(row[3]) for row in rows if row[1:3] == ["sparse16", "1"])
    assert saved == pytest.approx(live, abs=1)
    run("predict", *frames, "--format", format, "-m", "nearest", "--overwrite")
    assert not any(".uncertainty." in name for name in names("predictions"))


@pytest.mark.parametrize(
    ("arguments", "status", "remedy"),
    [
        (["drive/rgb/0000000000.png"], 1, "--depth"),
        (["drive", "--variants", "sparse16"], 2, "goes with shards"),
        (["drive", "--format", "kitti"], 1, "png or npy"),
        (["drive", "--frames", "7"], 1, "Choose others"),
        (["drive/scans/0000000000.bin", "--calibration", "drive/intrinsics.txt"], 1, "4x4 transform"),
        (["drive/scans/0000000000.bin", "--calibration", "drive/lidar_to_camera.txt"], 1, "intrinsics"),
        (["drive/scans/0000000000.bin", "--out", "drive/rgb", "--overwrite"], 1, "its own input"),
        (["drive/scans/0000000000.bin", "--out", "drive/intrinsics.txt"], 1, "Choose a folder"),
    ],
)
def test_mistakes_give_the_remedy_and_write_nothing(arguments, status, remedy):
    before = names(".")
    assert remedy in run("predict", *arguments, status=status)
    assert names(".") == before


def test_real_scans_with_their_own_calibration_files(real_data, samples):
    objects, pandar = real_data / "kitti_object/training", samples / "pandar64/with_camera"
    scans = {
        (1242, 375): [
            objects / name for name in ("velodyne/000001.bin", "image_2/000001.png", "calib/000001.txt")
        ],
        beamsim.read_image(pandar / "calib.jpg").shape[1::-1]: [
            pandar / f"calib.{end}" for end in ("pcd", "jpg", "txt")
        ],
    }
    for size, (scan, image, calibration) in scans.items():
        run("predict", scan, "--image", image, "--calibration", calibration)
        depth = oracles.read_png(f"predictions/{scan.stem}.png") / 256
        assert depth.shape[::-1] == size and 3 < np.median(depth[-20:]) < 12
