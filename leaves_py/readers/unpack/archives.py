"""Tar and zip files, read in memory."""

import io
import struct
import tarfile
import zipfile
import zlib
from collections.abc import Callable
from functools import partial
from typing import Any

from leaves_py.errors import ModelError
from leaves_py.readers.budget import Budget
from leaves_py.readers.objects import skops
from leaves_py.readers.unpack import codecs
from leaves_py.readers.unpack.directories import Folder

_ZIP_CODECS: dict[int, Callable[[bytes, Budget], bytes]] = {
    zipfile.ZIP_DEFLATED: codecs.from_deflate,
    zipfile.ZIP_BZIP2: codecs.from_bz2,
    # The settings, then a size of "unknown", make the header of an lzma file.
    zipfile.ZIP_LZMA: lambda data, budget: codecs.from_xz(data[4:9] + b"\xff" * 8 + data[9:], budget),
}
_ZIP_HEADER = struct.Struct("<26xHH")  # ends with the lengths of the name and the extras that follow it
_ENCRYPTED = 1
_FAULTS = (tarfile.TarError, zipfile.BadZipFile, ValueError, OverflowError, NotImplementedError, IndexError)


def read_tar(data: bytes, budget: Budget) -> Folder:
    try:
        with tarfile.open(fileobj=io.BytesIO(data), mode="r:") as archive:
            folder = Folder(
                "archive", ((m.name, partial(_tar_member, data, m)) for m in archive if _is_file(m))
            )
            end = archive.offset
    except ModelError:
        raise
    except (*_FAULTS, RecursionError, MemoryError) as error:
        raise _damaged(error) from None
    # `tarfile` takes a cut or a bad header for the end, which would lose the files after it.
    if data[end : end + tarfile.BLOCKSIZE] != bytes(tarfile.BLOCKSIZE):
        raise _damaged("it has no end marker")
    return folder


def _is_file(member: tarfile.TarInfo) -> bool:
    if member.size < 0:  # which would lead `tarfile` back to an earlier header
        raise _damaged("a size is negative")
    return member.isfile()


def _tar_member(data: bytes, member: tarfile.TarInfo) -> bytes:
    if member.issparse():
        raise ModelError("sparse files in an archive are not read; extract the model first")
    return data[member.offset_data : member.offset_data + member.size]


def read_zip(data: bytes, budget: Budget) -> Any:
    """The folder, or the objects of a skops file."""
    files = _zip_files(data, budget)
    if skops.SCHEMA in files and b'"_skops_version"' in (schema := files[skops.SCHEMA]()):
        return skops.read(schema, files, _zip_files, budget)
    return Folder("archive", files.items())


def _zip_files(data: bytes, budget: Budget) -> skops.Files:
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            members = archive.infolist()
    except _FAULTS as error:
        raise _damaged(error) from None
    budget.count_steps(len(members))
    return {m.filename: partial(_zip_member, data, m, budget) for m in members if m.filename[-1:] != "/"}


def _zip_member(data: bytes, member: zipfile.ZipInfo, budget: Budget) -> bytes:
    """`ZipFile.read` sets no bound on what bz2 or lzma unpack."""
    if member.flag_bits & _ENCRYPTED or member.compress_type not in (zipfile.ZIP_STORED, *_ZIP_CODECS):
        raise ModelError("the archive is encrypted, or packed by a rare method; extract the model first")
    if not 0 <= member.header_offset <= len(data) - _ZIP_HEADER.size:
        raise _damaged("a file lies outside it")
    start = member.header_offset + _ZIP_HEADER.size + sum(_ZIP_HEADER.unpack_from(data, member.header_offset))
    content = data[start : start + member.compress_size]
    budget.count_unpacked(len(content))  # files can be made to overlap
    if member.compress_type in _ZIP_CODECS:
        content = _ZIP_CODECS[member.compress_type](content, budget)
    if zlib.crc32(content) != member.CRC:
        raise _damaged("a checksum differs")
    budget.content_size += len(content)
    return content


def _damaged(fault: object) -> ModelError:
    return ModelError(f"the archive is damaged or cut short ({str(fault)[:200]}); copy it again")
