import csv
from pathlib import Path

import numpy as np
import pytest

import beamsim
from beamsim.demo.rays import cast
from beamsim.demo.street import LIDAR_HEIGHT, make_street
from beamsim.geometry.motion import SWEEP_SECONDS
from beamsim.objects.results import LabelledObject, Misses, Returns
from beamsim.variants.rays import rays_of
from tests.support import oracles
from tests.support.boxes import in_object_boxes, in_tracklets, moved
from tests.support.trees import RAW, demo_file, one_drive, run


def test_selected_counts_are_those_of_the_kept_lasers(real_data):
    root = real_data / "kitti_object/training"
    counts, expected = beamsim.count_object_returns(root, "sparse8"), []
    for stem in ("000000", "000001", "000006"):
        kept = oracles.channels_by_order(oracles.read_scan(root / f"velodyne/{stem}.bin")) % 8 == 0
        expected += [(inside.sum(), inside[kept].sum()) for inside in in_object_boxes(root, stem)[1]]
    assert [(each.recorded, each.returns["sparse8"].inside) for each in counts.objects] == expected
    assert counts.share("sparse8") == np.mean([kept < 5 for _, kept in expected]) > 0


def test_casting_the_source_again_finds_about_its_own_returns(demo_tree):
    variants = ["cast", "at128", "at128+yaw180", "sparse64+range30"]
    counts = beamsim.count_object_returns(demo_tree / RAW, variants, sample=1)
    for each in counts.objects:
        if each.recorded > 100:
            assert each.returns["cast"].inside == pytest.approx(each.recorded, rel=0.15)
    assert "at128+cast" in counts.variants and counts.share("at128", far=40) == 0
    behind, short = counts.misses("at128+yaw180"), counts.misses("sparse64+range30", near=35)
    assert behind.objects == behind.missed == behind.outside_field > 5
    assert short.objects == short.outside_field > 0


def test_objects_are_counted_fairly():
    cases = [(4, Returns(9, 0, False)), (9, Returns(5, 0, False)), (9, Returns(4, 0, False))]
    cases += [(9, Returns(4, 1, False)), (9, Returns(0, 0, True))]
    objects = [LabelledObject("a/0", "Car", 20.0, recorded, {"vlp16": own}) for recorded, own in cases]
    counts = beamsim.ObjectReturns(objects, ["vlp16"], [20.0], 5, False, {})
    assert counts.misses("vlp16", near=20) == Misses(
        objects=4, missed=3, outside_field=1, uncertain=1, left_out=1
    )
    assert "75% (3/4)" in str(counts) and "1 at 20 m or more" in str(counts)


def test_two_lidars_objects_count_once(samples):
    pytest.importorskip("pyarrow")
    counts = beamsim.count_object_returns(samples / "argoverse2", "sparse16", sample=1)
    assert len(counts.objects) == 81 and "up_lidar" in counts.objects[0].frame
    cars = beamsim.count_object_returns(
        samples / "argoverse2", "sparse16", categories=["regular_vehicle"], ahead=90
    )
    assert {each.category for each in cars.objects} == {"REGULAR_VEHICLE"} and len(cars.objects) < 81


def test_the_command_writes_tables_and_lists_a_damaged_frame(demo_tree, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    demo_file(one_drive(demo_tree, tmp_path / "in"), "scan", 1).write_bytes(b"short")
    result = run("objects", "in", "--sparse", "64,4", "--distances", "30", "-o", "a.csv", "-o", "a.md")
    assert result.exit_code == 3 and "Skipped 1 frame" in result.output and "SYNTHETIC" in result.output
    rows = list(csv.DictReader(Path("a.csv").read_text().splitlines()))
    whole, near, far = (row for row in rows if row["variant"] == "sparse4")
    assert int(whole["missed"]) == int(near["missed"]) + int(far["missed"]) > 0
    cell = f"({whole['missed']}/{whole['objects']})"
    assert cell in result.output and cell in Path("a.md").read_text()
    assert "--overwrite" in run("objects", "in", "--sparse", "4", "-o", "a.csv").output


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        ("train", {}, "has labelled objects"),
        (RAW, {"categories": ["Tram"]}, "Choose among Car"),
        (RAW, {"distances": [-1]}, "metres above 0"),
        (RAW, {"min_returns": 0}, "at least 1"),
    ],
)
def test_refusals(demo_tree, source, options, message):
    with pytest.raises(beamsim.BeamsimError, match=message):
        beamsim.count_object_returns(demo_tree / source, "sparse16", **options)


@pytest.mark.parametrize("name", ["xt32+height0.6+forward2", "at128+cast"])
def test_cast_counts_are_near_those_of_the_true_sensor(demo_tree, name):
    """The truth is the same rays, cast exactly at the street that the demo was made from."""
    street, variant = make_street(0, 3 * SWEEP_SECONDS), beamsim.parse_variant(name)
    recording = beamsim.open_recordings(demo_tree)[0]
    directions = rays_of(variant, variant.cast_sensor(None, variant.step), 0).directions
    mount = variant.mount.to_source(0, variant.mount.height - LIDAR_HEIGHT if variant.mount.height else 0)
    pose, zeros = (street.poses(np.zeros(1))[0] @ mount).astype("f4"), np.zeros(len(directions), "f4")
    origins, turned = pose[:3, 3:] + zeros, np.ascontiguousarray(pose[:3, :3] @ directions.T)
    reach, _ = cast(origins, turned, zeros, street.boxes, street.velocities)
    points = moved(mount, directions[reach < 80] * reach[reach < 80, None])
    true = np.sum(in_tracklets(demo_tree / RAW / "tracklet_labels.xml", 0, points), axis=1)

    objects = beamsim.count_object_returns(recording.path, name, sample=1).objects
    counted = np.array([each.returns[name].inside for each in objects])
    assert np.allclose(counted[true > 100], true[true > 100], rtol=0.2) and (true > 100).sum() > 2
    assert ((counted < 5) == (true < 5)).mean() > 0.8
