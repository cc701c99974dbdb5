"""What inpp needs of the machine under it. Importing this loads no library."""

import sys
from pathlib import Path

# As Linux and macOS name them. A virtual machine's shared folders are no better than a server's.
_NETWORK_FILE_SYSTEMS = (
    *("nfs", "nfs4", "cifs", "smb3", "smbfs", "afpfs", "afs", "webdav", "davfs", "sshfs"),
    *("ceph", "ceph-fuse", "glusterfs", "lustre", "gpfs", "beegfs", "gfs2", "ocfs2"),
    *("9p", "virtiofs", "vboxsf", "vmhgfs-fuse"),
)


def refuse_windows() -> None:
    if sys.platform == "win32":
        from inpp.storage.errors import InputError

        raise InputError(
            "inpp does not run on Windows itself, since it needs POSIX permissions, locks and "
            "signals. Run it in WSL 2 (`wsl --install`), with its home in the Linux file system."
        )


def network_file_system(folder: Path) -> str:
    """Name the type of the file system that holds `folder`, unless that is a local one."""
    import psutil

    kinds = {Path(each.mountpoint): each.fstype for each in psutil.disk_partitions(all=True)}
    place = folder.resolve()
    kind = next((kinds[top] for top in (place, *place.parents) if top in kinds), "")
    return kind if kind.removeprefix("fuse.") in _NETWORK_FILE_SYSTEMS else ""
