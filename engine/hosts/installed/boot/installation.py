"""Finding the user's ttnn, and making the folder through which it finds our stand-ins."""

import importlib.metadata
import importlib.util
import os
import re
import shutil
import sys
import tempfile
from dataclasses import dataclass
from functools import partial
from importlib.machinery import PathFinder
from pathlib import Path

from engine.cache import built_once, cache_folder, digest, own_folder
from engine.hardware.cards import card_with
from engine.hardware.chips import Chip
from engine.hosts.installed.boot import descriptors
from engine.zig import run_zig

STANDINS = Path(__file__).with_name("standins")
_SOC_DESCRIPTORS = {"wormhole": "wormhole_b0_80_arch.yaml", "blackhole": "blackhole_140_arch.yaml"}
_LIBRARY_PARTS = ("crashes.c", "listening.c")  # Beside simulator.c.
_CORE_DESCRIPTORS = "tt_metal/core_descriptors"
_NOT_LINKED = ("runtime", "__pycache__", "tt_metal", _CORE_DESCRIPTORS)
QUIET = {"TT_LOGGER_LEVEL": "off", "TT_METAL_DISABLE_BACKTRACE": "1"}  # Unless the user has set them.
_PLAIN_PATH = re.compile(r"[\w/.+-]+", re.ASCII)
_SOURCE_BUILD_VARIABLES = ("TT_METAL_RUNTIME_ROOT", "TT_METAL_HOME")


class Unusable(RuntimeError):
    """The installed ttnn cannot be the host. The message says why, and what to do."""


@dataclass(frozen=True)
class Installation:
    root: Path  # The folder that holds `tt_metal`: the package of a wheel, or the checkout of a source build.
    version: str

    def soc_descriptor(self, chip: Chip) -> Path:
        return self.root / "tt_metal/soc_descriptors" / _SOC_DESCRIPTORS[chip.name]


def package_folder() -> Path | None:
    """Where `import ttnn` leads when tilescope is not in the way. A bare folder of that name does not count."""
    specs = (finder.find_spec("ttnn", None) for finder in sys.meta_path if finder is PathFinder or _is_editable(finder))
    return next((Path(spec.origin).resolve().parent for spec in specs if spec and spec.origin), None)


def _is_editable(finder: object) -> bool:
    return getattr(finder, "__module__", "").startswith("__editable__")


def has_compiler() -> bool:
    return all(importlib.util.find_spec(name) for name in ("ziglang", "elftools"))


def find(for_executable: bool = False) -> Installation | None:
    """Python's ttnn goes by its own package before TT_METAL_HOME, which may name some other checkout."""
    package = package_folder()
    runtime_root, home = ([Path(os.environ[name])] if os.environ.get(name) else [] for name in _SOURCE_BUILD_VARIABLES)
    # A source build keeps its package in ttnn/ttnn.
    own = [package, package.parent.parent] if package else []
    for root in runtime_root + (home + own if for_executable else own + home):
        if (root / "tt_metal/hw").is_dir():
            # Under another run of tilescope, the variables name that run's links.
            root = (root / "tt_metal/hw").resolve().parents[1]
            return Installation(root, _version(root, package))
    return None


def _version(root: Path, package: Path | None) -> str:
    if package is not None and package.is_relative_to(root):
        for distribution in importlib.metadata.distributions(name="ttnn"):
            return distribution.version
    return "source build"


