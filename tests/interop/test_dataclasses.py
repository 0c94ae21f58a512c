"""Dataclasses with a `__post_init__`, which must not run again when they cross a bridge."""

import dataclasses

import pytest

import tracejit as dr


@pytest.mark.parametrize("slots", [False, True])
@pytest.mark.parametrize("inward", [True, False])
@pytest.mark.parametrize("library", ["torch", "jax"])
def test_post_init_does_not_run_again(library, inward, slots):
    module = pytest.importorskip(library)
    runs = []

    class Base:
        __slots__ = ("square",) if slots else ()

    @dataclasses.dataclass(slots=slots)
    class Angle(Base):
        value: object
        scale: dataclasses.InitVar[float]

        def __post_init__(self, scale):
            runs.append(scale)
            self.value *= scale
            self.square = self.value * self.value

    direction = (library, "tracejit") if inward else ("tracejit", library)
    function = dr.wrap(*direction)(lambda angle: (angle, Angle(angle.square + angle.value, 3)))
    ones = getattr(module, "numpy", module).ones(2) if inward else dr.llvm.ad.TensorXf([1, 1])
    same, other = function(Angle(ones, 2))
    assert runs == [2, 3]
    values = [same.value, same.square, other.value, other.square]
    assert [float(dr.llvm.TensorXf(x).array[1]) for x in values] == [2, 4, 18, 324]
    assert {type(x) for x in values} == {type(ones)}


def test_a_derived_tensor_has_its_gradient_and_a_link_to_the_parent_is_no_cycle():
    torch = pytest.importorskip("torch")

    @dataclasses.dataclass
    class Disk:
        radius: object

        def __post_init__(self):
            self.square = self.radius * self.radius
            self.owners = [self]

    radius = torch.tensor([3.0], requires_grad=True)
    dr.wrap("torch", dr)(lambda disk: disk.square + disk.radius)(Disk(radius)).backward()
    assert radius.grad.tolist() == [7]


@pytest.mark.parametrize("frozen", [False, True])
def test_derived_attributes_cross_under_torch_compile(frozen):
    torch = pytest.importorskip("torch")

    @dataclasses.dataclass(frozen=frozen)
    class Disk:
        radius: object
        count = 1

        def __post_init__(self):
            object.__setattr__(self, "count", 3)
            self.derive()

        def derive(self):
            object.__setattr__(self, "square", self.radius * self.radius)

    area = dr.wrap("torch", dr)(lambda disk: disk.square * disk.count)
    disk = Disk(torch.tensor([2.0]))
    assert torch.compile(lambda disk: area(disk) + 1, backend="eager")(disk).tolist() == [13]
