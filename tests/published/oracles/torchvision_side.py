"""Run by a Python that has torchvision: saves a random checkpoint and its output into the folder given."""

import sys
from pathlib import Path

import torch
from torchvision.models.segmentation import deeplabv3_resnet50

folder = Path(sys.argv[1])
torch.manual_seed(0)
network = deeplabv3_resnet50(weights_backbone=None, num_classes=4).eval().requires_grad_(False)
for name, tensor in network.state_dict().items():
    if tensor.ndim == 4:
        tensor.normal_(0, tensor[0].numel() ** -0.5)
    elif tensor.is_floating_point():
        tensor.uniform_(-0.3, 0.3).add_(float(name.endswith(("weight", "running_var"))))
# Wide enough for the largest dilation to reach inside the image.
images = torch.rand(1, 72, 320)
heatmaps = network(images[:, None].repeat(1, 3, 1, 1))["out"].sigmoid()
torch.save(network.state_dict(prefix="model."), folder / "model.pt")
torch.save({"images": images, "heatmaps": heatmaps}, folder / "outputs.pt")
