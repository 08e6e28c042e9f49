"""The one exception that users are meant to see."""

import shlex
import sys
from importlib.util import find_spec


class InputError(ValueError):
    """Input that cannot be used. The message names the cause and, where it can, the fix."""


def install_command(extra: str) -> str:
    """It names this Python. For any other, which lacks Tocsin, pip would seek that name on PyPI."""
    python, install = shlex.quote(sys.executable), f"pip install 'tocsin[{extra}]'"
    return f"{python} -m {install}" if find_spec("pip") else f"uv {install} --python {python}"
