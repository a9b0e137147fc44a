"""Trains the network. Run lexicon.py first."""

import argparse
import shutil
from pathlib import Path

import numpy as np
import torch
from batches import CHANNELS, encode
from export import export
from fitting import Mutation, fit
from network import Network
from sources import PUBLIC, corpus, public
from synthesis import Synthesis
from workbench import BUILD, DATA, WEIGHTS

# Text from a new source scores higher than honest training text does. These log odds, found by leaving
# sources out, are where each channel's confidence reaches one half.
MIDPOINTS = {"user": 1.7, "tool_result": 1.5, "tool_description": 1.5, "arguments": 2.0}


@torch.no_grad()
def calibrate(network: Network) -> None:
    network.decide.bias[::2] -= torch.tensor([MIDPOINTS[channel] for channel in CHANNELS])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=DATA, help="the folder of public data")
    parser.add_argument("--leave-out", nargs="+", choices=PUBLIC, default=[], help="sources not to train on")
    parser.add_argument("--out", type=Path, default=WEIGHTS, help="the folder to write the weights to")
    parser.add_argument("--texts", type=int, default=400_000)
    parser.add_argument("--epochs", type=int, default=3)
    parser.add_argument("--rate", type=float, default=4e-3, help="the highest learning rate")
    parser.add_argument("--resume", type=Path, help="a checkpoint; each run leaves build/OUT.pt")
    options = parser.parse_args()

    torch.manual_seed(0)
    torch.set_flush_denormal(True)
    lexicon = np.load(BUILD / "meanings.npz")
    sources = [source for source in PUBLIC if source not in options.leave_out]
    rows = [*corpus(), *(row for source in sources for row in public(options.data, source))]
    data = encode(
        Synthesis(rows, lexicon["forms"].tolist(), seed=bool(options.resume)).examples(options.texts)
    )
    network = Network(torch.from_numpy(lexicon["features"]))
    mutation = Mutation(torch.from_numpy(lexicon["weights"] >= 6), torch.from_numpy(lexicon["english"]))
    if options.resume:
        network.load_state_dict(torch.load(options.resume))
    fit(network, data, mutation, options.epochs, options.rate)
    torch.save(network.state_dict(), BUILD / f"{options.out.name}.pt")
    calibrate(network)
    options.out.mkdir(parents=True, exist_ok=True)
    (options.out / "injection-network.bin").write_bytes(export(network))
    shutil.copy(BUILD / "injection-lexicon.bin", options.out)


if __name__ == "__main__":
    main()
