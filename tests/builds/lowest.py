"""Builds and runs at the lowest versions that pyproject.toml allows: ``python -m tests.builds.lowest ARGS``.

The arguments, which must start pytest, go to the Python of build/lowest, in a copy of the repository.
"""

import re
import shutil
import subprocess
import sys
import tomllib

from tests.builds.toolchain import BUILD, ROOT, run

FOLDER = BUILD / "lowest"
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())
# Tests whose inputs or oracle are different under the old libraries.
LEFT_OUT = [
    "tests/inputs/test_arrays.py::test_sparse_formats",  # SciPy cannot slice one row
    "tests/inputs/test_frames.py::test_kinds_of_frame_whole_and_sliced[pandas-str-",  # NaN becomes "nan"
    "tests/inputs/test_times.py::test_as_labels[",  # PyArrow loses the zones and periods of categories
    "tests/inputs/test_times.py::test_as_labels_with_holes",
    "tests/inputs/test_times.py::test_an_extension_type_is_not_its_storage",
    "tests/shipping/test_labels.py::test_dates_and_intervals[intervals]",  # pandas cannot leave a hole
    "tests/pipelines/test_shapes.py::test_shapes[polars between",  # scikit-learn cannot fit it
    # SciPy's `logit`, which gives the first score, rounds otherwise.
    "tests/readers/test_sklearn.py::test_answers_equal_the_estimators[GradientBoostingClassifier-two",
]


def floors(requirements):
    outside = [each for each in requirements if not each.startswith("leaves-py")]
    assert all(">=" in each for each in outside), "every requirement needs a floor"
    return [each.replace(">=", "==", 1) for each in outside]


def group(name):
    """A dependency group without its floors, which must give way to the package's."""
    for each in PROJECT["dependency-groups"][name]:
        yield from group(each["include-group"]) if isinstance(each, dict) else [re.sub(r">=[\d.]+", "", each)]


def environment(name, requirements):
    python = FOLDER / name / "bin/python"
    if not python.exists():
        run(sys.executable, "-m", "venv", FOLDER / name)
    run(python, "-m", "pip", "install", "--quiet", "--no-compile", "--prefer-binary", *requirements)
    return python


def main():
    copy = FOLDER / "project"
    for name in ("leaves_py", "tests"):
        for stale in (copy / name).rglob("*.py"):
            stale.unlink()
    ignored = shutil.ignore_patterns(".*", "build", "cache", "*.so", "*.egg-info", "__pycache__")
    shutil.copytree(ROOT, copy, ignore=ignored, dirs_exist_ok=True)
    builder = environment("builder", floors(PROJECT["build-system"]["requires"]))
    run(builder, "setup.py", "--quiet", "build_ext", "--inplace", cwd=copy)

    extras = [each for extra in PROJECT["project"]["optional-dependencies"].values() for each in extra]
    tools = [each for each in PROJECT["build-system"]["requires"] if each.startswith("setuptools")]
    lowest = floors(PROJECT["project"]["dependencies"] + extras + tools)
    python = environment("runner", [*lowest, *group("test")])
    [site] = FOLDER.glob("runner/lib/*/site-packages")
    (site / "project.pth").write_text(str(copy))  # for the processes that tests start in other folders
    left_out = [f"--deselect={test}" for test in LEFT_OUT]
    sys.exit(subprocess.call([python, *sys.argv[1:], *left_out], cwd=copy))


if __name__ == "__main__":
    main()
