"""The programs whose compilation fixtures/fx records. The recordings name these lines."""

import torch
from torch import nn
from torch.nn import functional


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.norm, self.up, self.down = nn.LayerNorm(16), nn.Linear(16, 32), nn.Linear(32, 16)

    def forward(self, x):
        normal = self.norm(x)
        wide = self.up(normal)
        active = functional.gelu(wide)
        return x + self.down(active)


class Regression(nn.Module):
    def __init__(self):
        super().__init__()
        self.block = Block()

    def forward(self, x):
        return self.block(x).square().mean()


class Attention(nn.Module):
    def __init__(self):
        super().__init__()
        self.qkv, self.out = nn.Linear(16, 48, bias=False), nn.Linear(16, 16)

    def forward(self, x):
        batch, length, width = x.shape
        parts = self.qkv(x).split(width, dim=-1)
        query, key, value = (part.view(batch, length, 2, 8).transpose(1, 2) for part in parts)
        mixed = functional.scaled_dot_product_attention(query, key, value, is_causal=True)
        return self.out(mixed.transpose(1, 2).reshape(batch, length, width))


class Layer(nn.Module):
    def __init__(self):
        super().__init__()
        self.norm, self.attention, self.mlp = nn.LayerNorm(16), Attention(), Block()

    def forward(self, x):
        return self.mlp(x + self.attention(self.norm(x)))


class Decoder(nn.Module):
    def __init__(self):
        super().__init__()
        self.embedding = nn.Embedding(50, 16)
        self.layers = nn.ModuleList([Layer(), Layer()])
        self.head = nn.Linear(16, 50, bias=False)

    def forward(self, tokens):
        x = self.embedding(tokens)
        for layer in self.layers:
            x = layer(x)
        return functional.cross_entropy(self.head(x).flatten(0, 1), tokens.flatten())


class Convolutional(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem = nn.Sequential(nn.Conv2d(3, 4, 3, padding=1), nn.BatchNorm2d(4), nn.ReLU(True))
        self.head = nn.Linear(4, 5)

    def forward(self, image):
        features = functional.max_pool2d(self.stem(image), 2)
        largest, _ = features.flatten(2).max(dim=2)
        both = torch.cat([largest, features.mean((2, 3))])
        return functional.softmax(self.head(both), dim=-1).to(torch.float16)


def interrupted(x, weight):
    y = (x @ weight).relu()
    y += 1
    print("halfway")
    return y[:, 1:].T.sum(0) * x.shape[0]


def controlled(x, weight):
    chosen = torch.cond(x.sum() > 0, lambda x: x @ weight, lambda x: x.cos(), (x,))
    start = torch.zeros((), dtype=torch.int64), chosen
    return torch.while_loop(lambda i, y: i < 3, lambda i, y: (i + 1, (y @ weight).tanh()), start)[1]
