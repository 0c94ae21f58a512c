"""The enumerations of the runtime and of automatic differentiation."""

import enum

__all__ = [
    "ADFlag",
    "ADMode",
    "JitBackend",
    "JitFlag",
    "KernelRecordingMode",
    "KernelType",
    "ReduceMode",
    "ReduceOp",
]


class Named(enum.Enum):
    """An enumeration whose members show as `Class.Member`."""

    def __repr__(self) -> str:
        return f"{type(self).__name__}.{self.name}"

    __str__ = __repr__


class NamedInt(int, Named):
    """The same, with members that are integers."""

    __repr__ = __str__ = Named.__repr__


class JitBackend(Named):
    """Where an array lives. Scalar types have `Invalid`, and `Metal` is never available."""

    Invalid = 0
    CUDA = 1
    LLVM = 2
    Metal = 3


class JitFlag(NamedInt):
    """Options for tracing and evaluation, which each thread sets for itself.

    `SymbolicLoops`, `SymbolicConditionals`, `SymbolicCalls` and `CompressLoops` choose the default
    modes of control flow. `SymbolicScope` reports whether symbolic control flow is being recorded.
    `RangeChecks` makes a bad index raise `IndexError`. `Deterministic` makes scatters give the same
    bits on every run. `ForceInterpreter` and `ForceCompiler` pin the CPU to one of its two tiers.
    Flags for machinery that tracejit does not have, such as OptiX, can be set and have no effect.
    """

    Debug = 1 << 0
    ReuseIndices = 1 << 1
    ConstantPropagation = 1 << 2
    FastMath = 1 << 3
    ValueNumbering = 1 << 4
    SymbolicLoops = 1 << 5
    OptimizeLoops = 1 << 6
    CompressLoops = 1 << 7
    SymbolicCalls = 1 << 8
    OptimizeCalls = 1 << 9
    MergeFunctions = 1 << 10
    SymbolicConditionals = 1 << 11
    PacketOps = 1 << 12
    ForceOptiX = 1 << 13
    PrintIR = 1 << 14
    KernelHistory = 1 << 15
    LaunchBlocking = 1 << 16
    ForbidSynchronization = 1 << 17
    ScatterReduceLocal = 1 << 18
    SymbolicScope = 1 << 19
    KernelFreezing = 1 << 20
    FreezingScope = 1 << 21
    EnableObjectTraversal = 1 << 22
    ShaderExecutionReordering = 1 << 23
    SpillToSharedMemory = 1 << 24
    RangeChecks = 1 << 25
    Deterministic = 1 << 26
    ForceInterpreter = 1 << 27
    ForceCompiler = 1 << 28

    Default = 0x1941F7E | RangeChecks

    LoopRecord = SymbolicLoops
    LoopOptimize = OptimizeLoops
    VCallRecord = SymbolicCalls
    VCallOptimize = OptimizeCalls
    VCallDeduplicate = MergeFunctions
    Recording = SymbolicScope


class KernelType(Named):
    """The kind of a launch in `kernel_history`. `JIT` is a kernel made from traced operations."""

    JIT = 0
    BlockReduce = 1
    BlockPrefixReduce = 2
    Dot = 3
    BatchedGemm = 4
    Compress = 5
    MkPerm = 6
    Memcpy = 7
    Memset = 8
    Poke = 9
    Aggregate = 10
    LLVMHostFunc = 11


class KernelRecordingMode(Named):
    """Whether a launch in `kernel_history` belongs to a frozen function."""

    Inactive = 0
    Recorded = 1
    Replayed = 2


class ADMode(Named):
    """The direction in which derivatives are propagated."""

    Primal = 0
    Forward = 1
    Backward = 2


class ADFlag(NamedInt):
    """Options of a traversal, to be combined with `|`.

    `ClearEdges` frees the traversed graph. `ClearInput` and `ClearInterior` drop the gradients of
    the variables where the traversal starts and of those it passes. `AllowNoGrad` accepts an
    argument that is not being differentiated. `CreateGraph` keeps the graph and makes the gradients
    differentiable themselves.
    """

    ClearNone = 0
    ClearEdges = 1
    ClearInput = 2
    ClearInterior = 4
    ClearVertices = ClearInput | ClearInterior
    AllowNoGrad = 8
    CreateGraph = 16
    Default = ClearEdges | ClearVertices


class ReduceOp(Named):
    """How a reduction or a scatter combines elements. `Identity` overwrites."""

    Identity = 0
    Add = 1
    Mul = 2
    Min = 3
    Max = 4
    And = 5
    Or = 6


class ReduceMode(Named):
    """A hint on how to run a scatter. The scheduler chooses by itself, so none changes a result."""

    Auto = 0
    Direct = 1
    Local = 2
    NoConflicts = 3
    Expand = 4
    Permute = 5
