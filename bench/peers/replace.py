"""Replaces a file by the rule of common/replace.h, whose drafts' names and locks it shares."""

import errno
import fcntl
import os
import shutil
import stat
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

ACL = "system.posix_acl_access"


def descriptor_at(path: Path) -> int | None:
    """The open descriptor that it names, as /dev/stdout does."""
    while path.exists() and path.is_symlink():
        if path.parent.resolve() == Path("/proc/self/fd").resolve():
            return int(path.name)
        path = path.parent / path.readlink()
    return None


def is_stream(path: Path) -> bool:
    """A pipe, a device or an open descriptor, which can be written but not replaced."""
    if not path.exists() or path.is_dir():
        return False
    return not path.is_file() or descriptor_at(path) is not None


def remove_if_abandoned(holder: Path) -> None:
    with suppress(OSError), (holder / "lock").open("r+") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        shutil.rmtree(holder)
    with suppress(OSError):
        holder.rmdir()


@contextmanager
def draft_for(destination: Path) -> Iterator[Path]:
    """Gives a path in a private, locked folder, after removing those of killed runs."""
    prefix = os.fsdecode(os.fsencode(destination.name)[:200]) + ".tern-saving-"
    for other in destination.parent.iterdir():
        with suppress(OSError):
            if other.name.startswith(prefix) and other.lstat().st_uid == os.geteuid():
                remove_if_abandoned(other)
    if destination.is_dir() or (destination.exists() and not os.access(destination, os.W_OK)):
        code = errno.EISDIR if destination.is_dir() else errno.EACCES
        raise OSError(code, os.strerror(code))
    with (
        tempfile.TemporaryDirectory(prefix=prefix, dir=destination.parent) as holder,
        open(Path(holder, "lock"), "w") as lock,
    ):
        with suppress(OSError):  # on a file system with no locks, nobody else gets one either
            fcntl.flock(lock, fcntl.LOCK_EX)
        yield Path(holder, "new")


def inherit_permissions(path: Path, old: Path) -> None:
    was = old.stat()
    mode = stat.S_IMODE(was.st_mode) & 0o777
    for owner in (was.st_uid, -1):
        with suppress(OSError):
            os.chown(path, owner, was.st_gid)
    with suppress(OSError):
        os.removexattr(path, ACL)
    if path.stat().st_gid == was.st_gid:
        with suppress(OSError):
            os.setxattr(path, ACL, os.getxattr(old, ACL))
    else:  # another group gets no more than everybody had
        mode &= ~stat.S_IRWXG | (mode & stat.S_IRWXO) << 3
    with suppress(PermissionError):  # some file systems have no modes
        path.chmod(mode)


def check_replaceable(path: Path) -> None:
    """Raises the OSError that replace_file would, as far as can be told without touching it."""
    if not is_stream(path):
        with draft_for(Path(os.path.realpath(path))):
            pass


def replace_file(path: Path, data: bytes, like: Path | None = None) -> None:
    """If it replaces nothing, it takes the permissions of `like`."""
    if is_stream(path):
        descriptor = descriptor_at(path)
        with open(path if descriptor is None else os.dup(descriptor), "wb") as stream:
            stream.write(data)
        return
    destination = Path(os.path.realpath(path))
    with draft_for(destination) as draft:
        with draft.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        old = destination if destination.exists() else like
        if old and old.exists():
            inherit_permissions(draft, old)
        draft.replace(destination)
