"""The device operations inside one op, with their tensors, as ttnn's graph capture tells them."""

from dataclasses import dataclass, field
from typing import Any

from engine.hosts.installed.tensors.specs import Told, told_in_graph

Place = tuple[bool, int]  # Whether a buffer is in DRAM, and its address.


@dataclass(eq=False)
class InnerOp:
    name: str = ""
    inputs: dict[Place, Told] = field(default_factory=dict)
    outputs: dict[Place, Told] = field(default_factory=dict)
    allocated: set[Place] = field(default_factory=set)  # Since the launch before it.


@dataclass
class Graph:
    launched: list[InnerOp] = field(default_factory=list)  # One for each launch, in order.
    tensors: dict[Place, Told] = field(default_factory=dict)  # The first that was seen at each place.
    is_settled: bool = False  # No buffer has come or gone since its last launch, or at all.


def read(nodes: list[dict[str, Any]], is_mesh: bool = False) -> Graph:
    graph, open_ops, allocated = Graph(), list[InnerOp](), set[Place]()

    def tensors(numbers: list[int]) -> dict[Place, Told]:
        found = (nodes[number]["params"] for number in numbers if nodes[number]["node_type"] == "tensor")
        described = [(told_in_graph(node), int(node["address"])) for node in found if "address" in node]
        return {(told.in_dram, address): told for told, address in described}

    graph.is_settled = True
    for number, node in enumerate(nodes):
        kind = node["node_type"]
        if kind in ("buffer_allocate", "buffer_deallocate"):
            graph.is_settled = False
        if kind == "function_start":
            name = node["params"]["name"].rpartition("::")[2].removesuffix("Operation").removesuffix("Device")
            open_ops.append(InnerOp(name, tensors(node["input_tensors"])))
        elif kind == "function_end" and open_ops:
            open_ops.pop().outputs = tensors(node["connections"])
        elif kind == "tensor":
            graph.tensors = tensors([number]) | graph.tensors
        elif kind == "buffer_allocate":
            allocated.add((node["params"]["type"] == "DRAM", int(node["params"]["address"])))
        # Every version marks the start of a program in this way.
        elif kind == "circular_buffer_deallocate_all" and open_ops:
            # On a mesh, one launch may have a program for each chip.
            if graph.launched[-1:] != [open_ops[-1]] or not graph.is_settled or not is_mesh:
                graph.launched.append(open_ops[-1])
                open_ops[-1].allocated, allocated = allocated, set()
            graph.is_settled = True
    return graph
