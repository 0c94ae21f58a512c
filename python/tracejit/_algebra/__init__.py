"""Mathematics of numbers, vectors, matrices and colors."""
