"""PHP closes the C library after each request, while the library's threads go on."""

import sys

from conftest import BUILD, run

# It calls nothing, as glibc also keeps a library whose thread-local values have destructors.
CLOSE_AND_LOOK = """
import _ctypes, sys
_ctypes.dlclose(_ctypes.dlopen(sys.argv[1]))
print(sys.argv[1] in open("/proc/self/maps").read())
"""


def test_the_c_library_stays_loaded_after_it_is_closed() -> None:
    library = (BUILD / "libtallymark_c.so").resolve()
    assert run(sys.executable, "-c", CLOSE_AND_LOOK, library) == "True\n"
