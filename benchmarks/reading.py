"""Reading random samples at 640x192, against the same work on KITTI's files."""

from functools import partial

import cv2
import numpy as np
from PIL import Image

import beamsim

from . import plain, trees
from .data import sized
from .harness import per_item

SIZE = (640, 192)


def rows(data, scratch):
    import torch

    from reslan_models import Augmentation, DepthDataset

    torch.set_num_threads(1)
    cv2.setNumThreads(1)
    count = sized(data, 600, 100)
    official = data / "kitti_depth/train/2011_09_26_drive_0001_sync/proj_depth"
    parts = {
        "maps": sorted(official.glob("velodyne_raw/image_02/*")),
        "targets": sorted(official.glob("groundtruth/image_02/*"))[:12],
        "images": sorted(data.glob("kitti_raw/*/*0005*/image_02/data/*.png"))[:12],
    }
    files = list(zip(*parts.values(), strict=True))
    order = np.random.default_rng(0).permutation(count)[: count // 20].tolist()
    source = trees.kitti_tree(scratch / "source", count, **parts)
    small = beamsim.open_shards(beamsim.build(source, scratch / "small", image_size=SIZE).path)
    full = beamsim.open_shards(beamsim.build(source, scratch / "full").path)
    shard, sample_bytes = small.files[0].path, SIZE[0] * SIZE[1] * 5 + 19_000 * 7

    def read(shards, variant, index):
        frame = shards[index].resized(SIZE)
        return frame.image, frame.target, frame.depth(variant)

    def baseline(index):
        return np.fromfile(shard, np.uint8, sample_bytes, offset=index % 100 * sample_bytes)

    built, unbuilt, encoded, rival, least = per_item(
        order,
        partial(read, small, "sparse16"),
        partial(read, small, "sparse21+range30"),
        partial(read, full, "sparse16"),
        lambda index: from_files(*files[index % 12]),
        baseline,
    )
    yield "a sample from 640x192 shards", built, rival, least
    yield "the same, a variant that wasn't built", unbuilt, rival, least
    yield "the same, from shards without `--image-size`", encoded, rival, None
    checked, decoded = per_item(
        [full.path], beamsim.verify, lambda _: [decode(*parts) for parts in files], rounds=1
    )
    yield "`verify`, one frame", checked / count, None, decoded / len(files)
    dataset = DepthDataset(small, ["sparse16"], augmentation=Augmentation())
    yield (
        "`DepthDataset` with augmentation",
        *per_item(
            order, dataset.__getitem__, lambda index: augmented(*from_files(*files[index % 12])), baseline
        ),
    )


def decode(depth, target, image):
    return beamsim.read_depth(target), beamsim.read_image(image)


def from_files(depth, target, image):
    picture = cv2.resize(np.array(Image.open(image)), SIZE, interpolation=cv2.INTER_AREA)
    (filtered,) = plain.filter_depth(np.array(Image.open(depth)))
    return picture, plain.resize_depth(np.array(Image.open(target)), SIZE), plain.resize_depth(filtered, SIZE)


def augmented(image, target, depth):
    """Colour jitter, a random crop and a flip, with torchvision."""
    import torch
    from torchvision import tv_tensors
    from torchvision.transforms import v2

    steps = [
        v2.ColorJitter(0.2, 0.2, 0.2),
        v2.RandomResizedCrop(SIZE[::-1], (0.8, 1), (10 / 3, 10 / 3)),
        v2.RandomHorizontalFlip(),
    ]
    picture, maps = (
        tv_tensors.Image(torch.from_numpy(image).permute(2, 0, 1)),
        tv_tensors.Mask(np.stack([target, depth])),
    )
    picture, maps = v2.Compose(steps)(picture, maps)
    return picture / 255, maps
