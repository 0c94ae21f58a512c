"""Times the networks of race/neural.py in GFLOP/s: `./dev python bench/networks.py`.

Each runs on cooperative vectors, on tracejit's tensors by `matmul`, and in PyTorch. Only the
products count as work, at two operations for each weight and lane.
"""

import itertools
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch
from matmul import best_seconds

import tracejit as tj
from tracejit import nn
from tracejit.llvm import ad as T

GRID = {"n_levels": 8, "hashmap_size": 1 << 15, "per_level_scale": 1.5}
# Of the hash, for each axis.
FACTORS = (1, 2654435761, 805459861)


class Case(NamedTuple):
    sizes: list[int]
    lanes: int
    turns: int = 1
    has_gradient: bool = False
    has_grid: bool = False

    def operations(self) -> int:
        weights = [a * b for a, b in itertools.pairwise(self.sizes)]
        # A gradient is two more products, but nobody needs that of plain inputs.
        products = 3 * sum(weights) - (0 if self.has_grid else weights[0])
        return 2 * self.lanes * self.turns * (products if self.has_gradient else sum(weights))

    def model(self) -> torch.nn.Sequential:
        linear = (torch.nn.Linear(a, b, bias=False) for a, b in itertools.pairwise(self.sizes))
        return torch.nn.Sequential(*[x for layer in linear for x in (layer, torch.nn.ReLU())][:-1])

    def points(self) -> np.ndarray:
        shape = (3 if self.has_grid else self.sizes[0], self.lanes)
        return np.random.default_rng(0).random(shape, np.float32)


CASES = {
    "network_in_loop": Case([4, 64, 64, 4], 1 << 16, turns=4),
    "network_gradient": Case([16, 64, 64, 64, 3], 1 << 15, has_gradient=True),
    "hash_grid_gradient": Case([16, 32, 1], 1 << 16, has_gradient=True, has_grid=True),
}


def on_tracejit(case: Case, packed: bool) -> Callable[[], object]:
    net = nn.from_torch(case.model())
    if case.has_grid:
        net = nn.Sequential(nn.HashEncodingLayer(nn.HashGridEncoding(T.Float, 3, **GRID)), net)
    net = nn.pack(net) if packed else net
    x = nn.CoopVec(T.ArrayXf(case.points())) if packed else T.TensorXf(case.points())
    tj.eval(net, x)

    def infer() -> None:
        if packed:
            state = (T.UInt32(0), tj.copy(x))
            _, y = tj.while_loop(state, lambda i, _: i < case.turns, lambda i, y: (i + 1, net(y)))
        else:
            y = x
            for _ in range(case.turns):
                y = net(y)
        tj.eval(y)

    def train() -> None:
        tracked = tj.detach(net)
        tj.enable_grad(tracked)
        squares = tj.square(tracked(x))
        tj.backward(tj.mean(sum(squares) if packed else squares.array))
        tj.eval(tj.grad(tracked))

    return train if case.has_gradient else infer


def torch_grid(table: torch.Tensor, offsets: list[int], x: torch.Tensor) -> torch.Tensor:
    corners = torch.tensor(list(itertools.product((0, 1), repeat=3)))
    features = []
    for level, (start, end) in enumerate(itertools.pairwise(offsets)):
        scale = 16 * GRID["per_level_scale"] ** level - 1
        side = int(np.ceil(scale)) + 1
        position = (x * scale + 0.5)[:, None]
        a, b, c = (position.long() + corners).unbind(-1)
        if side**3 <= end - start:
            index = a + side * (b + side * c)
        else:
            index = a ^ (b * FACTORS[1]) ^ (c * FACTORS[2])
        weights = torch.where(corners == 1, position.frac(), 1 - position.frac()).prod(-1)
        rows = table.index_select(0, (start + index % (end - start)).flatten())
        features.append((rows.view(-1, 8, 2) * weights[..., None]).sum(1))
    return torch.cat(features, 1)


def on_torch(case: Case) -> Callable[[], object]:
    model, x = case.model(), torch.tensor(case.points().T.copy())
    grid = nn.HashGridEncoding(T.Float, 3, **GRID)
    offsets = [grid.level_offset(i) for i in range(grid.n_levels + 1)]
    table = grid.params.torch().view(-1, 2).requires_grad_()
    parameters = [*model.parameters(), *[table] * case.has_grid]

    def step() -> Any:
        with torch.set_grad_enabled(case.has_gradient):
            y = torch_grid(table, offsets, x) if case.has_grid else x
            for _ in range(case.turns):
                y = model(y)
            return torch.autograd.grad(y.square().mean(), parameters) if case.has_gradient else y

    return step


def cell(case: Case, step: Callable[[], object]) -> str:
    warm_at = time.perf_counter() + 1.5
    while time.perf_counter() < warm_at:
        step()
    return f"{case.operations() / best_seconds(step) / 1e9:.3g}"


if __name__ == "__main__":
    print("| Workload | Cooperative vectors | Tensors | PyTorch |\n|---|--:|--:|--:|")
    for name, case in CASES.items():
        steps = on_tracejit(case, packed=True), on_tracejit(case, packed=False), on_torch(case)
        print(f"| `{name}` | {' | '.join(cell(case, step) for step in steps)} |", flush=True)
