"""Our reader of DWARF against pyelftools, on the binaries of a real launch."""

from elftools.elf.elffile import ELFFile
from programs import whole_numbers

from engine.machine.compiled import dwarf
from engine.machine.compiled.image import Image


def test_entries_and_lines_are_those_that_pyelftools_reads(ttnn, device, monkeypatch):
    binaries, initialise = set(), Image.__init__
    monkeypatch.setattr(
        Image, "__init__", lambda self, file, *rest: binaries.add(file) or initialise(self, file, *rest)
    )
    ttnn.softmax(ttnn.from_torch(whole_numbers(32, 352), ttnn.bfloat16, layout=ttnn.TILE_LAYOUT, device=device), -1)
    assert binaries
    for binary in binaries:
        entries, rows, *_ = dwarf.read(binary)
        with binary.open("rb") as stream:
            info = ELFFile(stream).get_dwarf_info(relocate_dwarf_sections=False)
            unit = next(info.iter_CUs())
            theirs = [entry for entry in unit.iter_DIEs() if entry.tag]
            states = [entry.state for entry in info.line_program_for_CU(unit).get_entries() if entry.state]
        assert [(row.address, row.line, row.ends_prologue) for row in rows] == [
            (state.address, state.line, state.prologue_end) for state in states
        ]
        for own, other in zip(entries, theirs, strict=True):
            values = {name: attribute.value for name, attribute in other.attributes.items()}
            assert own.attributes == {
                name: bytes(one) if isinstance(one, list) else one for name, one in values.items()
            }
            assert own.tag == other.tag and len(own.children) == len(list(other.iter_children()))
