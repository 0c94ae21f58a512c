"""Times the linear algebra of tensors beside NumPy's: `./dev python bench/linalg.py`."""

import numpy as np
from matmul import best_seconds

import tracejit as tj
from tracejit.llvm import TensorXf

FUNCTIONS = ["inv", "cholesky", "qr", "eigh", "svd"]
SHAPES = [(50_000, 3, 3), (1_000, 8, 8), (500, 500)]


def compare(name: str, matrices: np.ndarray) -> str:
    """Returns one cell of the table."""
    tensor = TensorXf(matrices)
    ours = best_seconds(lambda: tj.eval(getattr(tj.linalg, name)(tensor)))
    numpys = best_seconds(lambda: getattr(np.linalg, name)(matrices))
    return f"{1000 * ours:.3g} ({1000 * numpys:.3g})"


if __name__ == "__main__":
    print("| Shape |", *(f"`{name}` |" for name in FUNCTIONS))
    print("|---|" + "--:|" * len(FUNCTIONS))
    for shape in SHAPES:
        a = np.random.default_rng(0).normal(size=shape).astype(np.float32)
        definite = a @ a.mT + np.eye(shape[-1], dtype=np.float32)
        print(f"| {shape} |", *(f"{compare(name, definite)} |" for name in FUNCTIONS))
