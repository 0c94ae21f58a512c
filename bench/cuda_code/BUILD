cc_binary(
    name = "libidle_driver.so",
    srcs = ["idle_driver.cc"],
    linkshared = True,
)
