"""Five tiny networks that are converted to every format, and the faults that can be seeded in them.

`build(name, fault)` returns a network with its example inputs. Importing this needs torch.
"""

import zlib

import numpy as np
import torch
from torch import nn
from torch.nn import functional


class Cnn(nn.Module):
    def __init__(self, fault):
        super().__init__()
        self.fault = fault
        self.stem = nn.Conv2d(3, 6, 3, padding=0 if fault == "padding" else 1, bias=False)
        self.stem_norm = nn.BatchNorm2d(6, eps=1e-3 if fault == "batch_epsilon" else 1e-5)
        self.pool = nn.MaxPool2d(3, 2, ceil_mode=fault != "ceil_mode")
        self.first = nn.Conv2d(6, 6, 3, padding=1)
        self.first_norm = nn.BatchNorm2d(6)
        self.second = nn.Conv2d(6, 6, 3, padding=1)
        self.down = nn.Conv2d(6, 8, 3, stride=1 if fault == "stride" else 2, padding=1)
        mode = "nearest" if fault == "resize_mode" else "bilinear"
        self.up = nn.Upsample(scale_factor=2, mode=mode)
        self.mix = nn.Conv2d(8, 8, 1)
        self.head = nn.Linear(8, 5, bias=fault != "bias")

    def forward(self, image):
        x = self.pool(functional.relu(self.stem_norm(self.stem(image))))
        y = self.first_norm(self.first(x))
        y = self.second(y if self.fault == "activation" else functional.relu(y))
        x = y if self.fault == "residual" else x + y
        x = self.up(torch.tanh(self.down(x)))
        x = functional.relu(self.mix(x)).mean((2, 3))
        return self.head(x).softmax(0 if self.fault == "softmax_axis" else 1)


class Depthwise(nn.Module):
    """An inverted residual block with squeeze and excitation."""

    def __init__(self, fault):
        super().__init__()
        self.stem = nn.Sequential(nn.Conv2d(3, 4, 3, 2, 1), nn.BatchNorm2d(4), nn.Hardswish())
        self.expand = nn.Sequential(nn.Conv2d(4, 8, 1, bias=False), nn.BatchNorm2d(8), nn.ReLU6())
        self.depthwise = nn.Sequential(
            nn.Conv2d(8, 8, 3, padding=1, groups=8, bias=False),
            nn.BatchNorm2d(8),
            nn.ReLU() if fault == "relu6" else nn.ReLU6(),
        )
        self.excite = nn.Sequential(
            nn.AdaptiveAvgPool2d(1),
            nn.Conv2d(8, 3, 1),
            nn.SiLU(),
            nn.Conv2d(3, 8, 1),
            nn.Hardsigmoid(),
        )
        self.project = nn.Sequential(nn.Conv2d(8, 4, 1, bias=False), nn.BatchNorm2d(4))
        self.head = nn.Sequential(nn.AvgPool2d(2), nn.Flatten(), nn.Dropout(), nn.Linear(24, 5))

    def forward(self, image):
        x = self.stem(image)
        y = self.depthwise(self.expand(x))
        return self.head(x + self.project(y * self.excite(y)))


class EncoderLayer(nn.Module):
    def __init__(self, fault):
        super().__init__()
        self.attention_norm = nn.LayerNorm(12, eps=1e-6 if fault == "epsilon" else 1e-5)
        self.qkv = nn.Linear(12, 36)
        self.output = nn.Linear(12, 12)
        self.mlp_norm = nn.LayerNorm(12)
        self.up = nn.Linear(12, 16)
        self.gelu = nn.GELU("tanh" if fault == "gelu" else "none")
        self.down = nn.Linear(16, 12)
        self.scale = 0.25 if fault == "attention_scale" else None

    def forward(self, x):
        heads = self.qkv(self.attention_norm(x)).unflatten(-1, (3, 2, 6)).permute(2, 0, 3, 1, 4)
        mixed = functional.scaled_dot_product_attention(*heads.unbind(0), scale=self.scale)
        x = x + self.output(mixed.transpose(1, 2).flatten(2))
        return x + self.down(self.gelu(self.up(self.mlp_norm(x))))


