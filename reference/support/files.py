"""Writing a file so that a kill or a full disk leaves the old content or the new, never a part."""

import glob
import os
import re
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

if sys.platform != "win32":
    import fcntl

_DESCRIPTOR = re.compile(r"/(?:dev|proc/(?P<process>\d+)(?:/task/\d+)?)/fd/(?P<number>\d+)")
_MOST_LINKS = 40


def descriptor_of(path: str | Path) -> int | None:
    """The open descriptor that a name such as /dev/stdout stands for."""
    link = Path(path).absolute()
    for _ in range(_MOST_LINKS):
        link = link.parent.resolve() / link.name
        if (match := _DESCRIPTOR.fullmatch(str(link))) and match["process"] in (None, str(os.getpid())):
            return int(match["number"])
        if not link.is_symlink():
            break
        link = link.parent / link.readlink()
    return None


@contextmanager
def replacing(path: str | Path, like: str | Path | None = None) -> Iterator[BinaryIO]:
    """The new file has the owner and permissions of the old one, or of `like`."""
    target, descriptor = Path(path), descriptor_of(path)
    if descriptor is not None or (target.exists() and not target.is_file()):
        # Whoever opened a descriptor chose whether it appends, and a pipe or a device cannot be replaced.
        sys.stdout.flush()
        with target.open("wb") if descriptor is None else os.fdopen(os.dup(descriptor), "wb") as stream:
            yield stream
        return
    target = target.resolve()
    draft = target.with_name(f".{target.name}.{os.getpid()}.tmp")
    clear_drafts(target)
    try:
        with draft.open("wb") as stream:
            _claim(stream)
            copy_access(Path(like or target), draft)
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
            if sys.platform == "win32":  # it cannot rename an open file
                stream.close()
            draft.replace(target)
    except OSError as error:
        if error.filename not in (None, str(draft)) or isinstance(error, BrokenPipeError):
            raise
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        draft.unlink(missing_ok=True)


def copy_access(model: Path, path: Path, adding: int = 0) -> None:
    """The permissions, and as much of the ownership as this user may give away."""
    if not model.exists():
        return
    status = model.stat()
    for owner in (status.st_uid, -1) if sys.platform != "win32" else ():
        with suppress(OSError):
            os.chown(path, owner, status.st_gid)
            break
    path.chmod(stat.S_IMODE(status.st_mode) | adding)


def clear_drafts(target: Path) -> None:
    """Remove what killed writers left. A live one holds its draft's lock, which the system frees when it dies."""
    for draft in target.parent.glob(f".{glob.escape(target.name)}.*.tmp"):
        if draft.name[len(target.name) + 2 : -len(".tmp")].isdecimal():
            with suppress(OSError):
                with draft.open("rb") as stream:
                    is_free = _claim(stream)
                if is_free:
                    draft.unlink()


def _claim(stream: BinaryIO) -> bool:
    """Windows needs no lock, since it refuses to remove a file that is open."""
    if sys.platform != "win32":
        try:
            fcntl.flock(stream, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError:
            return False
    return True
