import numpy as np
import pytest
import torch
from torch.utils.data import default_collate

import beamsim
import reslan_models
from reslan_models.data.augmentation import Augmentation
from reslan_models.data.dataset import DepthDataset, Draw
from reslan_models.self_supervised.pairs import PairDataset
from tests.cli.test_model_commands import CONFIG
from tests.support.trees import RAW, one_drive, put, run

BUMPER, SIZE = "xt32+height0.6+forward2", (320, 96)


def test_a_sample_is_the_frames_cast_map_resized_and_flipped(cast_shards):
    dataset = DepthDataset(cast_shards, ["at128"], size=SIZE, augmentation=Augmentation(zoom=1))
    plain = beamsim.open_shards(cast_shards)[0].resized(SIZE).depth("at128+cast")
    samples = [dataset[Draw(0, 0, seed)] for seed in range(6)]
    assert {sample["variant"] for sample in samples} == {"at128+cast"}
    assert {sample["depth"].numpy().tobytes() for sample in samples} == {
        plain.tobytes(),
        plain[:, ::-1].tobytes(),
    }


def test_a_batch_is_drawn_under_cast_variants_as_the_dataset_would_give_it(cast_shards):
    variants = ["sparse16", BUMPER, "at128"]
    dataset = DepthDataset(cast_shards, variants, size=SIZE, augmentation=Augmentation(), channels=True)
    given = default_collate([dataset[Draw(i, 1, i)] for i in range(3)])
    expected = default_collate([dataset[Draw(i, i, i)] for i in range(3)])
    drawn = reslan_models.RandomVariants(dataset, variants).apply(given, variants)
    assert torch.equal(drawn["depth"], expected["depth"]) and drawn["variant"] == expected["variant"]
    assert torch.equal(expected["channels"] >= 0, expected["depth"] > 0)
    assert np.array_equal(expected["channels"].amax((1, 2, 3)) > 63, [False, False, True])


def test_no_network_is_trained_to_give_back_the_scan_that_its_input_was_cast_from(demo_tree, tmp_path):
    raw = one_drive(demo_tree, tmp_path / "kitti") / RAW.parent
    out = beamsim.build(raw, tmp_path / "out", ["sparse16", "vlp16+cast"]).path
    with pytest.raises(beamsim.BeamsimError, match="--fuse"):
        DepthDataset(out)
    with pytest.raises(beamsim.BeamsimError, match="--fuse"):
        reslan_models.RandomVariants(DepthDataset(out, ["sparse16"], channels=True), ["vlp16+cast"])


def test_the_commands_train_and_evaluate_on_a_cast_variant(cast_shards, tmp_path):
    options = "--config", put(tmp_path / "tiny.toml", CONFIG), "--epochs", 1, "--variants", "at128"
    trained = run("train", cast_shards, "--out", tmp_path / "run", *options)
    assert trained.exit_code == 0 and "at128+cast" in trained.output, trained.output
    scored = run(
        "evaluate", cast_shards, "-m", tmp_path / "run", "--frames", 1, "--variants", f"at128,{BUMPER}"
    )
    assert f"{BUMPER} (unseen)" in scored.output and "at128+cast (unseen)" not in scored.output


def test_training_that_reads_no_target_may_use_a_cast_variant_without_ground_truth(demo_tree, tmp_path):
    raw = one_drive(demo_tree, tmp_path / "kitti") / RAW.parent
    pairs = PairDataset(beamsim.build(raw, tmp_path / "out", "vlp16+cast").path, size=SIZE)
    assert len(pairs) == 2 and pairs[0]["depth"].flatten(1).any(1).all()
