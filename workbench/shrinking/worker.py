"""A script for `tilescope run`. It keeps a device open, runs the source that it is sent, and says what was found."""

import json
import os
import sys
from typing import Any

from engine.judge.worst_element import worst_index
from engine.recording.model import Op
from engine.runtime.session import current


def worst_element(op: Op, result: Any) -> dict[str, Any] | None:
    """Its tensor as the script names it, its index, and what it is and should be."""
    if op.golden is None or op.golden.wrong is None or op.golden.values is None:
        return None
    spec = op.outputs[0].spec
    wrong, wanted = (spec.unpad(spec.arrange(one)) for one in (op.golden.wrong, op.golden.values))
    index = worst_index(got := op.outputs[0].values(), wanted, wrong)
    written = (f"input_{n}" for n, one in enumerate(op.inputs) if one.buffer is op.outputs[0].buffer)
    tensor = (
        "result[0]" if isinstance(result, list | tuple) else next(written, "result") if result is None else "result"
    )
    return {
        "tensor": tensor,
        "index": list(index),
        "got": float(got[index]),
        "wanted": float(wanted[index]),
        "source": op.golden.source,
    }


def answer(body: str, names: dict[str, Any]) -> dict[str, Any]:
    session, has_raised = current(), False
    first = len(session.recording.ops)
    try:
        exec(compile(body, names["__file__"], "exec"), names)
    except Exception as error:
        session.report_uncaught(error)
        has_raised = True
    ops = session.recording.ops
    own = [one for one in session.recording.findings if one.op == len(ops) - 1 >= first]
    findings = [[one.kind, one.severity, ops[-1].name, one.what] for one in own]
    session.forget_findings()
    element = worst_element(ops[-1], names.get("result")) if own and not has_raised else None
    return {"findings": findings, "has_raised": has_raised, "element": element}


def main(requests: int, replies: int, path: str) -> None:
    import torch
    import ttnn

    device, options = None, None
    with os.fdopen(requests) as asked, os.fdopen(replies, "w", 1) as told:
        for request in map(json.loads, asked):
            if options != request["device_options"]:
                if device is not None:
                    ttnn.close_device(device)
                options = request["device_options"]
                device = eval(f"ttnn.open_device(device_id=0{options})")
            print(file=told)  # An end before this line is no fault of the trial's.
            device.clear_program_cache()  # type: ignore[union-attr]
            names = {"torch": torch, "ttnn": ttnn, "device": device, "__file__": path}
            print(json.dumps(answer(request["body"], names)), file=told)


if __name__ == "__main__":
    main(int(sys.argv[1]), int(sys.argv[2]), sys.argv[3])
