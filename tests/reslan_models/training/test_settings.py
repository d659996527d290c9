import json

import pytest

from beamsim import BeamsimError
from reslan_models.training import Settings, resolve_settings


def test_the_default_is_the_papers_recipe():
    full = resolve_settings()
    assert (full.model, full.network, full.pretrained, full.size) == ("reslan", {}, True, (640, 192))
    assert (full.batch_size, full.learning_rate, full.weight_decay) == (8, 1e-4, 1e-2)
    assert (full.loss, full.schedule, full.clip_norm) == ("scale-invariant", "constant", 0)
    assert full.stage_epochs(("rgb", "depth")) == {"rgb": 10, "depth": 10}
    assert full.stage_epochs(("joint",)) == {"joint": 20}


def test_flags_override_the_file_which_overrides_the_preset(tmp_path):
    config = tmp_path / "mine.toml"
    config.write_bytes(
        b'preset = "small"\r\nseed = 3\r\n\r\nlearning_rate = 1e-2\r\n[network]\r\nwidth = 0.5\r\n'
    )
    settings = resolve_settings(config=config, seed=4, learning_rate=None, epochs=7)
    assert (settings.seed, settings.learning_rate, settings.epochs) == (4, 1e-2, {"joint": 7})
    assert (settings.network["width"], settings.network["encoder"]) == (0.5, "resnet18")


@pytest.mark.parametrize("name", ["settings.json", "S.JSON"])
def test_saved_settings_are_a_config_file(tmp_path, name):
    settings = resolve_settings("small", variants=["fov32"], epochs={"rgb": 1, "depth": 2})
    (tmp_path / name).write_text(json.dumps(settings.as_json()))
    assert resolve_settings(config=tmp_path / name) == settings


def test_paths_lists_and_whole_numbers_are_taken(tmp_path):
    settings = resolve_settings(split=tmp_path, pretrained=tmp_path, size=[64, 32], zoom=1, precision=32)
    assert (settings.split, settings.pretrained) == (str(tmp_path), str(tmp_path))
    assert (settings.size, settings.zoom, settings.precision) == ((64, 32), 1, "32")


@pytest.mark.parametrize("name", vars(Settings()))
def test_every_setting_says_what_it_takes_and_what_it_got(name):
    with pytest.raises(BeamsimError, match=rf"^The setting {name} must be [\w ,'-]+, not -1j\.$"):
        resolve_settings(**{name: complex(0, -1)})


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("learning_rat = 1", "Did you mean learning_rate"),
        ("batch_size = 0", "batch_size must be a whole number from 1"),
        ("batch_size = true", "from 1, not True"),
        ("steps = '8'", "from 0, not '8'"),
        ("flip = 1", "true or false, not 1"),
        ("learning_rate = inf", "above 0, not inf"),
        ("jitter = nan", "below 1, not nan"),
        ("method = 'bins'", "one of laser, paper, not 'bins'"),
        ("variants = []", "a list of names"),
        ("colour = 1", "no setting 'colour'. docs/training.md lists them"),
        ("size = [640]", "size must be"),
        ("epochs = 0", "epochs must be"),
        ("variants = 'fov32'", "a list of names"),
        ("hidden_share = 0", "above 0"),
        ("preset = 'tiny'", "no preset"),
        ("seed: 3", r"bad\.toml: cannot be read"),
    ],
)
def test_bad_settings_are_named(tmp_path, text, cause):
    (tmp_path / "bad.toml").write_text(text)
    with pytest.raises(BeamsimError, match=cause):
        resolve_settings(config=tmp_path / "bad.toml")


def test_another_model_does_not_inherit_a_runs_objective_unasked(tmp_path):
    config = tmp_path / "settings.json"
    config.write_text(json.dumps(resolve_settings(model="nlspn").as_json()))
    with pytest.raises(BeamsimError, match="add objective='supervised'"):
        resolve_settings(config=config, model="dcnet")
    assert resolve_settings(config=config, model="dcnet", objective="supervised").objective == "supervised"
    assert resolve_settings(config=config, model="ressan").model == "ressan"


def test_the_narrow_preset_keeps_the_papers_stages_and_needs_targets():
    settings = resolve_settings("narrow", model="ressan")
    assert list(settings.epochs) == ["rgb", "depth"] and settings.pretrained is True
    assert settings.network == {"encoder": "resnet18", "width": 0.25, "preserve_input": True}
    with pytest.raises(BeamsimError, match="narrow is for training with targets"):
        resolve_settings("narrow", model="dcnet")
