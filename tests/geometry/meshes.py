"""Meshes for tests, and their queries by brute force in NumPy."""

import numpy as np

SQUARE = [[0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0]], [[0, 1, 2], [0, 2, 3]]


def soup(count, seed=0):
    """Triangles of many sizes that cross each other, and share no vertex."""
    noise = np.random.default_rng(seed)
    corners = noise.normal(size=(count, 3, 3)) * noise.uniform(0.02, 0.4, (count, 1, 1))
    vertices = (corners + noise.uniform(-1, 1, (count, 1, 3))).reshape(-1, 3)
    return vertices.astype(np.float32), np.arange(3 * count).reshape(-1, 3)


def blob(levels=2, roughness=0.3, seed=0):
    """A closed surface around the origin, with each face's corners in a random rotation."""
    noise = np.random.default_rng(seed)
    vertices = [*np.eye(3), *-np.eye(3)]
    faces = [(0, 1, 2), (1, 3, 2), (3, 4, 2), (4, 0, 2), (1, 0, 5), (3, 1, 5), (4, 3, 5), (0, 4, 5)]
    middles = {}

    def middle(a, b):
        if (b, a) in middles:
            return middles[b, a]
        vertices.append((vertices[a] + vertices[b]) / np.linalg.norm(vertices[a] + vertices[b]))
        return middles.setdefault((a, b), len(vertices) - 1)

    for _ in range(levels):
        coarse, faces = faces, []
        for a, b, c in coarse:
            ab, bc, ca = middle(a, b), middle(b, c), middle(c, a)
            faces += [(a, ab, ca), (b, bc, ab), (c, ca, bc), (ab, bc, ca)]
    scale = noise.uniform(1 - roughness, 1 + roughness, (len(vertices), 1))
    faces = [np.roll(face, noise.integers(3)) for face in noise.permutation(faces)]
    return (np.array(vertices) * scale).astype(np.float32), np.array(faces)


def points(count, seed, size=1.2):
    return np.random.default_rng(seed).uniform(-size, size, (count, 3)).astype(np.float32)


def intersect(vertices, faces, origin, direction, t_max=np.inf):
    """Returns t, face, u and v."""
    a, b, c = np.float64(vertices)[faces].transpose(1, 0, 2)
    system = np.stack(np.broadcast_arrays(-direction[:, None], b - a, c - a), axis=-1)
    t, u, v = np.linalg.solve(system, (origin[:, None] - a)[..., None])[..., 0].transpose(2, 0, 1)
    hits = (u >= 0) & (v >= 0) & (u + v <= 1) & (t >= 0) & (t <= np.reshape(t_max, (-1, 1)))
    t, u, v = np.where(hits, t, np.inf), u * hits, v * hits
    at = np.arange(len(t)), t.argmin(1)
    return t[at], at[1], u[at], v[at]


def closest(vertices, faces, p):
    """Returns the nearest point of each face, with the shape (points, faces, 3)."""
    a, b, c = np.float64(vertices)[faces].transpose(1, 0, 2)
    p = p[:, None]
    u, v = (np.linalg.pinv(np.stack([b - a, c - a], -1)) @ (p - a)[..., None]).transpose(2, 0, 1, 3)
    found = [np.where((u >= 0) & (v >= 0) & (u + v <= 1), a + u * (b - a) + v * (c - a), np.inf)]
    for start, edge in ((a, b - a), (b, c - b), (c, a - c)):
        share = ((p - start) * edge).sum(-1) / (edge * edge).sum(-1)
        found.append(start + share.clip(0, 1)[..., None] * edge)
    found = np.array(found)
    best = np.linalg.norm(found - p, axis=-1).argmin(0)
    return np.take_along_axis(found, best[None, ..., None], 0)[0]


def nearest(vertices, faces, p):
    """Returns the nearest point of the mesh."""
    found = closest(vertices, faces, p)
    return found[np.arange(len(p)), np.linalg.norm(found - p[:, None], axis=-1).argmin(1)]


def is_inside(vertices, faces, p):
    """Counts how often the surface winds around each point."""
    a, b, c = (np.float64(vertices)[faces] - p[:, None, None]).transpose(2, 0, 1, 3)
    a, b, c = (x / np.linalg.norm(x, axis=-1, keepdims=True) for x in (a, b, c))
    angles = np.arctan2((a * np.cross(b, c)).sum(-1), 1 + (a * b + b * c + c * a).sum(-1))
    return angles.sum(1) > np.pi
