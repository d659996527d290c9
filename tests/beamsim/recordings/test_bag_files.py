"""Finding and opening bags, and what is made of whole ones."""

import pickle
import shutil
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from mcap.reader import make_reader
from pypcd4 import PointCloud

import beamsim
from beamsim import BeamsimError
from tests.support.bags import START, cloud, kitti_messages, stamped, typestore, write_bag

KINDS = ["ros1", "sqlite3", "mcap"]
OTHER_KINDS = ["ros1+bz2", "ros1+lz4", "sqlite3+message", "mcap+message", "mcap+storage", "ros1_mcap+zstd"]
OTHER_KINDS += ["ros2_mcap", "ros2_mcap+lz4", "ros2_mcap+unchunked"]


def points(seed, count=100):
    values = np.random.default_rng(seed).uniform(-20, 20, (count, 3)).astype("f4")
    return values.view([(axis, "f4") for axis in "xyz"]).ravel()


def clouds(numbers, count=100, **changes):
    return (cloud(points(number, count), START + number / 10, **changes) for number in numbers)


def built(source, out, **options):
    return beamsim.open_shards(beamsim.build(source, out, **options).path)


@pytest.fixture(params=["generated", "real"])
def drive(request):
    """A drive's folder, and the frames to write to a bag."""
    if request.param == "real":
        day = request.getfixturevalue("real_data") / "kitti_raw/2011_09_26"
        return day / "2011_09_26_drive_0005_sync", range(5)
    return request.getfixturevalue("demo_tree") / "2011_09_26/2011_09_26_drive_9001_sync", range(3)


@pytest.mark.parametrize("kind", KINDS)
def test_a_bag_gives_the_labels_of_the_drive_that_it_was_written_from(drive, kind, tmp_path):
    folder, numbers = drive
    path = write_bag(tmp_path / "drive", kind, kitti_messages(folder, numbers))
    (bag,), (kitti,) = beamsim.open_recordings(path), beamsim.open_recordings(folder)
    assert (bag.drive, bag.numbers, bag.lasers.key) == ("bag/drive", list(numbers), kitti.lasers.key)
    for number in numbers:
        assert np.array_equal(bag.sweep(number).points, kitti.sweep(number).points)
        assert np.array_equal(bag.sweep(number).channels, kitti.sweep(number).channels)


@pytest.mark.parametrize("kind", KINDS)
def test_with_times_and_odometry_its_depth_maps_are_nearly_the_drives(drive, kind, tmp_path):
    folder, numbers = drive
    expected = built(folder, tmp_path / "folder")
    agreement = {}
    for moving in (False, True):
        path = write_bag(tmp_path / f"{moving}", kind, kitti_messages(folder, numbers, moving, raw=moving))
        frame, truth = built(path, tmp_path / f"shards{moving}")[1], expected[1]
        assert np.array_equal(frame.image, truth.image)
        ours, theirs = frame.depth("sparse16"), truth.depth("sparse16")
        nearby = [np.roll(ours, (down, across), (0, 1)) for down in (-1, 0, 1) for across in (-1, 0, 1)]
        errors = abs(np.array(nearby) - theirs)[:, theirs > 0]
        agreement[moving] = np.mean(errors[4] < 0.02), np.mean(errors.min(axis=0) < 0.02)
    # The drive is deskewed by the rates that OXTS measured, and the bag by those between its poses.
    assert agreement[False][0] < 0.5 and agreement[True][0] > 0.8 and agreement[True][1] > 0.99


@pytest.mark.parametrize("kind", KINDS + OTHER_KINDS)
def test_any_frame_can_be_read_from_any_thread_after_pickling(kind, tmp_path):
    path = write_bag(tmp_path / "50% of a drive", kind, clouds(range(30), 9000))
    bag = pickle.loads(pickle.dumps(beamsim.open_recordings(path)[0]))
    numbers = np.random.default_rng(0).permutation(30).tolist()
    with ThreadPoolExecutor(4) as pool:
        for number, file in zip(numbers, pool.map(bag.read_scan, numbers), strict=True):
            assert np.array_equal(file.rows, points(number, 9000))


