"""A path on a disk or in an object store."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from urllib.parse import quote, unquote

import pyarrow as pa
from pyarrow import fs

from outlier_core.errors import InputError

_URL = re.compile(r"(?P<scheme>[a-zA-Z][\w+.-]+)://(?P<host>[^/?]*)(?P<path>[^?]*)(?P<query>\?.*)?", re.S)
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")
_DENIED = re.compile("ACCESS_DENIED|PERMISSION_DENIED|AuthorizationPermissionMismatch")
_AZURE = ("abfs", "abfss")  # whose URLs name the container before an @
STORE_THREADS = 16  # requests at once: each mostly waits for the store
_HAVE_FOLDERS = ("local", "hdfs")  # an object store has only names with slashes in them


def is_denied(error: OSError) -> bool:
    return isinstance(error, PermissionError) or bool(_DENIED.search(str(error)))


@contextmanager
def unless_denied() -> Iterator[None]:
    """For a look that the run can do without: a role may be limited to the paths that it was given."""
    try:
        yield
    except OSError as error:
        if not is_denied(error):
            raise


def in_full(text: str) -> str:
    """A path in full, or a URL without its password and options."""
    url = _URL.fullmatch(text)
    if url is None or url["scheme"] == "file":
        return str(Path(unquote(url["path"]) if url else text).expanduser().absolute())
    scheme, (login, _, host) = url["scheme"].lower(), url["host"].rpartition("@")
    container = login.partition(":")[0] if scheme in _AZURE else ""
    return f"{scheme}://{container}{'@' if container else ''}{host}{url['path'].rstrip('/')}"


@dataclass(frozen=True)
class Location:
    filesystem: fs.FileSystem
    path: str  # as the filesystem wants it; on a disk absolute, with links resolved
    name: str  # for people: a URL without its password and options

    @classmethod
    def parse(cls, text: str | os.PathLike[str]) -> Location:
        """A URL's path is taken as typed, as the stores' own tools take it."""
        text = os.fspath(text)
        url, name = _URL.fullmatch(text), in_full(text)
        if url is None or url["scheme"] == "file":
            return cls(fs.LocalFileSystem(), Path(os.path.realpath(name)).as_posix(), name)
        scheme, inside = url["scheme"].lower(), url["path"].rstrip("/")
        try:
            uri = f"{scheme}://{url['host']}{quote(inside)}{url['query'] or ''}"
            filesystem, inside = fs.FileSystem.from_uri(uri)
            return cls(filesystem, inside, name)
        except OSError as error:
            if "not found" in str(error):  # S3 is asked for the bucket's region at once
                raise InputError(f"The bucket of {name} does not exist.") from error
            raise
        except (pa.ArrowException, ValueError, ImportError):
            # Arrow's own message repeats the URL, password and all.
            raise InputError(
                f"Cannot open {name.rpartition('@')[2]}: its scheme or its options are not understood. "
                "Use a path, or an s3://, gs://, abfs:// or hdfs:// URL."
            ) from None

    def __truediv__(self, inside: str) -> Location:
        if not inside:
            return self
        return replace(
            self, path=f"{self.path.rstrip('/')}/{inside}", name=f"{self.name.rstrip('/')}/{inside}"
        )

    def __str__(self) -> str:
        """Bytes that are not UTF-8, and control characters, are spelled out."""
        text = os.fsencode(self.name).decode(errors="backslashreplace")
        return _CONTROL.sub(lambda found: f"\\x{ord(found[0]):02x}", text)

    @property
    def is_local(self) -> bool:
        return self.filesystem.type_name == "local"

    @property
    def last(self) -> str:
        return self.path.rpartition("/")[2]

    @property
    def parent(self) -> Location:
        return replace(self, path=str(PurePosixPath(self.path).parent), name=self.name.rpartition("/")[0])

    def at(self, path: str) -> Location:
        """Another place in the same filesystem."""
        if (steps := replace(self, path=path).below(self)) is not None:
            return self / "/".join(steps)
        return replace(self, path=path, name=path) if self.is_local else self.parent.at(path)

    def below(self, folder: Location) -> tuple[str, ...] | None:
        """The steps that lead from `folder` to here, or None if this is not inside it."""
        here, there = f"{self.path}/", f"{folder.path.rstrip('/')}/"
        if not here.startswith(there) or self.filesystem.type_name != folder.filesystem.type_name:
            return None
        return tuple(here.removeprefix(there).split("/")[:-1])

    @property
    def _raw_path(self) -> str | bytes:
        return os.fsencode(self.path) if self.is_local else self.path

    def info(self) -> fs.FileInfo:
        return self.filesystem.get_file_info(self._raw_path)

    def exists(self) -> bool:
        return self.info().type != fs.FileType.NotFound

    def is_folder(self) -> bool:
        return self.info().type == fs.FileType.Directory

    def entries(self, recursive: bool = False) -> dict[str, fs.FileInfo]:
        """The files and folders in here, by relative path."""
        selector = fs.FileSelector(self.path, allow_not_found=True, recursive=recursive)
        start = len(self.path.rstrip("/")) + 1
        return {info.path[start:]: info for info in self.filesystem.get_file_info(selector)}

    def files(self) -> dict[str, fs.FileInfo]:
        """The files at any depth, by relative path."""
        return {name: info for name, info in self.entries(recursive=True).items() if info.is_file}

    def open(self) -> pa.NativeFile:
        return self.filesystem.open_input_file(self._raw_path)

    def make_folder(self) -> None:
        """Not in an object store, where Arrow would write a marker for every folder above this one too."""
        if self.filesystem.type_name in _HAVE_FOLDERS:
            self.filesystem.create_dir(self.path)

    def create(self) -> pa.NativeFile:
        self.parent.make_folder()
        return self.filesystem.open_output_stream(self.path, compression=None)

    def read(self) -> bytes:
        with self.open() as file:
            return file.read()

    def copy_to(self, path: Path) -> None:
        """For a library that reads only from a disk."""
        path.parent.mkdir(parents=True, exist_ok=True)
        with self.open() as stream, path.open("wb") as copy:
            stream.download(copy)

    def write(self, content: bytes) -> None:
        with self.create() as file:
            file.write(content)

    def move(self, to: Location) -> None:
        """In an object store, only a file. Azure's own move needs a hierarchical namespace."""
        to.parent.make_folder()
        if self.filesystem.type_name in _HAVE_FOLDERS:
            self.filesystem.move(self.path, to.path)
        else:
            self.filesystem.copy_file(self.path, to.path)
            self.filesystem.delete_file(self.path)

    def remove(self) -> None:
        """Delete this file, or this folder and all in it, if it is there."""
        info = self.info()
        if info.is_file:
            self.filesystem.delete_file(self.path)
        elif info.type == fs.FileType.Directory:
            self.filesystem.delete_dir(self.path)
