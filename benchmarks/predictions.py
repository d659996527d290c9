"""Scoring saved predictions. The baseline decodes the predictions and their ground truth."""

import beamsim

from .data import link, sized
from .harness import per_item

DRIVE = "2011_09_26_drive_0001_sync"


def rows(data, scratch):
    """The selection's layout, with drive 0001's 12 frames over and over, in drives of 100 frames."""
    count = sized(data, 1000, 100)
    source = beamsim.build([data / "kitti_raw", data / "kitti_depth"], scratch / "source").path
    real = beamsim.select_frames(source, drives=[DRIVE], camera="image_02", numbers=range(5, 17))
    beamsim.predict_shards(real, "linear", scratch / "predicted", "sparse16")
    maps = next((data / "kitti_depth").rglob(f"{DRIVE}/proj_depth"))
    for index in range(count):
        record = real.records[index % len(real)]
        name, file = (
            f"2011_09_26_drive_{index // 100:04d}_sync_{{}}_{index:010d}_image_02",
            f"{record.number:010d}.png",
        )
        for folder, part in ("velodyne_raw", "velodyne_raw"), ("groundtruth_depth", "groundtruth"):
            link(scratch / f"in/{folder}/{name.format(folder)}.png", maps / part / "image_02" / file)
        link(scratch / f"saved/{name.format('image')}.png", scratch / f"predicted/sparse16/{record.id}.png")
        (scratch / "in/intrinsics").mkdir(exist_ok=True)
        intrinsics = " ".join(map(str, real.shards[record.id].intrinsics.ravel()))
        (scratch / f"in/intrinsics/{name.format('image')}.txt").write_text(intrinsics)
    shards = beamsim.build(scratch / "in", scratch / "shards", images=False).path

    def score(variant):
        result = beamsim.evaluate(shards, variants=variant, predictions=scratch / "saved")
        assert result.scores[0].frames == count

    def decode(folder):
        for path in (scratch / folder).iterdir():
            beamsim.read_depth(path)

    scoring, sensor, decoding = per_item(
        [None],
        lambda _: score("sparse16"),
        lambda _: score("vlp16"),
        lambda _: (decode("saved"), decode("in/groundtruth_depth")),
        rounds=1,
    )
    yield f"`evaluate --predictions`, {count:,} PNGs", scoring, None, decoding
    yield "the same of `vlp16`, on the pixels that sensors share", sensor, None, decoding
