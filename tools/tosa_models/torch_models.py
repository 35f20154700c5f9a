"""Small PyTorch models with random weights, each with an example of its inputs."""

import numpy as np
import torch
from torch import nn
from torch.nn import functional as f


class Formula(nn.Module):
    """A function of some layers and the inputs."""

    def __init__(self, function, *layers):
        super().__init__()
        self.function, self.layers = function, nn.ModuleList(layers)

    def forward(self, *inputs):
        return self.function(*self.layers, *inputs)


def normalised(inputs, outputs, size, **options):
    norm = nn.BatchNorm2d(outputs)
    for statistic in (norm.running_mean, norm.running_var, norm.weight.data, norm.bias.data):
        statistic.uniform_(0.5, 1.5)
    return nn.Sequential(nn.Conv2d(inputs, outputs, size, padding=size // 2, bias=False, **options), norm)


def residual(*layers):
    return Formula(lambda body, x: x + body(x), nn.Sequential(*layers))


def classifier(channels):
    return nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(channels, 5))


def image():
    return torch.randn(1, 3, 8, 8)


def sequence():
    return torch.randn(1, 6, 16)


def tokens():
    return torch.randint(20, (1, 6))


def cnn():
    features = nn.Conv2d(3, 4, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2), nn.Conv2d(4, 6, 3), nn.ReLU()
    return nn.Sequential(*features, nn.Flatten(), nn.Linear(24, 5)), image()


def resnet():
    block = residual(normalised(8, 8, 3), nn.ReLU(), normalised(8, 8, 3))
    stem = normalised(3, 8, 3, stride=2), nn.ReLU(), nn.MaxPool2d(3, 2, 1)
    return nn.Sequential(*stem, block, nn.ReLU(), classifier(8)), image()


def mobilenet():
    gate = nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Conv2d(8, 8, 1), nn.Hardsigmoid())
    excitation = Formula(lambda gate, x: x * gate(x), gate)
    block = residual(normalised(4, 8, 1), nn.ReLU6(), normalised(8, 8, 3, groups=8), excitation, normalised(8, 4, 1))
    return nn.Sequential(normalised(3, 4, 3), nn.Hardswish(), block, classifier(4)), image()


def mlp():
    layers = nn.Linear(16, 12), nn.Tanh(), nn.Linear(12, 8), nn.Sigmoid(), nn.Linear(8, 4), nn.Softmax(-1)
    return nn.Sequential(*layers), torch.randn(3, 16)


def transformer():
    return nn.TransformerEncoderLayer(16, 2, 32, activation="gelu", batch_first=True), sequence()


def embedding():
    return nn.Sequential(nn.Embedding(20, 8), nn.LayerNorm(8), nn.Linear(8, 4)), tokens()


def argmax():
    return Formula(lambda linear, x: linear(x).argmax(-1), nn.Linear(16, 7)), sequence()


def upsampling():
    # torch-mlir cannot export nn.Upsample's nearest mode.
    nearest = Formula(lambda x: torch.ops.aten.upsample_nearest2d(x, [16, 16]))
    bilinear = nn.Upsample((9, 20), mode="bilinear")
    return nn.Sequential(nn.Conv2d(3, 2, 1), nearest, nn.Conv2d(2, 2, 3), bilinear), image()


def unet():
    def forward(down, up, head, x):
        return head(torch.cat([x, up(f.relu(down(x)))], 1))

    return Formula(forward, nn.Conv2d(3, 6, 2, 2), nn.ConvTranspose2d(6, 3, 2, 2), nn.Conv2d(6, 1, 1)), image()


def video():
    return nn.Sequential(nn.Conv3d(2, 3, 3, padding=1), nn.ReLU(), nn.Conv3d(3, 2, 2)), torch.randn(1, 2, 4, 5, 5)


def audio():
    return nn.Sequential(nn.Conv1d(6, 4, 3, dilation=2), nn.LeakyReLU(), nn.Conv1d(4, 2, 3), nn.SiLU()), sequence()


def causal_attention():
    def forward(project, x):
        heads = (one.view(1, 6, 2, 8).transpose(1, 2) for one in project(x).chunk(3, -1))
        return f.scaled_dot_product_attention(*heads, is_causal=True)

    return Formula(forward, nn.Linear(16, 48)), sequence()


MODELS = [
    cnn, resnet, mobilenet, mlp, transformer, embedding, argmax, upsampling, unet, video, audio, causal_attention,
]  # fmt: skip
IN_HALF = [cnn, mlp, transformer]


def build(make, *, half=False):
    torch.manual_seed(0)
    model, *inputs = make()
    if half:
        model, inputs = model.half(), [one.half() for one in inputs]
    return model.eval().requires_grad_(False), tuple(inputs)


def save_example(path, inputs, outputs):
    outputs = [outputs] if isinstance(outputs, torch.Tensor) else outputs
    arrays = {f"input{index}": one for index, one in enumerate(inputs)}
    arrays |= {f"output{index}": one for index, one in enumerate(outputs)}
    np.savez(path, **{name: one.detach().numpy() for name, one in arrays.items()})
