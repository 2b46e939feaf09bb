"""Kernels whose files are saved while a script runs. A launch has the text that its binary was made from."""

import os

import pytest
import torch
from programs import launch

from engine.machine.compiled import toolchain
from engine.machine.compiled.card import hazards
from engine.recording import archive
from views.report import findings_text
from views.terminal.navigation.scene import Scene
from views.terminal.navigation.stepping import op_start

KERNEL = """#include "api/dataflow/dataflow_api.h"
#include "api/debug/dprint.h"
#include "number.h"
void give(uint32_t count, uint32_t cb) { cb_reserve_back(cb, count); }
void kernel_main() {
    DPRINT("{}\\n", NUMBER + 10);
    give(1, /* the only one */ SPARE);
}
"""
HEADER = "#define SPARE 0\n#define NUMBER 1\n"
SHORT_LOOP = """#include "api/dataflow/dataflow_api.h"
void kernel_main() {
    const uint32_t rounds = get_arg_val<uint32_t>(0);
    for (uint32_t page = 0; page < rounds; page++) {
        cb_reserve_back(0, 1);
        cb_push_back(0, 1);
    }
}
"""
PAST_AN_ARRAY = """#include "api/dataflow/dataflow_api.h"
void kernel_main() {
    uint32_t sizes[2] = {1, 1};
    cb_reserve_back(0, sizes[get_arg_val<uint32_t>(0) + 2] & 1);
}
"""


@pytest.fixture
def files(tmp_path):
    (tmp_path / "kernel.cpp").write_text(KERNEL)
    (tmp_path / "number.h").write_text(HEADER)
    return tmp_path / "kernel.cpp", tmp_path / "number.h"


@pytest.fixture
def printed(ttnn, put, files, capsys):
    def run():
        tensors = [put(torch.zeros(32, 32))], put(torch.zeros(32, 32))
        launch(*tensors, {0: (ttnn.bfloat16, 1, 2048)}, str(files[0]), ttnn=ttnn)
        return int(capsys.readouterr().out.split()[-1])

    return run


def test_each_launch_keeps_its_own_text(printed, files, session, tmp_path):
    kernel, header = files
    assert printed() == 11
    # Neither its size nor its date shows this edit.
    status = header.stat()
    header.write_text(HEADER.replace("1", "2"))
    os.utime(header, ns=(status.st_atime_ns, status.st_mtime_ns))
    kernel.write_text(later := KERNEL.replace("    give(1", "    ASSERT(NUMBER == 1);\n    give(1"))
    with pytest.raises(RuntimeError, match="NUMBER == 1"):
        printed()
    archive.save(session.recording, tmp_path / "run.tsrec")
    saved = archive.load(tmp_path / "run.tsrec")
    first, second = (op_start(Scene.of(saved), op.index) for op in saved.ops if op.name == "generic_op")
    file = first.threads["reader"].thread.home.file
    assert (first.source(file), second.source(file)) == (KERNEL, later)
    assert "> ASSERT(NUMBER == 1);" in findings_text(saved)
    assert first.state.layout[0].name == "SPARE"


def test_a_file_that_is_saved_while_it_compiles_is_compiled_again(printed, files, monkeypatch):
    kernel, header = files
    edits, zig = [(kernel, KERNEL.replace("+ 10", "+ 20")), (header, HEADER.replace("1", "2"))], toolchain.zig

    def edit_after_compiling(*arguments, **options):
        said = zig(*arguments, **options)
        if "-MMD" in arguments and edits:
            file, text = edits.pop()
            file.write_text(text)
        return said

    monkeypatch.setattr(toolchain, "zig", edit_after_compiling)
    assert printed() == printed() == 22


def test_a_deadlock_is_explained_from_the_text_of_its_launch(ttnn, put, printed, files, tmp_path):
    reader, writer = files[0], tmp_path / "writer.cpp"
    assert printed() == 11
    reader.write_text(SHORT_LOOP)
    writer.write_text('#include "api/dataflow/dataflow_api.h"\nvoid kernel_main() { cb_wait_front(0, 1); }\n')
    tensors = [put(torch.zeros(32, 32))], put(torch.zeros(32, 32))
    with pytest.raises(RuntimeError, match="ran 0 times"):
        launch(*tensors, {0: (ttnn.bfloat16, 1, 2048)}, str(reader), writer=str(writer), ttnn=ttnn)


def test_an_array_is_named_from_the_text_that_was_compiled(ttnn, put, files, session, monkeypatch):
    kernel, faults = files[0], hazards.faults
    kernel.write_text(PAST_AN_ARRAY)
    monkeypatch.setattr(
        hazards, "faults", lambda run: kernel.write_text(PAST_AN_ARRAY.replace("sizes", "other")) and faults(run)
    )
    tensors = [put(torch.zeros(32, 32))], put(torch.zeros(32, 32))
    launch(*tensors, {0: (ttnn.bfloat16, 1, 2048)}, str(kernel), ttnn=ttnn)
    assert "Index 2 lies outside the array sizes" in session.recording.findings[0].what
