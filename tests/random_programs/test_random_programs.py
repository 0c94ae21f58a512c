"""Random programs agree with a lane-by-lane evaluation, on values and two derivatives."""

import pytest

import tracejit as dr
from random_programs.batched import check_batched
from random_programs.check import check

BATCH = 50


@pytest.mark.parametrize("batch", range(6))
def test_random_programs_agree_with_the_reference(T, batch):
    for seed in range(batch * BATCH, (batch + 1) * BATCH):
        check(T, seed)


@pytest.mark.parametrize("seed", range(1000, 1008))
def test_compiled_random_programs_agree_with_the_reference(T, seed):
    with dr.scoped_set_flag(dr.JitFlag.ForceCompiler):
        check(T, seed)


@pytest.mark.parametrize(
    "seed", [*range(4), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(4, 200))]
)
def test_wide_compiled_random_programs_agree_with_the_reference(T, seed):
    with dr.scoped_set_flag(dr.JitFlag.ForceCompiler):
        check(T, seed, wide=True)


@pytest.mark.parametrize(
    "batch", [0, *(pytest.param(batch, marks=pytest.mark.slow) for batch in range(1, 40))]
)
def test_mapped_random_programs_agree_with_the_reference(T, batch):
    traced = [check_batched(T, seed) for seed in range(batch * BATCH, (batch + 1) * BATCH)]
    assert sum(traced) > 0.8 * BATCH


def test_forward_over_reverse_through_a_called_loop_whose_calls_add_into_an_array(T):
    check(T, 639)


def test_forward_over_forward_through_a_called_loop_whose_replays_write_for_nobody(T):
    check(T, 1892, wide=True)


def test_a_function_whose_derivative_multiplies_by_a_matrix_of_constants(T):
    check(T, 629)


@pytest.mark.slow
@pytest.mark.parametrize("batch", range(20_000 // BATCH))
def test_twenty_thousand_random_programs_agree_with_the_reference(T, batch):
    for seed in range(batch * BATCH, (batch + 1) * BATCH):
        check(T, seed)
