// The start of the mapping that tilescope and the host share. chip_mapping.py has the same layout, and fills it in.
#pragma once
#include <stdint.h>

enum Kind { ABSENT, WORKER, DRAM, ETHERNET, MANAGER };
enum { COORDINATES = 1 << 12, MAX_REGISTERS = 1 << 15, MAX_WRITES = 1 << 20, BANK_TABLE_BYTES = 4096 };
enum { MAX_CHIPS = 8, MAX_STARTED = 256 * MAX_CHIPS };  // A node of chip n has n times COORDINATES added to it.

// To serve is to run the started cores, and to make room in the list of writes. Only a child has the later reasons.
enum Reason { SERVE, STARTING, ALLOCATED, FREED, BEGIN_CAPTURE, END_CAPTURE, REPLAY };

// What a child sends. child_host.py reads it.
typedef struct {
    uint64_t reason, values[7];
} Message;

void tell_parent(Message message);
void listen_to_metal(void);

// What answers at one NoC coordinate of chip 0.
typedef struct {
    uint64_t offset, size;  // Its memory, in the mapping.
    uint32_t kind;
    uint32_t node;  // Every coordinate of one core or DRAM channel has the same node.
} Endpoint;

// A word outside any memory.
typedef struct {
    uint64_t address;
    uint32_t node, value;
} Register;

// Bytes that the host has written to a worker or to DRAM.
typedef struct {
    uint64_t address;
    uint32_t size, node;
} Write;

typedef struct {
    uint64_t marks_distance;  // From a byte to its mark.
    uint64_t chip_distance;   // From a byte to the same one of the next chip.
    uint32_t chip_count, router_starts;
    uint32_t router_status;  // The word by which the host learns that the routers are up.
    uint32_t starting_routers;  // One bit for each chip whose routers it has not yet asked.
    uint32_t is_blackhole, go_address, bank_table_address, l1_base;
    uint32_t register_count, write_count, started_count, has_booted;
    uint32_t started[MAX_STARTED];  // The nodes that have been told to go, and have not run yet.
    uint8_t bank_table[BANK_TABLE_BYTES];
    Endpoint endpoints[COORDINATES];
    Register registers[MAX_REGISTERS];
    Write writes[MAX_WRITES];
} Shared;
