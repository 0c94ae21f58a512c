"""The profiler: `record` reads what the extension measured, and `rows` adds it up."""
