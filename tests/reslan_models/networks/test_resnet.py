from fractions import Fraction

import pytest
import safetensors.torch
import timm
import torch
import torchvision

from beamsim import BeamsimError
from reslan_models.networks import create_model

SMALL = {"encoder": "resnet18", "width": 0.125}


@pytest.fixture(scope="module")
def resnet():
    return torchvision.models.resnet18().eval()


@pytest.mark.parametrize("suffix", [".safetensors", ".pth"])
@torch.no_grad()
def test_a_file_gives_the_features_of_the_resnet_that_wrote_it(resnet, tmp_path, suffix):
    path = tmp_path / f"weights{suffix}"
    (torch.save if suffix == ".pth" else safetensors.torch.save_file)(resnet.state_dict(), path)
    image = torch.randn(1, 3, 64, 64)
    deepest = create_model("reslan", pretrained=path, **SMALL).eval().rgb_encoder(image)[-1]
    torch.testing.assert_close(resnet.fc(deepest.mean((2, 3))), resnet(image))
    stages = create_model("nlspn", pretrained=str(path), **SMALL).encoder
    torch.testing.assert_close(stages.layer4.state_dict(), resnet.layer4.state_dict())


def test_a_file_for_another_encoder_is_refused(resnet, tmp_path):
    torch.save(resnet.state_dict(), tmp_path / "resnet18.pth")
    with pytest.raises(BeamsimError, match=r"resnet18\.pth does not hold weights for resnet34"):
        create_model("reslan", pretrained=tmp_path / "resnet18.pth", width=0.125)


def test_a_file_with_objects_is_not_unpickled(resnet, tmp_path):
    torch.save({**resnet.state_dict(), "note": Fraction(1, 2)}, tmp_path / "objects.pth")
    with pytest.raises(BeamsimError, match="not a file of plain tensors"):
        create_model("reslan", pretrained=tmp_path / "objects.pth", **SMALL)


@pytest.mark.parametrize("name", ["missing.safetensors", "resnet18.no_such_tag", "hf-hub:someone/model"])
def test_unknown_weights_are_refused(name):
    with pytest.raises(BeamsimError, match="neither a file nor a timm weight name"):
        create_model("reslan", pretrained=name, **SMALL)


def test_a_failed_download_names_the_alternative(monkeypatch):
    create = timm.create_model

    def offline(name, pretrained=False, **options):
        if pretrained:
            raise ConnectionError
        return create(name, **options)

    monkeypatch.setattr(timm, "create_model", offline)
    with pytest.raises(BeamsimError, match=r"Could not download .* give `pretrained` a .safetensors"):
        create_model("reslan", pretrained=True, **SMALL)


@torch.no_grad()
def test_depth_starts_stronger_beside_imagenet_weights(resnet, make_batch, tmp_path):
    torch.save(resnet.state_dict(), tmp_path / "weights.pth")
    _, depth = make_batch()
    levels = []
    for pretrained in False, tmp_path / "weights.pth":
        torch.manual_seed(0)
        levels.append(create_model("ressan", pretrained, **SMALL).depth_encoder(depth))
    for plain, stronger in zip(*levels, strict=True):
        assert 3 < stronger.norm() / plain.norm() < 5
