"""What every registered network must do."""

import json
from copy import deepcopy

import pytest
import torch

from beamsim import BeamsimError
from reslan_models.networks import create_model, list_models

SMALL = {"encoder": "resnet10t", "width": 0.125, "propagation_steps": 3}


@pytest.fixture(params=list_models())
def model(request):
    return create_model(request.param, **SMALL)


def log_error(prediction, target):
    return (prediction.log() - target.log()).square().mean()


@pytest.mark.parametrize("size", [(64, 96), (37, 51), (1, 1)])
@torch.no_grad()
def test_any_size_gives_positive_metres(model, make_batch, size):
    prediction = model.eval()(*make_batch(1, *size))
    assert prediction.shape == (1, 1, *size) and prediction.dtype == torch.float32
    assert ((prediction > 3) & (prediction < 50)).all()


@pytest.mark.parametrize("mixed_precision", [False, True])
@pytest.mark.parametrize("empty", [[], [0], [0, 1]], ids=["full", "mixed", "empty"])
def test_results_are_finite_with_or_without_depth(model, make_batch, device, empty, mixed_precision):
    image, depth = make_batch(2, 32, 64, device)
    depth[empty] = 0
    with torch.autocast(device.type, torch.bfloat16, enabled=mixed_precision):
        prediction = model.to(device)(image, depth)
    prediction.log().mean().backward()
    assert prediction.dtype == torch.float32
    gradients = [parameter.grad for parameter in model.parameters()]
    assert all(tensor.isfinite().all() for tensor in (prediction, *gradients, *model.buffers()))


@torch.no_grad()
def test_every_way_to_say_no_return_is_the_same(model, make_batch, perturb):
    image, depth = make_batch()
    alone = perturb(model).eval()(image)
    for nothing in 0, -1, torch.nan, torch.inf:
        assert torch.equal(model(image, torch.full_like(depth, nothing)), alone)
    assert not torch.allclose(model(image, depth), alone)


@torch.no_grad()
def test_a_prediction_does_not_depend_on_its_batch(model, make_batch, perturb, assert_near):
    image, depth = make_batch(3)
    depth[0], depth[1, :, :48] = 0, 0
    together = perturb(model).eval()(image, depth)
    for i in range(3):
        assert_near(model(image[i, None], depth[i, None])[0], together[i], 1e-4)


@torch.no_grad()
def test_name_and_config_rebuild_it(model, make_batch, perturb):
    rebuilt = create_model(model.name, **json.loads(json.dumps(model.config)))
    rebuilt.load_state_dict(perturb(model).state_dict())
    batch = make_batch()
    assert torch.equal(rebuilt.eval()(*batch), model.eval()(*batch))


def test_each_stage_trains_exactly_what_it_uses(model, make_batch, perturb):
    perturb(model)
    for stage in (*model.stages, "joint"):
        model.set_stage(stage)
        model.zero_grad()
        model(*make_batch()).log().mean().backward()
        for name, parameter in model.named_parameters():
            assert parameter.requires_grad == (parameter.grad is not None), (stage, name)
    assert all(parameter.requires_grad for parameter in model.parameters())


def test_it_learns_depth_that_only_the_lidar_shows(model):
    target = torch.tensor([5.0, 10.0, 20.0, 40.0]).view(4, 1, 1, 1).expand(4, 1, 32, 32)
    image, depth = torch.full((4, 3, 32, 32), 0.5), target * (torch.rand(32, 32) < 0.3)
    optimiser = torch.optim.Adam(model.parameters(), 2e-3, fused=True)
    goal = 0.25 * target.log().var()  # No constant does better than the variance.
    for _ in range(120):
        optimiser.zero_grad()
        loss = log_error(model(image, depth), target)
        loss.backward()
        optimiser.step()
        if loss < goal:
            break
    assert loss < goal


