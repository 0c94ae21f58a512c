config_setting(
    name = "sanitizer",
    define_values = {"sanitizer": "1"},
    visibility = ["//visibility:public"],
)
