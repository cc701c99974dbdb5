"""What a disk does to a file."""

import os


def flip(path, place=-9, *, silently=True):
    """One bit, in place. A disk's own damage leaves the time of the last write as it was."""
    before = path.stat()
    with path.open("r+b") as file:
        file.seek(place := place % before.st_size)
        flipped = bytes([file.read(1)[0] ^ 1])
        file.seek(place)
        file.write(flipped)
    modified = before.st_mtime_ns + (not silently) * 10**9
    os.utime(path, ns=(before.st_atime_ns, modified))
