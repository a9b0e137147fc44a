"""Writes a trained network in the fixed-point form that crates/detect/src/injection/network.rs reads.

The file holds the shapes' vectors, then each layer's weights and biases (all `i16`, little-endian),
then each lexicon row's vector at four bits a number.
"""

import torch
from network import Network
from torch import Tensor
from torch.nn import functional as F

ONE, WEIGHT_ONE = 256, 2048
STEP = 86 / ONE
LOWEST = -7.5 * STEP


def fixed(values: Tensor, one: int) -> bytes:
    scaled = (values * one).round()
    if scaled.abs().max() >= 2**15:
        raise OverflowError("a weight does not fit in sixteen bits")
    return scaled.numpy().astype("<i2").tobytes()


@torch.no_grad()
def export(network: Network) -> bytes:
    parts = [fixed(network.shapes.weight + LOWEST, ONE)]
    for layer in (network.convolve, network.summarise, network.combine, network.decide):
        parts += [
            fixed(F.pad(layer.weight, (0, -layer.in_features % 16)), WEIGHT_ONE),
            fixed(layer.bias, ONE),
        ]
    table = network.table(torch.arange(len(network.meanings)))
    low, high = ((table - LOWEST) / STEP).round().clamp(0, 15).to(torch.uint8).chunk(2, 1)
    return b"".join([*parts, (low | high << 4).numpy().tobytes()])