class Vit(nn.Module):
    def __init__(self, fault):
        super().__init__()
        self.fault = fault
        self.patches = nn.Conv2d(3, 12, 2, 2)
        self.token = nn.Parameter(torch.zeros(1, 1, 12))
        self.positions = nn.Parameter(torch.zeros(1, 7, 12))
        self.layers = nn.ModuleList([EncoderLayer(None), EncoderLayer(fault)])
        self.norm = nn.LayerNorm(12)
        self.head = nn.Linear(12, 5)

    def forward(self, image):
        x = self.patches(image).flatten(2).transpose(1, 2)
        x = torch.cat([self.token.expand(2, -1, -1), x], 1) + self.positions
        for layer in self.layers[1:] if self.fault == "layer" else self.layers:
            x = layer(x)
        return self.head(self.norm(x)[:, 0])


class RmsNorm(nn.Module):
    def __init__(self, epsilon=1e-5):
        super().__init__()
        self.weight, self.epsilon = nn.Parameter(torch.ones(16)), epsilon

    def forward(self, x):
        return self.weight * (x * torch.rsqrt(x.pow(2).mean(-1, keepdim=True) + self.epsilon))


class DecoderLayer(nn.Module):
    def __init__(self, fault):
        super().__init__()
        self.fault = fault
        self.attention_norm = RmsNorm(1e-6 if fault == "rms_epsilon" else 1e-5)
        self.query, self.output = nn.Linear(16, 16, bias=False), nn.Linear(16, 16, bias=False)
        self.key, self.value = nn.Linear(16, 8, bias=False), nn.Linear(16, 8, bias=False)
        self.mlp_norm = RmsNorm()
        self.gate, self.up = nn.Linear(16, 12, bias=False), nn.Linear(16, 12, bias=False)
        self.down = nn.Linear(12, 16, bias=False)

    def rotated(self, x, cos, sin):
        low, high = x[..., :2], x[..., 2:]
        halves = (low, -high) if self.fault == "operands" else (-high, low)
        return x * cos + torch.cat(halves, -1) * sin

    def forward(self, x, cos, sin):
        y = self.attention_norm(x)
        query, key, value = (
            project(y).unflatten(-1, (-1, 4)).transpose(1, 2)
            for project in (self.query, self.key, self.value)
        )
        query, key = self.rotated(query, cos, sin), self.rotated(key, cos, sin)
        key, value = (z[:, :, None].expand(-1, -1, 2, -1, -1).flatten(1, 2) for z in (key, value))
        is_causal = self.fault != "mask"
        mixed = functional.scaled_dot_product_attention(query, key, value, is_causal=is_causal)
        x = x + self.output(mixed.transpose(1, 2).flatten(2))
        y = self.mlp_norm(x)
        return x + self.down(functional.silu(self.gate(y)) * self.up(y))


class Decoder(nn.Module):
    """Rotary embeddings, grouped causal attention, and a head that is tied to the embedding."""

    def __init__(self, fault):
        super().__init__()
        self.embedding = nn.Embedding(20, 16)
        self.register_buffer("frequencies", torch.tensor([1.0, 0.1]))
        self.layers = nn.ModuleList([DecoderLayer(None), DecoderLayer(fault)])
        self.norm = RmsNorm()

    def forward(self, tokens):
        angles = torch.arange(tokens.shape[1]).float()[:, None] * self.frequencies
        angles = torch.cat([angles, angles], -1)
        x, cos, sin = self.embedding(tokens), angles.cos(), angles.sin()
        for layer in self.layers:
            x = layer(x, cos, sin)
        return functional.linear(self.norm(x), self.embedding.weight)