def workspace(installation: Installation, chip: Chip) -> Path:
    """Its path is the same in every run, since the paths of ttnn's builds are part of the kernel cache's keys."""
    sources = digest(*(path.read_bytes() for path in sorted(STANDINS.iterdir())))
    built = cache_folder("standins", sources)
    compiler = built_once(built / "compiler", lambda path: _compile(path, "compiler.c"))
    library = built_once(
        built / "simulator.so",
        lambda path: _compile(
            path, "simulator.c", "-shared", "-fPIC", *(str(STANDINS / name) for name in _LIBRARY_PARTS)
        ),
    )
    root, soc = installation.root, installation.soc_descriptor(chip)
    found = (path.relative_to(root) for path in (*root.iterdir(), *(root / "tt_metal").iterdir()))
    entries = sorted(str(path) for path in found if str(path) not in _NOT_LINKED)
    # The library is left out of the key, so that a change to it does not cost every compiled kernel.
    identity = repr((installation, entries, descriptors.identity(chip), (STANDINS / "compiler.c").read_bytes()))
    folder = _with_plain_path(cache_folder("ttnn", f"{chip.name}-{digest(identity)}"))
    links = {f"root/{name}": installation.root / name for name in entries}
    links["root/runtime/hw"] = installation.root / "runtime/hw"
    links["root/runtime/sfpi/compiler/bin/riscv-tt-elf-g++"] = compiler
    # The driver looks for its descriptors beside the library.
    space = folder / (sources if chip.count == 1 else f"{sources}-{chip.count}")
    links[f"{space.name}/libttsim.so"] = library
    for name, target in links.items():
        if not (folder / name).is_symlink() or (folder / name).readlink() != target:
            _link(folder / name, target)
    built_once(space / "soc_descriptor.yaml", partial(descriptors.write_soc, soc, chip))
    if chip.count > 1:
        built_once(space / "cluster_descriptor.yaml", partial(descriptors.write_cluster, card_with(chip)))
    (folder / "root" / _CORE_DESCRIPTORS).mkdir(exist_ok=True)
    for original in (root / _CORE_DESCRIPTORS).glob(f"{soc.stem}*.yaml"):
        built_once(folder / "root" / original.relative_to(root), partial(descriptors.write_cores, original, chip))
    return space


def _with_plain_path(folder: Path) -> Path:
    """ttnn hands its paths to a shell without quotes, so a path with a space or the like is reached through a link."""
    if _PLAIN_PATH.fullmatch(str(folder)):
        return folder
    if not set(str(folder)).isdisjoint('"\n'):
        raise Unusable(f"No compiler can include from {str(folder)!r}. Set TILESCOPE_CACHE to a plainer path.")
    temporary = tempfile.gettempdir()
    links = Path(temporary if _PLAIN_PATH.fullmatch(temporary) else "/tmp", f"tilescope-links-{os.getuid()}")
    links.mkdir(0o700, exist_ok=True)
    if (status := links.lstat()).st_uid != os.getuid() or status.st_mode & 0o077:
        raise Unusable(f"ttnn cannot use the path {folder}, and others can write to {links}, where a link to it goes.")
    _link(link := links / digest(folder), folder)
    return link


def _link(path: Path, target: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = Path(tempfile.mkdtemp(dir=path.parent))
    try:
        (scratch / "link").symlink_to(target)
        os.replace(scratch / "link", path)
    finally:
        shutil.rmtree(scratch)


def _compile(output: Path, source: str, *flags: str) -> None:
    result = run_zig("cc", "-target", "x86_64-linux-gnu.2.34", "-O2", "-s", *flags, STANDINS / source, "-o", output)
    if result.returncode:
        raise Unusable(f"tilescope could not build its {source}:\n{result.stderr}")


def environment(space: Path) -> dict[str, str]:
    """The variables that make ttnn use the stand-ins, open no port, and write only in the cache."""
    folder = space.parent
    home = os.path.expanduser("~") if "HOME" not in os.environ else os.environ["HOME"]
    return {
        "HOME": home if os.path.isdir(home) else str(folder),  # ttnn crashes without one.
        "TT_METAL_SIMULATOR": str(space / "libttsim.so"),
        "TT_METAL_RUNTIME_ROOT": str(folder / "root"),
        "TT_METAL_HOME": str(folder / "root"),
        # ttnn writes a kernel's generated headers afresh in each run, and another run could read half of one.
        "TT_METAL_CACHE": str(own_folder(folder / "builds")),
        "TT_METAL_FORCE_JIT_COMPILE": "1",  # ttnn would trust a damaged stub, and making one again is quick.
        "TT_METAL_LOGS_PATH": str(folder),
        "TT_METAL_SLOW_DISPATCH_MODE": "1",
        "TT_MESH_PASS_THROUGH_THREAD_POOL": "1",  # The stand-in calls Python as the host starts a chip.
        "TT_METAL_DISABLE_SFPLOADMACRO": "1",
        "TT_METAL_DISABLE_PRECOMPILED_FW": "1",
        "TT_METAL_SIMULATOR_SERVE_OVER_SOCKETS": "0",
        "TT_METAL_INSPECTOR": "0",
        "TT_METAL_INSPECTOR_RPC": "0",
        "OMPI_MCA_btl": "self",  # Otherwise the MPI that ttnn starts listens on every interface.
        "TT_METAL_SHM_TRACKING_DISABLED": "1",
    }
