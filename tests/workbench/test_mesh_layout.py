"""`tilescope layout --mesh`."""

import pytest


@pytest.mark.parametrize(
    "options, said",
    [
        ("--mesh 1x2", ["each chip has [64, 128] of [64, 256].", "(0,1)  [:, 128:256]", "dim=-1"]),
        ("--mesh 2x4 --mesh-dim 0,1", ["each chip has [32, 64]", "(1,2)  [32:64, 128:192]"]),
        ("--mesh 2x4 --mesh-dim none,1", ["each value is on 2 chips", "(1,2)  [:, 128:192]"]),
        ("--mesh 2x4 --mesh-dim 1", ["(1,2)  [:, 192:224]"]),
    ],
)
def test_each_chip_gets_its_slice(tilescope, options, said):
    ran = tilescope("layout", "--shape", "64,256", *options.split())
    assert ran.status == 0 and all(words in ran.out for words in said), ran.out


@pytest.mark.parametrize(
    "options, cause",
    [
        ("--mesh 1x8 --mesh-dim 0", "do not divide dim 0, which has 60. Pad it to 64."),
        ("--mesh 1x2 --mesh-dim 2", "has dims 0 to 1"),
        ("--mesh 2x4 --mesh-dim 1,-1", "must differ"),
        ("--mesh 4x8", "32 chips"),
        ("--mesh 1x8 --card n300", "fewer than 8 chips"),
        ("--mesh 8", "--mesh"),
        ("--mesh 0x2", "--mesh"),
        ("--mesh-dim 0", "goes with --mesh"),
    ],
)
def test_a_bad_mesh_is_refused_with_its_cause(tilescope, options, cause):
    ran = tilescope("layout", "--shape", "60,256", *options.split())
    assert ran.status == 2 and cause in ran.err, ran.err