class Lstm(nn.Module):
    def __init__(self, fault):
        super().__init__()
        self.step = -2 if fault == "step" else -1
        self.lstm = nn.LSTM(5, 6, num_layers=2, batch_first=True)
        self.head = nn.Linear(6, 4)

    def forward(self, sequence):
        return self.head(self.lstm(sequence)[0][:, self.step])


def _strided(zoo, x):
    return functional.conv2d(functional.pad(x, (0, 1, 0, 1)), zoo.kernel, stride=2)


# Each is a function of the zoo and of an image of [2, 4, 6, 8].
EXHIBITS = {
    "elu": lambda _, x: functional.elu(x, 0.7),
    "selu": lambda _, x: functional.selu(x),
    "leaky_relu": lambda _, x: functional.leaky_relu(x, 0.2),
    "prelu": lambda zoo, x: functional.prelu(x, zoo.vector),
    "softplus": lambda _, x: functional.softplus(x),
    "mish": lambda _, x: functional.mish(x),
    "gelu_tanh": lambda _, x: functional.gelu(x, approximate="tanh"),
    "hardtanh": lambda _, x: functional.hardtanh(x, -0.3, 0.8),
    "powers": lambda _, x: (x.abs() + 1).sqrt().log() + x**3 + 2 / x.exp(),
    "rounding": lambda _, x: (3 * x).floor() + 2 * (3 * x).ceil() + x.sign(),
    "reversed_sub": lambda _, x: 1 - x / (2 + x.sin()),
    "maximum": lambda _, x: torch.maximum(x, x.cos()) - torch.minimum(x, x.flip(1)),
    "where": lambda _, x: torch.where((x > 0.2) & ~(x >= 1), x, x.tanh()),
    "masked_fill": lambda _, x: x.masked_fill(x[:, :1] < 0, 3.0),
    "sum": lambda _, x: x.sum((1, 3)),
    "amax": lambda _, x: x.amax(2, keepdim=True),
    "argmax": lambda _, x: x.argmax(1).float(),
    "variance": lambda _, x: x.var(-1),
    "normalize": lambda _, x: functional.normalize(x, dim=1),
    "cumsum": lambda _, x: x.cumsum(2),
    "top_k": lambda _, x: x.topk(3)[0],
    "softmax": lambda _, x: x.softmax(1),
    "log_softmax": lambda _, x: x.log_softmax(-1),
    "layer_norm": lambda _, x: functional.layer_norm(x, (6, 8), eps=1e-2),
    "group_norm": lambda zoo, x: functional.group_norm(x, 2, zoo.vector, zoo.vector, 1e-2),
    "instance_norm": lambda _, x: functional.instance_norm(x, eps=1e-2),
    "max_pool": lambda _, x: functional.max_pool2d(x, (3, 2), (2, 1), (1, 0)),
    "avg_pool": lambda _, x: functional.avg_pool2d(x, 3, 2, 1),
    "avg_pool_inside": lambda _, x: functional.avg_pool2d(x, 3, 1, 1, count_include_pad=False),
    "adaptive_pool": lambda _, x: functional.adaptive_avg_pool2d(x, (3, 2)),
    "strided": _strided,
    "dilated": lambda zoo, x: functional.conv2d(x, zoo.kernel, zoo.vector, 1, (2, 1), (2, 1)),
    "grouped": lambda zoo, x: functional.conv2d(x, zoo.halves, groups=2),
    "conv1d": lambda zoo, x: functional.conv1d(x[:, :, 0], zoo.row, padding=1),
    "transposed": lambda zoo, x: functional.conv_transpose2d(x, zoo.kernel, zoo.vector, 2, 1),
    "matmul": lambda _, x: x.transpose(2, 3) @ x.exp()[:, :1],
    "einsum": lambda zoo, x: torch.einsum("bchw,cd->bdwh", x, zoo.square),
    "gru": lambda zoo, x: zoo.gru(x[0, :2])[0],
    "bidirectional": lambda zoo, x: zoo.lstm(x[0, :2])[0],
    "nearest": lambda _, x: functional.interpolate(x, scale_factor=2),
    "bilinear": lambda _, x: functional.interpolate(x, (9, 12), mode="bilinear"),
    "corners": lambda _, x: functional.interpolate(x, (9, 12), mode="bilinear", align_corners=True),
    "pad": lambda _, x: functional.pad(x, (1, 2, 0, 3), value=0.5),
    "reflect": lambda _, x: functional.pad(x, (1, 2, 2, 0), mode="reflect"),
    "replicate": lambda _, x: functional.pad(x, (1, 2, 2, 0), mode="replicate"),
    "slices": lambda _, x: x[1, 1:, ::2, -5:-1],
    "split": lambda _, x: x.split([3, 5], 3)[1] * x.chunk(2, 1)[1][:, :1, :, :5],
    "stack": lambda _, x: torch.stack([x, x.exp()], 2),
    "repeat": lambda _, x: x.repeat(1, 2, 1, 2),
    "roll": lambda _, x: x.roll((1, -2), (2, 3)),
    "pixel_shuffle": lambda _, x: functional.pixel_shuffle(x, 2),
    "pixel_unshuffle": lambda _, x: functional.pixel_unshuffle(x, 2),
    "triangle": lambda _, x: x.tril(),
    "index_select": lambda zoo, x: x.index_select(2, zoo.positions),
    "gather": lambda _, x: x.gather(3, x.argmax(3, keepdim=True)),
}


