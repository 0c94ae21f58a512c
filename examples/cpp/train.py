"""PyTorch trains a network through the C++ path tracer, to tell a ball's color from a picture."""

import torch

import tracejit as tj
from tracejit.llvm.ad import Array3f, Float, TensorXf

# isort: split
# After PyTorch, which in a conda environment needs a newer libstdc++ than this would load.
import renderer

SIZE = 16


@tj.wrap(source="torch", target="tracejit")
def render(color: TensorXf, samples: int, seed: int) -> TensorXf:
    """Returns a picture of shape (3, SIZE * SIZE) whose left ball has the `color`."""
    ball = renderer.Diffuse(tj.unravel(Array3f, color.array))
    materials = tj.ObjectArray([renderer.Diffuse(0.6), ball, renderer.Metal(0.9)])
    return TensorXf(renderer.Scene(materials).render(SIZE, samples, seed))


def check_dispatch() -> None:
    """Python calls the virtual method too, on an array of the C++ objects."""
    materials = tj.ObjectArray([renderer.Metal([0.25, 0, 0]), None, renderer.Diffuse(0.5)])
    down, up = Array3f(0, -1, 0), Array3f(0, 1, 0)
    bounce = tj.dispatch(materials, lambda material: material.sample(down, up, 0.5))
    assert tj.allclose(bounce.weight.x, Float(0.25, 0, 0.5)), bounce.weight


def main() -> None:
    tj.set_backend("llvm")
    check_dispatch()
    torch.manual_seed(0)
    colors = torch.tensor([[0.8, 0.3, 0.1], [0.2, 0.4, 0.7]])
    pictures = torch.stack([render(color, 256, 0) for color in colors])
    features = (pictures - pictures.mean(0)).flatten(1)

    # The network never sees the colors: its loss is between pictures.
    network = torch.nn.Sequential(torch.nn.Linear(features.shape[1], 3), torch.nn.Sigmoid())
    optimizer = torch.optim.Adam(network.parameters(), lr=0.02, betas=(0.8, 0.9))
    for step in range(1, 61):
        optimizer.zero_grad()
        guesses = torch.stack([render(color, 16, step) for color in network(features)])
        torch.nn.functional.mse_loss(guesses, pictures).backward()
        optimizer.step()

    error = (network(features) - colors).abs().max().item()
    print(f"The colors are off by at most {error:.3f}.")
    assert error < 0.05


if __name__ == "__main__":
    main()
