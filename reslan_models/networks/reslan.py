"""ResSAN (section III-C, Fig. 3) and ResLAN (section III-D, Fig. 4)."""

from torch import Tensor, nn

from .parts.convolution import Float32SameConv
from .parts.decoder import Decoder
from .parts.fusion import FixedFusion, SensorEncoder
from .parts.prefill import Prefill, bounded
from .parts.resnet import ResNetEncoder
from .parts.scaling import DepthHead
from .propagation import NEIGHBOURS, NonLocalPropagation
from .san import SparseAuxiliaryNetwork
from .sparse import SparseEncoder

# Eq. 1 adds the two encoders' features, and ImageNet's are about this much larger than a new depth encoder's.
# Unless it starts that much stronger, the image drowns out the LiDAR until training has made up the difference.
IMAGENET_GAIN = 4.0


class ResSAN(SparseAuxiliaryNetwork):
    """A ResNet encoder-decoder with a sparse depth encoder, refined by NLSPN. Its w and b are constants."""

    depth_encoder: SparseEncoder
    fusion_type: type[FixedFusion | SensorEncoder] = FixedFusion

    def __init__(
        self,
        encoder: str = "resnet34",
        width: float = 1.0,
        propagation_steps: int = 18,
        prefill: bool = False,
        preserve_input: bool = False,
    ) -> None:
        super().__init__()
        self.rgb_encoder = rgb_encoder = ResNetEncoder(encoder)
        self.decoder = Decoder(rgb_encoder.channels, width)
        self.depth_head = DepthHead(self.decoder.channels)
        self.prefill = Prefill(self.decoder.channels) if prefill else None  # not in the paper
        self.guidance_head = Float32SameConv((self.prefill or self.decoder).channels, NEIGHBOURS + 1)
        self.propagation = NonLocalPropagation(propagation_steps, preserve_input)
        self.depth_encoder = SparseEncoder(rgb_encoder.channels, width)
        self.fusion = self.fusion_type(levels=len(rgb_encoder.channels))

    def complete(self, image: Tensor, depth: Tensor) -> Tensor:
        features = self.decoder(self.fuse(self.rgb_encoder(image), depth))
        if self.prefill:
            features = bounded(features)
        initial_depth = self.depth_head(features)
        if self.stage == "rgb":
            return initial_depth
        if self.prefill:
            initial_depth, features = self.prefill(features, image, depth, initial_depth)
        guidance, confidence = self.guidance_head(features).split([NEIGHBOURS, 1], dim=1)
        return self.propagation(initial_depth, guidance, confidence.sigmoid(), depth)

    def idle_parts(self) -> list[nn.Module]:
        idle = super().idle_parts()
        if self.stage == "rgb" and self.prefill:
            idle = [*idle, self.prefill]
        if self.stage == "rgb" or not self.propagation.steps:
            idle = [*idle, self.guidance_head, self.propagation]
        return idle


class ResLAN(ResSAN):
    """ResSAN whose w and b come from a sensor encoder, so that they follow the LiDAR's pattern."""

    fusion_type = SensorEncoder
