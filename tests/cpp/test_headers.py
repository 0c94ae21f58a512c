"""The manual's C++ compiles and prints what it says, and the headers suit the package."""

import ctypes
import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

from compiling import PACKAGE, compile_cpp, compile_module

import tracejit as tj

ROOT = Path(__file__).parents[2]
SNIPPETS = re.findall(r"^```cpp\n(.*?)^```", (ROOT / "docs/cpp.md").read_text(), re.M | re.S)
# What the first snippet has before `main` serves all.
PRELUDE = SNIPPETS[0].partition("int main()")[0]


def test_the_manuals_programs_print_what_they_say(tmp_path):
    programs = [each.removeprefix(PRELUDE) for each in SNIPPETS if "int main()" in each]
    code, calls = PRELUDE, ""
    for number, program in enumerate(programs):
        code += f"namespace snippet{number} {{\n{program.replace('int main()', 'void Run()')}}}\n"
        calls += f"snippet{number}::Run();\n"
    (tmp_path / "manual.cc").write_text(f"{code}int main() {{\n{calls}}}\n")
    compile_cpp(tmp_path / "manual.cc", tmp_path / "manual")
    printed = subprocess.check_output(tmp_path / "manual", text=True)
    assert printed.splitlines() == re.findall(r"std::cout .*; +// (.*)", code)


def test_the_manuals_module_can_be_imported_before_the_package(tmp_path):
    (module,) = (each for each in SNIPPETS if "int main()" not in each)
    (tmp_path / "rays.cc").write_text(PRELUDE + module)
    compile_module(tmp_path / "rays.cc", tmp_path)
    program = "import rays; print(rays.at(rays.Ray(1, direction=[1, 2, 3]), 2))"
    printed = subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path, text=True)
    assert printed == "[[3, 5, 7]]\n"


def test_the_headers_of_another_release_are_refused(tmp_path):
    headers = Path(shutil.copytree(PACKAGE / "include", tmp_path / "include"))
    version = headers / "tracejit/version.h"
    version.write_text(version.read_text().replace(tj.__version__, "0.0.7"))
    (tmp_path / "old.cc").write_text(
        "#include <tracejit/jit_array.h>\n#include <cstdio>\n"
        "int main() try { tracejit::JitArray<float, tracejit::Backend::kCpu> x; }\n"
        "catch (const tracejit::Error& error) { std::puts(error.what()); }\n"
    )
    compile_cpp(tmp_path / "old.cc", tmp_path / "old", headers=headers)
    message = subprocess.check_output(tmp_path / "old", text=True)
    assert re.search(rf"those of 0\.0\.7 .*libtracejit\.so is {tj.__version__} ", message)


def test_the_extension_of_another_release_is_refused():
    start, fault = (
        ctypes.PyDLL(PACKAGE / "libtracejit.so").tracejit_start_bindings,
        ctypes.c_char_p(),
    )
    start.restype = ctypes.c_void_p
    assert start(b"0.0.7 (revision 1)", ctypes.byref(fault)) is None
    assert f"libtracejit.so of {tj.__version__} " in fault.value.decode()


def test_the_headers_have_the_packages_version():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    assert project["version"] == tj.__version__
    assert f'TRACEJIT_VERSION "{tj.__version__}"' in (ROOT / "api/tracejit/version.h").read_text()


def test_the_headers_show_nothing_of_the_insides():
    text = "".join(path.read_text() for path in (ROOT / "api").rglob("*.h"))
    assert set(re.findall(r'#include [<"](\w+)/', text)) == {"tracejit", "pybind11"}
    assert "thread_local" not in text
