"""Three small networks, for the tests that export from PyTorch. Importing this needs torch.

`build(name)` returns a network with its example inputs. With `edited=True` it has one more line of
Python, a `clamp` in the middle, and the same weights.
"""

import torch
from torch import nn
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode


class Cnn(nn.Module):
    """Plain, depthwise, grouped and transposed convolutions."""

    def __init__(self, edited):
        super().__init__()
        self.edited = edited
        self.stem = nn.Conv2d(3, 8, 3, stride=2, padding=1)
        self.norm = nn.BatchNorm2d(8)
        self.depthwise = nn.Conv2d(8, 8, 3, padding=2, dilation=2, groups=8)
        self.grouped = nn.Conv2d(8, 12, (1, 3), groups=4, bias=False)
        self.up = nn.ConvTranspose2d(12, 6, 2, stride=2, groups=2)
        self.head = nn.Linear(6, 5)

    def forward(self, image):
        x = functional.relu(self.norm(self.stem(image)))
        x = x + self.depthwise(x)
        if self.edited:
            x = x.clamp(-3, 3)
        x = self.up(functional.relu(self.grouped(x)))
        return self.head(x.mean((2, 3)))


class Attention(nn.Module):
    def __init__(self, width, heads, key_heads, is_causal):
        super().__init__()
        self.head_width, self.is_causal = width // heads, is_causal
        self.query = nn.Linear(width, width)
        self.key = nn.Linear(width, key_heads * self.head_width)
        self.value = nn.Linear(width, key_heads * self.head_width)
        self.output = nn.Linear(width, width)

    def forward(self, x):
        query, key, value = (
            project(x).unflatten(-1, (-1, self.head_width)).transpose(1, 2)
            for project in (self.query, self.key, self.value)
        )
        if self.is_causal:
            mixed = functional.scaled_dot_product_attention(
                query, key, value, is_causal=True, enable_gqa=True
            )
        else:
            scores = torch.einsum("bhqd,bhkd->bhqk", query, key) / self.head_width**0.5
            mixed = scores.softmax(-1) @ value
        return self.output(mixed.transpose(1, 2).flatten(2))


class Layer(nn.Module):
    def __init__(self, width, attention):
        super().__init__()
        self.attention = attention
        self.norm = nn.LayerNorm(width)
        self.mlp = nn.Sequential(nn.Linear(width, 40), nn.GELU(), nn.Linear(40, width))

    def forward(self, x):
        x = x + self.attention(x)
        return x + self.mlp(self.norm(x))


class Transformer(nn.Module):
    """An encoder with attention written out, or a decoder with fused, grouped-query attention."""

    def __init__(self, edited, is_decoder):
        super().__init__()
        self.edited = edited
        self.embedding = nn.Embedding(50, 24)
        self.layers = nn.ModuleList(
            Layer(24, Attention(24, 4, 2 if is_decoder else 4, is_decoder)) for _ in range(3)
        )
        self.head = nn.Linear(24, 50 if is_decoder else 3, bias=False)
        if is_decoder:
            self.head.weight = self.embedding.weight

    def forward(self, tokens):
        x = self.embedding(tokens)
        for number, layer in enumerate(self.layers):
            x = layer(x)
            if self.edited and number == 0:
                x = x.clamp(-3, 3)
        return self.head(x)


NAMES = ("cnn", "encoder", "decoder")


def build(name, edited=False):
    """Return the network of that name, ready for inference, and a tuple of its inputs."""
    torch.manual_seed(0)
    if name == "cnn":
        return Cnn(edited).eval(), (torch.randn(2, 3, 16, 20),)
    return Transformer(edited, name == "decoder").eval(), (torch.randint(50, (2, 7)),)


def counted_macs(network, inputs):
    """Return half of what torch counts. It has no formula for its fused attention on a CPU."""
    with sdpa_kernel(SDPBackend.MATH), FlopCounterMode(display=False) as counter:
        network(*inputs)
    return counter.get_total_flops() // 2