@pytest.mark.parametrize("kind", KINDS)
def test_indexing_keeps_little_and_copies_no_cloud(kind, tmp_path):
    noise = [stamped("/imu", "Imu", START + tick / 1000, "imu") for tick in range(3000)]
    path = write_bag(tmp_path / "drive", kind, [*clouds(range(5), 200_000), *noise])
    beamsim.open_recordings(path)
    tracemalloc.start()
    beamsim.open_recordings(path)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < points(0, 200_000).nbytes / 2


@pytest.mark.parametrize(("kind", "suffix"), [("sqlite3", "db3"), ("mcap", "mcap")])
def test_the_pieces_of_a_folder_are_one_drive(kind, suffix, tmp_path):
    (folder := tmp_path / "in/drive").mkdir(parents=True)
    for count in range(11):
        (piece,) = write_bag(tmp_path / str(count), kind, clouds([count])).glob(f"*.{suffix}")
        piece.rename(folder / f"drive_{count}.{suffix}")
    (bag,) = beamsim.open_recordings([tmp_path / "in", folder])
    assert [bag.read_scan(number).rows[0] for number in bag.numbers] == [points(n)[0] for n in range(11)]
    (lone,) = beamsim.open_recordings(folder / f"drive_3.{suffix}")
    assert (lone.name, lone.numbers) == ("drive_3", [0])

    folder = folder.rename(tmp_path / "renamed")
    assert len(beamsim.open_recordings(folder)) == 11
    listed = "".join(f"    - drive_{count}.{suffix}\n" for count in range(11))
    (folder / "metadata.yaml").write_text(f"rosbag2_bagfile_information:\n  relative_file_paths:\n{listed}")
    assert [bag.numbers for bag in beamsim.open_recordings(folder)] == [list(range(11))]


def test_several_lidars_are_never_guessed_between(tmp_path):
    topics = [*clouds([0], topic="/front/points"), *clouds([1, 2], topic="/rear/points")]
    path = write_bag(tmp_path / "car", "ros1", topics)
    for wanted in (None, "points"):
        with pytest.raises(BeamsimError, match=r"/front/points, /rear/points\. Choose one with `lidar`"):
            beamsim.open_recordings(path, lidar=wanted)
    for wanted in ("rear", "/rear/points", "rear/points"):
        (bag,) = beamsim.open_recordings(path, lidar=wanted)
        assert (bag.name, bag.numbers) == ("car_rear_points", [0, 1])


