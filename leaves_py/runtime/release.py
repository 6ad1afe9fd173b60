"""The installed release's number."""

from importlib.metadata import PackageNotFoundError, version


def release() -> str:
    try:
        return version("leaves-py")
    except PackageNotFoundError:  # run from a checkout
        return "unknown"
