"""An upload over slow links, and how soon a dead one is noticed. It mostly waits, for 7 minutes.

Each link is a relay on loopback. Its socket buffers queue megabytes, as a proxy's do.
"""

import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path

from benchmarks.harness import print_table
from benchmarks.operation.upload import repeated
from inpp.protocol.address import Address
from inpp.protocol.channel import Unreachable, connect
from inpp.protocol.v1.releases_pb2 import AttendRequest
from inpp.protocol.v1.releases_pb2_grpc import ReleaseServiceStub
from tests.support.proxy import Proxy
from tests.support.study import LocalStudy
from tests.support.tables import clinic_records, release_of

BYTES = 12_000_000


def main() -> None:
    small = release_of(clinic_records(2_000))
    release = repeated(small, BYTES // len(small.to_bytes()) + 1)
    size = len(release.to_bytes())

    def over(rate: int) -> tuple[str, str, str]:
        """A rate of 0 is a link that falls silent under an idle daemon."""
        with closing(Proxy(rate or 500_000)) as link:
            link.target_port = Address.parse(study.home.settings.listen).port
            owner = study.join(f"at {rate}").model_copy(update={"address": link.address})
            start, outcome = time.monotonic(), "noticed"
            if rate:
                try:
                    study.upload(owner, release)
                    outcome = f"{size / 1e6:.1f} MB arrived in one call"
                except Unreachable as error:
                    outcome = str(error)
            else:
                with suppress(Unreachable), connect(owner) as channel:
                    for _ in ReleaseServiceStub(channel).Attend(AttendRequest()):
                        time.sleep(5)  # until all is acknowledged
                        link.is_dead, start = True, time.monotonic()
            name = f"{rate // 1_000} kB/s" if rate else "dead"
            return name, outcome, f"{time.monotonic() - start:.0f}"

    with (
        tempfile.TemporaryDirectory() as folder,
        LocalStudy(Path(folder)) as study,
        ThreadPoolExecutor(3) as threads,
    ):
        print_table(("Link", "Outcome", "Seconds"), list(threads.map(over, (32_000, 64_000, 0))))


if __name__ == "__main__":
    main()
