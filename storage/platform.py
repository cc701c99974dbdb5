"""What inpp needs of the machine under it. Importing this loads no library."""

import shlex
import sys
from pathlib import Path

# As Linux and macOS name them. A virtual machine's shared folders are no better than a server's.
_NETWORK_FILE_SYSTEMS = (
    *("nfs", "nfs4", "cifs", "smb3", "smbfs", "afpfs", "afs", "webdav", "davfs", "sshfs"),
    *("ceph", "ceph-fuse", "glusterfs", "lustre", "gpfs", "beegfs", "gfs2", "ocfs2"),
    *("9p", "virtiofs", "vboxsf", "vmhgfs-fuse"),
)
NOT_ON_WINDOWS = (
    "inpp does not run on Windows itself, since it needs POSIX permissions, locks and signals. "
    "Run it in WSL 2 (`wsl --install`), with its home in the Linux file system and not under /mnt."
)


def is_windows() -> bool:
    return sys.platform == "win32"


def network_file_system(folder: Path) -> str:
    """The type of the file system that holds `folder`, or nothing if that is a local one."""
    import psutil

    kinds = {Path(each.mountpoint): each.fstype for each in psutil.disk_partitions(all=True)}
    place = folder.resolve()
    kind = next((kinds[top] for top in (place, *place.parents) if top in kinds), "")
    return kind if kind.removeprefix("fuse.") in _NETWORK_FILE_SYSTEMS else ""


def user_name(uid: int) -> str:
    """As `sudo -u` takes it."""
    import pwd

    try:
        return pwd.getpwuid(uid).pw_name
    except KeyError:
        return f"#{uid}"


def handing_over(home: Path, uid: int) -> str:
    """The command that gives all of `home` to one user."""
    return shlex.join(["sudo", "chown", "-R", user_name(uid).removeprefix("#"), str(home)])
