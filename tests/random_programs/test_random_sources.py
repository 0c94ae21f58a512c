"""Random source under @syntax agrees with plain Python, with and without gradients."""

import dataclasses

import pytest

import tracejit as tj
from random_programs.source.check import check, compare
from random_programs.source.generator import generate
from random_programs.source.shrink import shrink

BATCH = 50


@pytest.mark.parametrize("batch", range(8))
def test_random_sources_agree_with_plain_python(T, batch):
    for seed in range(batch * BATCH, (batch + 1) * BATCH):
        check(T, seed)


@pytest.mark.parametrize("seed", range(1000, 1012))
def test_compiled_random_sources_agree_with_plain_python(T, seed):
    with tj.scoped_set_flag(tj.JitFlag.ForceCompiler):
        check(T, seed)


@pytest.mark.slow
@pytest.mark.parametrize("batch", range(20_000 // BATCH))
def test_twenty_thousand_random_sources_agree_with_plain_python(T, batch):
    for seed in range(batch * BATCH, (batch + 1) * BATCH):
        check(T, seed)


@pytest.mark.parametrize(
    "value, message", [("a * 2", "Values without gradients"), ("tj.detach(a)", "derivative")]
)
def test_a_difference_is_found_and_shrunk(T, value, message):
    lines = [
        "a = x * w",
        "b = tj.sin(a)",
        f"if hasattr(tj, 'detach'): a = {value}",
        "return [a], []",
    ]
    source = "def main():\n" + "".join(f"    {line}\n" for line in lines)
    program = generate(0)
    program = dataclasses.replace(program, source=source, direction=program.inputs)
    with pytest.raises(AssertionError, match=message):
        compare(T, program)
    shorter = shrink(T, program).source
    assert value in shorter and "tj.sin" not in shorter