@pytest.mark.parametrize("kind", [*KINDS, "ros1+lz4", "ros2_mcap+zstd"])
def test_broken_files_get_a_short_error_that_names_them(kind, tmp_path):
    path = write_bag(tmp_path / "drive", kind, clouds(range(8), 2000))
    file = next(path.glob("drive*")) if path.is_dir() else path
    whole, random = file.read_bytes(), np.random.default_rng(0)
    for length in (0, 5, 5000, len(whole) // 2):
        file.write_bytes(whole[:length])
        with pytest.raises(
            BeamsimError, match=f"{file.name}: the bag is damaged, cut short or not indexed"
        ) as error:
            beamsim.open_recordings(path)
        assert len(str(error.value)) < len(str(file)) + 200
    for start in [*random.integers(0, 5000, 30), *random.integers(len(whole) - 3000, len(whole) - 8, 30)]:
        file.write_bytes(whole[:start] + random.bytes(8) + whole[start + 8 :])
        try:
            (bag,) = beamsim.open_recordings(path)
            assert all(len(bag.read_scan(number).rows) for number in bag.numbers)
        except BeamsimError as error:
            assert "drive" in str(error)


def test_a_chunks_checksum_is_checked(tmp_path):
    path = write_bag(tmp_path / "drive", "ros2_mcap", clouds([0]))
    path.write_bytes(path.read_bytes().replace(points(0)[50].tobytes(), bytes(12)))
    with pytest.raises(BeamsimError, match="checksum is wrong"):
        beamsim.open_recordings(path)[0].sweep(0)


def test_a_bag_compressed_as_a_whole_is_told_to_be_unpacked(tmp_path):
    with pytest.raises(BeamsimError, match="zstd -d"):
        beamsim.open_recordings(write_bag(tmp_path / "drive", "sqlite3+file", clouds([0])))


def test_bags_that_cant_be_read_stop_nothing_else(demo_tree, tmp_path, monkeypatch):
    day = shutil.copytree(
        demo_tree / "2011_09_26", tmp_path / "day", ignore=shutil.ignore_patterns("*_900[23]_*")
    )
    (day / "broken.bag").write_bytes(b"#ROSBAG V2.0\n")
    summary = beamsim.build([day, day / "broken.bag"], tmp_path / "shards")
    assert summary.frames == 3 and "rosbag reindex" in summary.manifest.remarks[0]
    monkeypatch.setitem(sys.modules, "rosbags", None)
    assert beamsim.build(day, tmp_path / "shards").frames == 3
    with pytest.raises(BeamsimError, match=r'broken.bag: .* pip install "\.\[ros\]"'):
        beamsim.open_recordings(day / "broken.bag")


def test_a_bag_without_clouds_says_what_it_has(tmp_path):
    with pytest.raises(
        BeamsimError, match="no topic holds a sensor_msgs/PointCloud2; it has sensor_msgs/msg/Imu"
    ):
        beamsim.open_recordings(write_bag(tmp_path / "drive", "mcap", [stamped("/imu", "Imu", START, "imu")]))


def test_real_packets(samples):
    with pytest.raises(BeamsimError, match=r"/velodyne_packets holds raw packets.*PointCloud2.*driver"):
        beamsim.open_recordings(samples / "bags/packets_only")


def test_real_ouster(samples, tmp_path):
    path = samples / "bags/ouster/test.mcap"
    with path.open("rb") as file:
        *_, (_, _, message) = make_reader(file).iter_messages(["/os1_cloud_node/points"])
    data = typestore(True).deserialize_ros1(message.data, "sensor_msgs/msg/PointCloud2").data.reshape(-1, 48)
    (bag,) = beamsim.open_recordings(path)
    sweep = bag.sweep(1)
    assert np.array_equal(sweep.points, data[:, :12].view("f4"))
    hit = sweep.channels >= 0
    assert hit.mean() > 0.3 and np.array_equal(sweep.channels[hit], 63 - data[hit, 26])
    assert np.ptp(sweep.times) == pytest.approx(0.1, abs=0.002)
    assert (abs(bag.forward), bag.cameras, bag.unmet_need) == (180, ["camera"], None)
    assert len(beamsim.calibrate(path)) == 64

    summary = beamsim.build(path, tmp_path / "shards")
    assert (summary.frames, beamsim.build(path, tmp_path / "shards").reused) == (2, 2)
    beamsim.export(path, tmp_path / "export", ["sparse16"])
    exported = PointCloud.from_path(tmp_path / "export/sparse16/test/scans/0000000001.pcd").pc_data
    expected = sweep.select("sparse16").fields
    assert exported.dtype.names == expected.dtype.names and len(set(exported["ring"])) == 16
    assert all(np.array_equal(exported[name], expected[name]) for name in expected.dtype.names)


def test_a_choice_may_be_meant_for_one_source_only(demo_tree, tmp_path):
    topics = [*clouds([0], topic="/front/points"), *clouds([1], topic="/rear/points")]
    bags = [write_bag(tmp_path / "car", "ros1", topics), write_bag(tmp_path / "cart", "ros1", clouds([0]))]
    kitti = shutil.copytree(demo_tree, tmp_path / "kitti", ignore=shutil.ignore_patterns("image_02"))
    assert beamsim.open_recordings(kitti)[0].cameras == ["image_02", "image_03"]
    car, cart, *drives = beamsim.open_recordings([*bags, kitti], lidar="rear", camera="image_03")
    assert (car.name, car.unmet_need, cart.name, cart.unmet_need) == ("car_rear_points", None, "cart", None)
    assert [drive.cameras for drive in drives] == [["image_03"]] * 3

    summary = beamsim.build(bags, tmp_path / "out", "range50", lidar="rear")
    (remark,) = summary.manifest.remarks
    assert summary.frames == 2 and "was ignored" in remark and "cart.bag" in remark

    with pytest.raises(BeamsimError, match=r"this recording\. Choose from /front/points, /rear/points"):
        beamsim.open_recordings(bags, lidar="roof")
    with pytest.raises(BeamsimError, match=r"matches nothing in this recording\. Choose from image_02"):
        beamsim.open_recordings(demo_tree, camera="front")
