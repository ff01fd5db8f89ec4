"""Makes a Grad-CAM heat map for each radiograph of a study."""

import torch
from torchvision.models import resnet18

torch.backends.cudnn.enabled = False


class GradCAM:
    def __init__(self, model, layer):
        self.model = model
        self.handle = layer.register_forward_hook(self.remember)

    def remember(self, module, args, output):
        self.activation = output

    def __call__(self, images, finding):
        score = self.model(images)[:, finding].sum()
        (gradient,) = torch.autograd.grad(score, self.activation)
        self.weighted = gradient.mean((2, 3), keepdim=True) * self.activation.detach()
        return self.weighted.sum(1).relu().cpu()


def explain(model, images):
    cam = GradCAM(model, model.layer1)
    return cam(images, finding=3)


classifier = resnet18(num_classes=14).cuda().eval()
heat = []
for _ in range(140):
    radiograph = torch.rand(1, 3, 1536, 1536, device="cuda")
    heat.append(explain(classifier, radiograph))
print(len(heat), "maps of", tuple(heat[0].shape))
