"""With JitFlag.Deterministic, gradients and resumed runs have the same bits everywhere."""

import hashlib
import pickle
from pathlib import Path

import numpy as np
import pytest
from isolation import finish, start_call
from numpy.testing import assert_array_equal

import tracejit as tj
from tracejit.llvm import ad

LANES = 200_000


@pytest.fixture
def deterministic():
    threads = tj.thread_count()
    with tj.scoped_set_flag(tj.JitFlag.Deterministic):
        yield
    tj.set_thread_count(threads)


@pytest.mark.parametrize("tier", ["Default", "ForceInterpreter", "ForceCompiler"])
@pytest.mark.parametrize("size", [7, 100_000])
def test_a_gathers_gradient_is_summed_in_the_order_of_the_lanes(deterministic, tier, size):
    random = np.random.default_rng(0)
    index = random.integers(size, size=LANES, dtype=np.uint32)
    weights = random.standard_normal(LANES, np.float32) ** 5
    expected = np.zeros(size, np.float32)
    np.add.at(expected, index, weights)
    for threads in (1, 2, 5, 16, 64):
        tj.set_thread_count(threads)
        with tj.scoped_set_flag(tj.JitFlag[tier]):
            table = tj.zeros(ad.Float, size)
            tj.enable_grad(table)
            tj.backward(tj.gather(ad.Float, table, ad.UInt32(index)) * ad.Float(weights))
            assert_array_equal(table.grad, expected)


def test_the_flag_holds_for_a_gradient_that_is_read_after_it_is_cleared(deterministic):
    weights = np.random.default_rng(0).standard_normal(10 * LANES, np.float32)
    table = ad.Float(0, 0)
    tj.enable_grad(table)
    tj.backward(
        tj.gather(ad.Float, table, tj.arange(ad.UInt32, 10 * LANES) & 1) * ad.Float(weights)
    )
    tj.set_thread_count(4)
    with tj.scoped_set_flag(tj.JitFlag.Deterministic, False):
        assert_array_equal(table.grad, np.cumsum(weights.reshape(-1, 2), axis=0)[-1])


@pytest.mark.parametrize("tier", ["Default", "ForceInterpreter", "ForceCompiler"])
@pytest.mark.parametrize("side", [4, 64])
def test_growing_gradients_from_a_divergent_loop_have_the_same_bits_on_any_threads(
    deterministic, tier, side
):
    def gradient(threads):
        tj.set_thread_count(threads)
        image = ad.TensorXf(tj.linspace(ad.Float, 0, 1, side * side), shape=(side, side, 1))
        tj.enable_grad(image)
        texture = ad.Texture2f(image)
        u = ad.PCG32(LANES // 4).next_float32()

        def march(step, u):
            tj.backward(texture.eval([u, u * u])[0] * u)
            return step + 1, u * 0.9

        tj.while_loop((ad.UInt32(u * 20), u), lambda step, _: step < 20, march)
        return image.grad.numpy()

    expected = gradient(1)
    assert expected.max() > 1000
    with tj.scoped_set_flag(tj.JitFlag[tier]):
        for threads in (2, 16, 64):
            assert_array_equal(gradient(threads), expected)


def new_run():
    image = tj.linspace(ad.Float, 0, 1, 64)
    optimizer = tj.opt.Adam(
        0.01, {"image": ad.TensorXf(image, shape=(8, 8, 1)), "gain": ad.Float(1)}
    )
    return optimizer, ad.PCG32(LANES // 10), tj.rng(3), ad.Texture2f((8, 8), 1), ad.Float(0)


def advance(run, steps):
    optimizer, sampler, generator, texture, total = run
    for _ in range(steps):
        texture.set_tensor(optimizer["image"])
        u, v = sampler.next_float32(), generator.random(ad.Float, LANES // 10)

        def bounce(i, u, light, v=v):
            seen = texture.eval([u, v])[0] * texture.eval([v, u])[0]
            return i + 1, u * 0.7, light + seen * optimizer["gain"]

        light = tj.while_loop((ad.UInt32(u * 4), u, 0 * u), lambda i, *_: i < 4, bounce)[2]
        loss = tj.mean(tj.square(light - texture.eval([v, v])[0] - tj.sin(v)))
        tj.backward(loss)
        optimizer.step()
        total += tj.detach(loss)
    arrays = optimizer["image"], optimizer["gain"], total
    return hashlib.sha256(b"".join(array.numpy().tobytes() for array in arrays)).hexdigest()


def resume(path, steps):
    tj.set_flag(tj.JitFlag.Deterministic, True)
    tj.set_thread_count(5)
    print(advance(pickle.loads(Path(path).read_bytes()), steps), end="")


def test_a_run_resumed_in_another_process_with_other_threads_keeps_every_bit(
    deterministic, tmp_path
):
    run = new_run()
    halfway = advance(run, 6)
    (tmp_path / "checkpoint").write_bytes(pickle.dumps(run))
    resumed = finish(start_call(resume, {"path": str(tmp_path / "checkpoint"), "steps": 6}))
    assert resumed != halfway
    for threads in (1, 3):
        tj.set_thread_count(threads)
        assert advance(new_run(), 12) == resumed
