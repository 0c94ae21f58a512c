exports_files([".clang-tidy"])

# The layers that may evaluate and differentiate. See docs/architecture.md.
package_group(
    name = "upper_layers",
    packages = [
        "//array/...",
        "//bench/...",
        "//capi/...",
        "//freeze/...",
        "//interop/...",
        "//python/...",
        "//tests/...",
    ],
)
