"""tilescope as the device of the user's own, unmodified ttnn.

ttnn loads two stand-ins: one for the vendor's simulator library, which keeps the chip's memory in a mapping that we
share, and one for its compiler, which only notes what it was asked to build. `attachment` sets that up, and `hooks`
leads each of the script's ops to `host`. There `runner` runs its launches, `recorder` records them,
and the judge gets the call.
"""
