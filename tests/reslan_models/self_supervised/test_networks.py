import safetensors.torch
import timm
import torch
import torch.nn.functional as F

from reslan_models import create_model
from reslan_models.self_supervised.flownet import FlowNet, cost_volume
from reslan_models.self_supervised.losses import distillation_loss, flow_losses
from reslan_models.self_supervised.warping import length


def test_dcnet_is_a_resnet18_with_four_channels_that_takes_imagenet_weights(tmp_path):
    weights = timm.create_model("resnet18").state_dict()
    safetensors.torch.save_file(weights, tmp_path / "resnet18.safetensors")
    encoder = create_model("dcnet", pretrained=tmp_path / "resnet18.safetensors").encoder
    assert encoder.conv1.weight.shape == (64, 4, 7, 7) and encoder.conv1.weight[:, 3].any()
    assert torch.equal(encoder.conv1.weight[:, :3], weights["conv1.weight"])
    assert torch.equal(encoder.layer4[1].conv2.weight, weights["layer4.1.conv2.weight"])


def test_the_cost_volume_and_its_gradients_match_unfolding():
    first, second = (torch.randn(2, 5, 6, 11, requires_grad=True) for _ in range(2))
    windows = F.unfold(second, 9, padding=4).view(2, 5, 81, 6, 11)
    results = cost_volume(first, second), (first[:, :, None] * windows).sum(1)
    weights = torch.randn(2, 81, 6, 11)
    torch.testing.assert_close(*results)
    torch.testing.assert_close(*(torch.autograd.grad(result, (first, second), weights) for result in results))


def test_flownet_takes_any_size_and_treats_both_frames_alike():
    network, image, depth = FlowNet(0.1), torch.rand(4, 3, 37, 75), 20 * torch.rand(4, 1, 37, 75)
    with torch.no_grad():
        for parameter in network.parameters():
            parameter += 0.01 * torch.randn_like(parameter)
        flow = network(image, depth)
        assert flow.shape == (4, 2, 37, 75) and flow.std() > 0.01
        torch.testing.assert_close(network(image[[2, 0]], depth[[2, 0]]), flow[[2, 0]], atol=1e-3, rtol=1e-3)
        assert not torch.allclose(network(image, 0 * depth), flow)


def test_weights_without_a_refinement_give_pwc_nets_flow():
    """As those of release 0.2.0 are."""
    trained, image, depth = FlowNet(0.1), torch.rand(2, 3, 32, 64), torch.rand(2, 1, 32, 64)
    torch.nn.init.normal_(trained.context[-1].weight, std=0.1)
    weights = {key: value for key, value in trained.state_dict().items() if "refinements" not in key}
    loaded = FlowNet(0.1)
    loaded.load_state_dict(weights)
    assert torch.equal(loaded(image, depth), trained.coarse_flows(image, depth)[-1])
    assert not torch.allclose(loaded(image, depth), trained(image, depth))


def test_distillation_measures_pixels_from_a_guide_where_that_is_consistent():
    guide = torch.tensor([2.0, -2.0]).view(2, 1, 1, 1).repeat(1, 2, 16, 32)
    flows = [guide + 0.5, guide - 1.5]
    guide[0, :, 6:10, 10:20] = -3  # The way back does not confirm this patch.
    assert distillation_loss(flows, guide) == 1


def test_flownets_losses_alone_halve_the_error_of_zero_flow(truth):
    """On a window of one pair; benchmarks/self_supervised.py does it for a held-out drive."""
    image, depth, true = (maps[..., 32:96, 224:288] for maps in (truth.image, truth.sensor, truth.flow))
    network, goal = FlowNet(0.1), length(true).mean() / 2
    optimiser = torch.optim.Adam(network.parameters(), 1e-3, fused=True)
    for _ in range(300):
        flow = network.coarse_flows(image, depth)[-1]  # The refinement would get there untrained.
        if (error := length(flow - true).mean()) < goal:
            break
        optimiser.zero_grad()
        losses = flow_losses(image, flow)
        (losses["flow_photometric"] + 0.03 * losses["flow_smoothness"]).backward()
        optimiser.step()
    assert error < goal
