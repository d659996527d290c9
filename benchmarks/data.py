"""The folder of samples that every section reads, and a stand-in for it that is made from the demo."""

import shutil

DAY = "2011_09_26"
_MARKER = "SYNTHETIC.txt"


class Skipped(Exception):
    """Why a section (when raised) or a row (when yielded) is left out."""


def is_demo(data):
    return (data / _MARKER).exists()


def sized(data, real, demo):
    return demo if is_demo(data) else real


def samples_beside(data):
    return data.with_name("samples")


def link(path, target):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.symlink_to(target)


def write_stand_in(data):
    """One generated drive, under the names and frame numbers that the real KITTI samples have."""
    import beamsim

    demo = beamsim.write_demo(data.with_name("demo"), drives=1, frames=20)
    (raw,), (maps,) = demo.glob(f"{DAY}/*_sync"), demo.glob("train/*_sync")
    for source, folder, drive, numbers in (
        (raw, f"kitti_raw/{DAY}", "0001", range(5, 17)),
        (raw, f"kitti_raw/{DAY}", "0005", range(20)),
        (raw, f"kitti_raw/{DAY}", "0009", range(8)),
        (maps, "kitti_depth/train", "0001", range(5, 17)),
        (raw, f"kitti_projected/{DAY}", "0005", range(20)),
        (maps, "kitti_projected/train", "0005", range(20)),
    ):
        lacking = {"channels"} | ({"velodyne_points", "groundtruth"} if "projected" in folder else set())
        for file in source.rglob("*.*"):
            name = file.relative_to(source)
            is_wanted = int(file.stem) in numbers if file.stem.isdigit() else file.name != _MARKER
            if is_wanted and not lacking & set(name.parts):
                link(data / folder / f"{DAY}_drive_{drive}_sync" / name, file)
    for calibration in demo.glob(f"{DAY}/calib_*"):
        for folder in ("kitti_raw", "kitti_projected"):
            shutil.copy(calibration, data / folder / DAY)
    shutil.copy(demo / _MARKER, data)
