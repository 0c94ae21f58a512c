"""Chooses the tests for a backend. CUDA gets this folder, and the tests that take the fixture T."""

import zlib
from pathlib import Path

# Tests, or whole files, that give T's arrays to the host's tensors or generators.
CPU_ONLY = {
    "test_torch_compile.py",
    "test_wrap_from_torch.py",
    "test_wrap_jax.py",
    "test_wrap_to_torch.py",
    "test_a_cycle_lives_just_as_long_as_an_array_needs_it[wrap]",
    "test_a_view_keeps_its_contents_when_the_array_changes_or_goes",
    "test_an_import_shares_memory_unless_told_to_copy_and_never_writes_it",
    "test_export_follows_the_array_api",
    "test_generator_in_a_loop_draws_what_it_would_outside",
    "test_generators_advance",
    "test_reading_a_value_forces_tracing[dlpack]",
    "test_nested_and_complex_arrays_cross_with_pytorch",
    "test_writing_to_a_pytorch_tensor_changes_no_array",
}
# Too much work for a driver that interprets.
NEED_HARDWARE = {
    "test_the_snow_gives_its_material_away",
    "test_every_small_matrix_of_signs_and_zeros_converges",
    "test_a_hash_grid_and_a_network_fit_a_photograph",
    "test_full_waveform_inversion_finds_a_hidden_body",
    "test_newton_cg_reconstructs_in_fewer_steps_than_adam",
    "test_the_cloth_learns_to_reach_a_pose_that_it_can",
    "test_the_path_tracer_recovers_its_texture",
    "test_tomography_plots_each_method",
    "test_twenty_thousand_random_programs_agree_with_the_reference",
    "test_twenty_thousand_random_sources_agree_with_plain_python",
}
# They expect the CPU's bits, error bounds or operations, which CUDA has only without FastMath.
NEED_EXACT_ROUNDING = {
    "test_a_loop_without_barriers_is_cut_into_equal_kernels",
    "test_special_points.py",
    "test_elementwise_functions_match_scipy",
    "test_traces_for_earlier_steps_do_not_keep_old_parameters",
    "test_version_1_files_stay_readable",
}

# --sample runs one in so many.
SAMPLE_PERIOD = 12
ALWAYS_SAMPLED = {"test_compiled_random_programs_agree_with_the_reference[1000]"}
NEVER_SAMPLED = {
    "test_examples.py",
    "test_an_unrolled_loop_of_gathers_takes_few_launches",
    "test_no_ray_slips_out_between_small_faces",
    "test_mapped_random_programs_agree_with_the_reference",
    "test_random_programs_agree_with_the_reference",
    "test_random_sources_agree_with_plain_python",
}


def is_simulated():
    """Whether the driver is the stand-in."""
    import tracejit

    return "stand-in" in tracejit.list_backends()["cuda"][1].lower()


def names_of(item):
    """The names by which the lists above may refer to a test."""
    return {item.path.name, item.name, getattr(item, "originalname", None)}


def selects(item):
    """Whether the options --backend and --sample ask for a test."""
    is_here = item.path.parent == Path(__file__).parent
    if item.config.getoption("backend") != "cuda":
        return not is_here
    if is_here:
        return True
    names = names_of(item)
    if "T" not in item.fixturenames or "differential" in item.path.parts or names & CPU_ONLY:
        return False
    if names & NEED_HARDWARE and is_simulated():
        return False
    if not item.config.getoption("sample") or names & ALWAYS_SAMPLED:
        return True
    return not names & NEVER_SAMPLED and zlib.crc32(item.name.encode()) % SAMPLE_PERIOD == 0
