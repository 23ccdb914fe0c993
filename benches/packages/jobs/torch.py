"""PyTorch: inference in a small convolutional network."""

import numpy as np
import torch

from . import Result, Step, random_array


def inference(images: int, side: int) -> Step:
    torch.manual_seed(0)
    network = torch.nn.Sequential(
        torch.nn.Conv2d(3, 16, 3),
        torch.nn.ReLU(),
        torch.nn.MaxPool2d(2),
        torch.nn.Conv2d(16, 32, 3),
        torch.nn.GELU(),
        torch.nn.AdaptiveAvgPool2d(4),
        torch.nn.Flatten(),
        torch.nn.Linear(512, 64),
        torch.nn.Softmax(1),
    ).eval()
    batch = torch.from_numpy(random_array(images, 3, side, side))

    def step() -> Result:
        with torch.inference_mode():
            return np.asarray(network(batch))

    return step


def small() -> Step:
    return inference(images=2, side=32)


def large() -> Step:
    return inference(images=16, side=128)
