"""Stands in for the start of the fabric's routers. They are read from the tables that the host gives workers."""

from itertools import product

import numpy as np

from engine.events.tables import NONE
from engine.hardware.addresses import ROUTERS_A_CHIP, node_on_chip, router_node
from engine.hardware.cards import card_with, links_of
from engine.hosts.installed.boot.chip_mapping import ChipMapping
from engine.hosts.installed.releases.fabric_layout import CONNECTION, FabricLayout
from engine.machine.compiled.board import Fabric
from engine.machine.compiled.records.router import DIRECTIONS, ROUTER
from engine.machine.compiled.routers import TAKEN

_READY_FOR_TRAFFIC = 0xA3B3C3D3


def start(mapping: ChipMapping, layout: FabricLayout) -> Fabric:
    chip, offsets = mapping.chip, {}
    routers = np.zeros((chip.count, ROUTERS_A_CHIP), ROUTER)
    routers["turns"] = routers["downstream"] = NONE
    links = links_of(card_with(chip))
    for number, own in enumerate(routers):
        l1 = mapping.memories[number].rows(in_dram=False)[0]
        table = l1[layout.connections :][: ROUTERS_A_CHIP * CONNECTION.itemsize].view(CONNECTION)
        own["row"], own["column"], own["rows"] = l1[layout.coordinates :][:3]
        channels = [channel for channel in np.flatnonzero(table["slots"]).tolist() if (number, channel) in links]
        for channel in channels:
            router, given, (far_chip, far_channel) = own[channel], table[channel], links[number, channel]
            for name in ("slots", "handshake", "worker", "slot_bytes", "slot_count", "direction"):
                router[name] = given[name]
            router["node"], router["peer"] = (
                node_on_chip(router_node(channel), number),
                far_chip * ROUTERS_A_CHIP + far_channel,
            )
            node = node_on_chip(mapping.ethernet_nodes[channel], number)
            offsets[int(router["node"])] = mapping.offsets[node]
            # The host leaves other data in these words.
            for address in (given["handshake"], given["worker"] + TAKEN, given["cursor"], given["cursor"] + 4):
                mapping.set_word(node, int(address), 0)
            mapping.set_word(node, int(mapping.shared["router_status"]), _READY_FOR_TRAFFIC)
        _join(own, channels, number * ROUTERS_A_CHIP)
    return Fabric(routers.reshape(-1), offsets, mapping.ethernet_bytes, range(layout.own_start, layout.own_end))


def _join(routers: np.ndarray, channels: list[int], first: int) -> None:
    """The n-th routers of a chip that face each way are one plane, which a packet never leaves."""
    facing = [[one for one in channels if routers["direction"][one] == way] for way in DIRECTIONS]
    for channel, way in product(channels, DIRECTIONS):
        plane = facing[routers["direction"][channel]].index(channel)
        if plane < len(facing[way]):
            routers["turns"][channel, way] = first + facing[way][plane]
    for router in (routers[channel] for channel in channels):
        # A line goes straight on, and turns only at a corner of the mesh.
        ways = [router["direction"] ^ 1, *(way for way in DIRECTIONS if way != router["direction"])]
        router["downstream"] = next((router["turns"][way] for way in ways if router["turns"][way] != NONE), NONE)
