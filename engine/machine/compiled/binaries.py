"""Finds or compiles the binaries of a program's kernels."""

import os
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait
from pathlib import Path

from engine.machine.compiled.board import Board
from engine.machine.compiled.building import Built, Job
from engine.machine.compiled.image import Image
from engine.machine.compiled.toolchain import CompileError
from engine.program import Build, CppSource

Progress = Callable[..., None]
_SECONDS_BETWEEN_REPORTS = 0.2


class DoesNotCompile(Exception):
    def __init__(self, source: CppSource, build: Build, output: str) -> None:
        self.source, self.build, self.output = source, build, output


class Binaries:
    def __init__(self, board: Board) -> None:
        self._board = board
        self._jobs: dict[Build, Job] = {}
        self._images: dict[Path, Image] = {}
        self._of_library: dict[CppSource, list[Image]] = {}

    def of(self, sources: list[CppSource], progress: Progress) -> dict[CppSource, list[Image]]:
        """The user's own kernels are checked for edits at each launch."""
        wanted = {build: source for source in sources if source not in self._of_library for build in source.builds}
        for build, source in wanted.items():
            if build not in self._jobs:
                self._jobs[build] = Job(build, self._board.root, source)
        files = {build: file for build in wanted if (file := self._jobs[build].cached())}
        files |= self._compile({build: source for build, source in wanted.items() if build not in files}, progress)
        found = {
            source: self._of_library.get(source) or [self._image(files[build], source) for build in source.builds]
            for source in sources
        }
        self._of_library |= {source: images for source, images in found.items() if not source.by_user}
        return found

    def _image(self, built: Built, source: CppSource) -> Image:
        if built.binary not in self._images:
            self._images[built.binary] = Image(built.binary, self._board, source.by_user, built.texts)
        return self._images[built.binary]

    def _compile(self, missing: dict[Build, CppSource], progress: Progress) -> dict[Build, Built]:
        if not missing:
            return {}
        with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
            # A compute kernel takes longest, above all its math thread, so that starts first.
            order = sorted(missing, key=lambda build: (not self._jobs[build].is_compute, build.folder.name != "trisc1"))
            running = {build: pool.submit(self._jobs[build].compile) for build in order}
            waiting = {future: missing[build] for build, future in running.items()}
            while waiting:
                progress(f"compiling {next(iter(waiting.values())).name}")
                # Each is made ready while the others compile.
                for future in wait(waiting, _SECONDS_BETWEEN_REPORTS, FIRST_COMPLETED).done:
                    source = waiting.pop(future)
                    if future.exception() is None:
                        self._image(future.result(), source)
        progress()
        for build, future in running.items():
            if isinstance(error := future.exception(), CompileError):
                raise DoesNotCompile(missing[build], build, str(error))
        return {build: future.result() for build, future in running.items()}
