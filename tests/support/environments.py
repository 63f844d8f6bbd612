"""Virtual environments with other dependencies, built once and stored in pytest's cache.

Building one needs the package registries. If that fails, the test is skipped, or fails in CI.
"""

import hashlib
import os
import shutil
import subprocess
import sys
import tempfile
import venv
from contextlib import suppress
from pathlib import Path

import pytest

LEGACY_SDK_REQUIREMENTS = ("anthropic==0.25.9", "httpx<0.28")
# Captured on import, before the tests replace HOME and so lose the user's registry settings.
_INSTALLERS_ENVIRONMENT = dict(os.environ)


def create_python_environment(config, *requirements):
    """Return the interpreter of a virtual environment with only `requirements`."""
    python = Path("Scripts/python.exe" if sys.platform == "win32" else "bin/python")

    def install(directory):
        venv.create(directory, symlinks=sys.platform != "win32")
        _run_installer(
            sys.executable, "-m", "pip", "--python", directory / python, "install", *requirements
        )

    return _install_cached(config, [sys.version, *requirements], install) / python


def install_node_modules(config, *packages):
    """Return a `node_modules` directory that contains `packages`."""

    def install(directory):
        _run_installer(
            require_program("npm"), "install", "--ignore-scripts", "--prefix", directory, *packages
        )

    return _install_cached(config, packages, install) / "node_modules"


def require_program(program):
    return shutil.which(program) or _skip_or_fail(f"{program} is not installed")


def _install_cached(config, names, install):
    cache = config.cache.mkdir("environments")
    directory = cache / hashlib.sha256(" ".join(names).encode()).hexdigest()[:16]
    if not directory.exists():
        with tempfile.TemporaryDirectory(dir=cache) as temporary_directory:
            install(staging_directory := Path(temporary_directory, "draft"))
            with suppress(OSError):  # Another worker created it first.
                staging_directory.rename(directory)
    return directory


def _run_installer(*command):
    completed = subprocess.run(command, env=_INSTALLERS_ENVIRONMENT, capture_output=True, text=True)
    if completed.returncode:
        _skip_or_fail(f"packages can't be installed: {completed.stderr[-300:]}")


def _skip_or_fail(reason):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)