@pytest.mark.parametrize("name", ["reslan", "ressan", "packnet-san"])
class TestSparseAuxiliaryNetworks:
    def test_the_first_stage_ignores_depth(self, name, make_batch, perturb):
        model, (image, depth) = perturb(create_model(name, **SMALL)).eval(), make_batch()
        model.set_stage("rgb")
        assert torch.equal(model(image, depth), model(image))

    def test_the_second_stage_starts_where_the_first_ended(self, name, make_batch):
        model, (image, _) = create_model(name, **SMALL).eval(), make_batch()
        model.set_stage("rgb")
        before = model(image)
        model.set_stage("depth")
        torch.testing.assert_close(model(image), before)

    def test_the_second_stage_freezes_the_rgb_encoder_and_its_statistics(self, name, make_batch):
        model = create_model(name, **SMALL)
        model.set_stage("depth")
        before = deepcopy(model.state_dict())
        model.eval().train()(*make_batch()).mean().backward()
        torch.optim.AdamW(model.parameters(), 1e-2).step()
        changed = {key.split(".")[0] for key, new in model.state_dict().items() if new.ne(before[key]).any()}
        assert "rgb_encoder" not in changed and {"depth_encoder", "fusion"} <= changed

    def test_fusion_is_equation_1(self, name, make_batch, perturb):
        model, (_, depth) = perturb(create_model(name, **SMALL)).eval(), make_batch()
        lidar = []
        model.depth_encoder.register_forward_hook(lambda module, inputs, levels: lidar.extend(levels))
        model(torch.rand(2, 3, 64, 96), depth)
        rgb = [torch.randn_like(level) for level in lidar]
        w, b = model.fusion_weights(depth)
        assert w.shape == b.shape == (2, 5)
        for i, fused in enumerate(model.fuse(rgb, depth)):
            torch.testing.assert_close(fused[1], w[1, i] * rgb[i][1] + lidar[i][1] + b[1, i])


def test_reslan_weights_follow_the_pattern_and_not_the_values(perturb):
    depth = torch.zeros(3, 1, 192, 640)
    depth[0, :, 64:96:2], depth[1, :, 64:96:2], depth[2, :, 128:160:2] = 10, 70, 10
    for weights in perturb(create_model("reslan", **SMALL)).fusion_weights(depth):
        torch.testing.assert_close(weights[0], weights[1])
        assert (weights[0] - weights[2]).abs().max() > 1e-3
    for weights in perturb(create_model("ressan", **SMALL)).fusion_weights(depth):
        assert torch.equal(weights[0], weights[2])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"name": "resnet"}, "Choose from reslan, ressan"),
        ({"name": "reslan", "widht": 1}, "no option 'widht'"),
        ({"name": "reslan", "width": 0}, "width must be"),
        ({"name": "reslan", "propagation_steps": -1}, "propagation_steps must be"),
        ({"name": "reslan", "encoder": "vit_tiny_patch16_224"}, "not one of timm's ResNets"),
        ({"name": "nlspn", "backend": "minkowski", **SMALL}, "no back end"),
    ],
)
def test_bad_settings_are_explained(arguments, message):
    with pytest.raises(BeamsimError, match=message):
        create_model(**arguments)


def test_bad_calls_are_explained(model, make_batch):
    image, depth = make_batch()
    for batch in (image[0], depth[0]), (image.byte(), depth), (image, depth[..., 1:]), (image, depth.int()):
        with pytest.raises(BeamsimError, match="must be floats"):
            model(*batch)
    with pytest.raises(BeamsimError, match="no stage 'lidar'"):
        model.set_stage("lidar")


@torch.no_grad()
def test_float64_inputs_work_and_other_weights_are_explained(model, make_batch):
    image, depth = make_batch(1, 32, 32)
    assert torch.equal(model.eval()(image.double(), depth.double()), model(image, depth))
    for precision in torch.float64, torch.float16:
        with pytest.raises(BeamsimError, match=f"weights are {precision}.*float()"):
            model.to(precision)(image.to(precision), depth.to(precision))
