"""A helper for the adapters whose ports generate C or C++."""

import ctypes
import subprocess
import tempfile


def compile_library(source, compiler="cc", language="c"):
    """Compile `source` in `language` with `compiler`, and return the loaded shared library.

    Raises ValueError with the first compiler error if compilation fails.
    """
    with tempfile.NamedTemporaryFile(suffix=".so") as library_file:
        command = [
            compiler,
            "-x",
            language,
            "-",
            "-shared",
            "-fPIC",
            "-o",
            library_file.name,
            "-lm",
        ]
        result = subprocess.run(command, input=source, capture_output=True, text=True)
        if result.returncode:
            raise ValueError(result.stderr.partition("error: ")[2].partition("\n")[0])
        return ctypes.CDLL(library_file.name)
