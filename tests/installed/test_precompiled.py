"""Precompiled headers make a compile quicker, and change nothing of what it gives."""

import pytest
import torch
from programs import launch

from engine.machine.compiled import elf, precompiled
from engine.machine.compiled.building import Job


@pytest.fixture
def jobs(monkeypatch):
    """Those of the launches that follow."""
    made, begin = [], Job.__init__
    monkeypatch.setattr(Job, "__init__", lambda job, *given: (begin(job, *given), made.append(job))[0])
    return made


def test_ttnns_binaries_are_the_same_without_them(ttnn, put, jobs, tmp_path):
    ttnn.softmax(put(torch.randn(32, 32 * 37)))
    assert sum(job.is_compute for job in jobs) == 3 < len(jobs)
    for job in jobs:
        included = job._build_quickly(tmp_path, {})
        quick = elf.read(tmp_path / "kernel.elf")
        job._run_compiler(tmp_path, {}, job._prelude)
        plain = elf.read(tmp_path / "kernel.elf")
        assert (quick.code, quick.data) == (plain.code, plain.data)
        assert set(job._included(tmp_path)) <= set(included)


def test_a_kernel_that_sets_a_macro_of_theirs_is_built_without_them(ttnn, put, jobs, tmp_path):
    ttnn.softmax(put(torch.randn(32, 32 * 41)))
    job = next(job for job in jobs if job.is_compute)
    job._file = tmp_path / "kernel.cpp"
    job._file.write_text("#define A_MACRO_OF_ITS_OWN\n")
    assert job._build_quickly(tmp_path, {})
    job._file.write_text("#define ARCH_QUASAR\n")
    assert job._build_quickly(tmp_path, {}) is None


def test_only_a_users_first_includes_come_early():
    line = '#include "api/compute/common.h"\n'
    assert precompiled.usual_for_user(f"// A licence.\n#include <cstdint>\n{line}") == ["api/compute/common.h"]
    for before in ('#include "mine.h"\n', "#ifdef SOME\n", "int early = sizeof(DstSync);\n", "// "):
        assert precompiled.usual_for_user(before + line) == []


def test_a_users_kernel_sees_only_what_it_includes(ttnn, put, tmp_path):
    (kernel := tmp_path / "kernel.cpp").write_text("void kernel_main() { Noc noc; }\n")
    tensors = [put(torch.zeros(32, 32))], put(torch.zeros(32, 32))
    with pytest.raises(RuntimeError, match="unknown type name 'Noc'"):
        launch(*tensors, {0: (ttnn.bfloat16, 1, 2048)}, str(kernel), ttnn=ttnn)
