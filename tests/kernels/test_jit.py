"""The fallback of `compile_kernel` when numba cannot cache."""

import os
import subprocess
import sys

SCRIPT = """
import numba, pytest, user_module
from alenv.kernels.jit import compile_kernel
pytest.raises(RuntimeError, numba.njit(cache=True), user_module.double_value)
print(compile_kernel(user_module.double_value)(21))
"""


def test_kernel_runs_without_a_writable_cache_directory(tmp_path):
    # Files at the paths of the cache directories block their creation even for the superuser.
    (tmp_path / "__pycache__").touch()
    (tmp_path / "home").touch()
    (tmp_path / "user_module.py").write_text("def double_value(x):\n    return 2 * x\n")
    environment = {
        name: value for name, value in os.environ.items() if not name.startswith("NUMBA_CACHE")
    }
    environment |= dict.fromkeys(("HOME", "XDG_CACHE_HOME", "LOCALAPPDATA"), str(tmp_path / "home"))
    result = subprocess.run(
        [sys.executable, "-c", SCRIPT],
        cwd=tmp_path,
        env=environment,
        capture_output=True,
        check=False,
    )
    assert result.stdout.strip() == b"42", result.stderr
