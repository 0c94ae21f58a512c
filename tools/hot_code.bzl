"""Options for the libraries that every traced operation or launch passes through.

The shared library optimises them as one unit when it is linked, so that they can stay small and
still be inlined into each other. Their objects hold ordinary code too, which the tests link.
They keep no frame pointer, so a profiler needs DWARF for their call graphs.
"""

HOT_COPTS = select({
    "//tools:sanitizer": [],
    "//conditions:default": [
        "-flto",
        "-ffat-lto-objects",
        "-fomit-frame-pointer",
        "--param=early-inlining-insns=20",
        "--param=max-inline-insns-auto=100",
        "--param=max-inline-insns-single=200",
    ],
})

HOT_LINKOPTS = ["-flto=auto", "--param=inline-unit-growth=200"]
