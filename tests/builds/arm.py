"""An aarch64 Python and a build for it, in build/arm64, which qemu-user runs on any Debian or Ubuntu."""

import os
import platform
import subprocess

from tests.builds.toolchain import BUILD, Toolchain, copy_package, install, modules, run

FOLDER = BUILD / "arm64"
SYSTEM, PACKAGE, LIBRARIES = FOLDER / "system", FOLDER / "package", FOLDER / "libraries"
QEMU = ["qemu-aarch64", "-cpu", "neoverse-n1", "-L", SYSTEM]
PYTHON = SYSTEM / "usr/bin/python3"
REQUIREMENTS = ["clickhouse-cityhash", "flatbuffers", "hypothesis", "pandas", "pyarrow", "pytest", "scipy"]


def _unpack_system():
    """This distribution's own Python for Arm, whose C library is the one that the cross compiler expects."""
    release = platform.freedesktop_os_release()
    mirror = ["http://ports.ubuntu.com/ubuntu-ports"] if release["ID"] == "ubuntu" else []
    options = ["--quiet", "--variant=extract", "--architectures=arm64"]
    options += ["--include=python3,libpython3-dev,libstdc++6"]
    archive = subprocess.check_output(["mmdebstrap", *options, release["VERSION_CODENAME"], "-", *mirror])
    (draft := SYSTEM.with_suffix(".draft")).mkdir(parents=True, exist_ok=True)
    run("tar", "--extract", "--exclude=./dev", "--directory", draft, input=archive)
    if not (draft / "lib").exists():  # where the loader is looked for
        (draft / "lib").symlink_to("usr/lib")
    draft.rename(SYSTEM)


def prepare():
    """Returns the environment in which ``[*QEMU, PYTHON]`` imports the package."""
    if not SYSTEM.exists():
        _unpack_system()
    name = PYTHON.resolve().name
    wheels = ["--only-binary=:all:", f"--python-version={name.removeprefix('python')}"]
    wheels += [f"--platform=manylinux_2_{minor}_aarch64" for minor in (17, 28)]
    wheels += ["--platform=manylinux2014_aarch64"]
    install(LIBRARIES, *REQUIREMENTS, options=wheels)
    copy_package(PACKAGE, "*.so")
    headers = SYSTEM / "usr/include"
    Toolchain(["aarch64-linux-gnu-gcc", f"-I{headers / name}", "-idirafter", headers]).build(
        modules("arm64"), PACKAGE
    )
    return os.environ | {"PYTHONPATH": f"{PACKAGE}:{LIBRARIES}", "PYTHONHOME": str(SYSTEM / "usr")}
