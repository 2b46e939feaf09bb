"""The layout of the message that launches a core. It changes with every version, so it is read from ttnn's headers."""

import json
import re
import tempfile
import time
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

from engine.cache import built_once
from engine.hardware.chips import Chip
from engine.hosts.installed.boot.installation import STANDINS, Installation, Unusable
from engine.zig import run_zig

# The fields that we read. Each is an unsigned integer, or an array of them.
_FIELDS = (
    *("kernel_config_base", "sem_offset", "local_cb_offset", "local_cb_mask", "rta_offset"),
    *("kernel_text_offset", "enables", "min_remote_cb_start_index"),
)


@dataclass(frozen=True)
class Mailbox:
    """Addresses in each worker's L1."""

    launch_address: int
    go_address: int
    bank_table_address: int
    fields: dict[str, tuple[int, str]]  # The offset and numpy type of each field of the launch message.

    @property
    def message(self) -> np.dtype:
        offsets, formats = zip(*self.fields.values(), strict=True)
        return np.dtype({"names": list(self.fields), "formats": list(formats), "offsets": list(offsets)})


def read(installation: Installation, chip: Chip, space: Path) -> Mailbox:
    # The headers of a source build change under one version number.
    headers = installation.root / "tt_metal/hw/inc"
    watched = [headers / "hostdev/dev_msgs.h", *headers.glob(f"internal/tt-1xx/{chip.name}/dev_mem_map.h")]
    changed = max((int(path.stat().st_mtime) for path in watched if path.exists()), default=0)
    kept = built_once(
        space / f"mailbox-{changed}.json", lambda path: path.write_text(json.dumps(asdict(_probe(installation, chip))))
    )
    return Mailbox(**json.loads(kept.read_text()))


def _probe(installation: Installation, chip: Chip) -> Mailbox:
    try:
        listing = listing_of(installation.root, chip, STANDINS / "probe.cpp")
        boxes, message = _members(listing, "mailboxes_t"), _members(listing, "kernel_config_msg_t")
        base = size_in(listing, "mailbox_address")
        go = boxes["go_messages" if "go_messages" in boxes else "go_message"]
        fields = {name: (message[name][0], _numpy_type(message[name][1])) for name in _FIELDS}
        return Mailbox(base + boxes["launch"][0], base + go[0], size_in(listing, "bank_table_address"), fields)
    except LookupError as missing:
        raise Unusable(
            f"tilescope cannot read the launch message of ttnn {installation.version} in {installation.root}: {missing}"
        ) from None


def listing_of(root: Path, chip: Chip, probe: Path) -> str:
    """clang's, of the structures that a file uses. Raises LookupError if that does not compile."""
    headers = root / "tt_metal/hw/inc"
    folders = [headers, headers / "hostdev", headers / "debug", root / "tt_metal", root]
    folders += [root / "tt_metal/hostdevcommon/api", root / "tt_metal/api"]
    for family in (headers / "internal/tt-1xx", headers / "tt-1xx"):
        folders += [family, *(family / chip.name / part for part in ("", "wormhole_b0_defines", "noc"))]
    # zig prints nothing for a compile that it has cached, so each is made unique.
    defines = [
        "KERNEL_BUILD",
        "TENSIX_FIRMWARE",
        "COMPILE_FOR_BRISC",
        f"ARCH_{chip.name.upper()}",
        f"T{time.time_ns()}",
    ]
    with tempfile.TemporaryDirectory() as scratch:
        result = run_zig(
            *("c++", "-target", "x86_64-linux-gnu", "-std=c++20", "-w", "-Xclang", "-fdump-record-layouts"),
            *(f"-D{name}" for name in defines),
            *(f"-I{folder}" for folder in folders),
            *("-c", probe, "-o", Path(scratch, "probe.o")),
        )
    if result.returncode:
        raise LookupError(next((line for line in result.stderr.splitlines() if "error" in line), result.stderr))
    return result.stdout


def _structure(listing: str, name: str) -> re.Match[str]:
    found = re.search(rf"0 \| struct {name}\n(?P<members>.*?)\[sizeof=(?P<size>\d+)", listing, re.DOTALL)
    if found is None:
        raise LookupError(name)
    return found


def size_in(listing: str, name: str) -> int:
    return int(_structure(listing, name)["size"])


def _members(listing: str, name: str) -> dict[str, tuple[int, str]]:
    """The offset and C type of each."""
    lines = re.findall(r"^ *(\d+) \|   (\S.*) (\w+)$", _structure(listing, name)["members"], re.MULTILINE)
    return {member: (int(offset), kind) for offset, kind, member in lines}


def _numpy_type(c_type: str) -> str:
    count = "".join(re.findall(r"\[(\d+)\]", c_type))
    if "rta_offset_t" in c_type:
        return f"({count},2)u2"
    size = int(re.findall(r"uint(\d+)_t", c_type)[0]) // 8
    return f"({count},)u{size}" if count else f"u{size}"