class Zoo(nn.Module):
    """An output for each of the operators that the other networks leave out."""

    def __init__(self, exhibits):
        super().__init__()
        self.exhibits = exhibits or list(EXHIBITS)
        shapes = {"vector": (4,), "square": (4, 4), "row": (4, 4, 3)}
        for name, shape in (shapes | {"kernel": (4, 4, 3, 3), "halves": (4, 2, 2, 3)}).items():
            self.register_parameter(name, nn.Parameter(torch.zeros(shape)))
        self.register_buffer("positions", torch.tensor([4, 0, 1, 1]))
        self.gru, self.lstm = nn.GRU(8, 3), nn.LSTM(8, 3, bidirectional=True)

    def forward(self, image):
        return tuple(EXHIBITS[name](self, image) for name in self.exhibits)


NETWORKS = {
    "cnn": (Cnn, (2, 3, 12, 14)),
    "depthwise": (Depthwise, (1, 3, 8, 12)),
    "vit": (Vit, (2, 3, 4, 6)),
    "decoder": (Decoder, (1, 5)),
    "lstm": (Lstm, (2, 3, 5)),
    "zoo": (Zoo, (2, 4, 6, 8)),
}


def build(name, fault=None):
    """Return the network, ready for inference, and a tuple of its inputs.

    Each weight is seeded by its name, so a fault changes no other.
    """
    kind, shape = NETWORKS[name]
    network = kind(fault).eval().requires_grad_(False)
    weights = network.state_dict()
    for key, weight in weights.items():
        if weight.is_floating_point() and key != "frequencies":
            low, high = (0.5, 1.5) if key.endswith(("_var", "norm.weight")) else (-0.5, 0.5)
            random = np.random.default_rng(zlib.crc32(key.encode()))
            weight.copy_(torch.from_numpy(random.uniform(low, high, weight.shape)))
    if fault == "exchanged":
        key, value = weights["layers.1.key.weight"], weights["layers.1.value.weight"]
        key[:], value[:] = value.clone(), key.clone()
    elif fault == "transposed":
        weights["layers.1.output.weight"][:] = weights["layers.1.output.weight"].T.clone()
    elif fault == "number":
        weights["lstm.weight_hh_l1" if name == "lstm" else "layers.1.up.weight"][3, 2] += 0.01
    random = np.random.default_rng(0)
    is_text = name == "decoder"
    given = random.integers(20, size=shape) if is_text else random.normal(size=shape).astype("f4")
    return network, (torch.from_numpy(given),)
