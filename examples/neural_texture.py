"""Trains a PyTorch network to paint a floor, through the path tracer of inverse_rendering.py.

Under `torchrun --nproc-per-node 2`, each process renders other views and they share gradients.
"""

from __future__ import annotations

import argparse
import os

import torch
from inverse_rendering import VIEWS, Scene, relief_map, save_picture
from torch import distributed, nn
from tqdm import trange

import tracejit as tj
from tracejit.auto import ad as T


class Painter(nn.Module):
    """Maps Fourier features of each texel's position to its colour."""

    def __init__(self, size: int, width: int = 128) -> None:
        super().__init__()
        axis = (torch.arange(size) + 0.5) / size
        phase = torch.cartesian_prod(axis, axis) @ (size / 4 * torch.randn(2, width // 2))
        self.features = torch.cat([phase.sin(), phase.cos()], 1).view(size, size, width)
        hidden = [layer for _ in range(2) for layer in (nn.Linear(width, width), nn.ReLU())]
        self.layers = nn.Sequential(*hidden, nn.Linear(width, 3), nn.Sigmoid())

    def forward(self) -> torch.Tensor:
        return self.layers(self.features)


def train(
    scene: Scene, targets: list[T.TensorXf], size: int, steps: int, samples: int
) -> T.TensorXf:
    """Returns the texture that the trained network paints."""
    torch.manual_seed(0)
    model, rank, processes = Painter(size), 0, 1
    if distributed.is_initialized():
        model = nn.parallel.DistributedDataParallel(model)
        rank, processes = distributed.get_rank(), distributed.get_world_size()
    image_loss = tj.wrap(source="torch", target="tracejit")(scene.loss)

    optimizer = torch.optim.Adam(model.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 0.01, total_steps=steps)
    for step in (progress := trange(steps, desc="training", disable=rank > 0)):
        turn = step * processes + rank
        optimizer.zero_grad()
        loss = image_loss(model(), targets[turn % VIEWS], turn % VIEWS, samples, seed=turn)
        loss.backward()
        optimizer.step()
        schedule.step()
        progress.set_postfix_str(f"loss {loss.item():.5f}", refresh=False)
    return T.TensorXf(model().detach())


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--backend", choices=["llvm", "cuda"], default="llvm")
    parser.add_argument("--size", type=int, default=128, help="pixels along a side of the texture")
    parser.add_argument("--steps", type=int, default=400)
    parser.add_argument("--samples", type=int, default=1, help="paths for each pixel and step")
    parser.add_argument("--output", default="neural_texture.png")
    args = parser.parse_args(arguments)
    tj.set_backend(args.backend)
    if args.backend == "cuda":
        torch.set_default_device("cuda")
    if "RANK" in os.environ:
        distributed.init_process_group("gloo")
        tj.set_thread_count(tj.thread_count() // int(os.environ["LOCAL_WORLD_SIZE"]))
    torch.set_num_threads(1)  # Its idle threads would spin while tracejit renders.

    scene, truth = Scene(), relief_map(args.size)
    targets = [scene.render(truth, view, 2 * args.size, 64, seed=2**32) for view in range(VIEWS)]
    texels = train(scene, targets, args.size, args.steps, args.samples)
    if os.environ.get("RANK", "0") == "0":
        save_picture(args.output, scene, truth, texels, args.size)
    if distributed.is_initialized():
        distributed.destroy_process_group()


if __name__ == "__main__":
    main()
