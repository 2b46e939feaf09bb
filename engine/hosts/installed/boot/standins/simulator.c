// Stands in for the vendor's simulator library, libttsim.so, and runs nothing.
//
// It keeps L1 and DRAM in the shared mapping, lists the host's writes there, and answers the driver's questions at boot.
// When the host has started some cores and then turns to them, it calls tilescope, which runs the launch.
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "shared.h"

#define BAR0 0x100000000ull
#define BAR4 0x800000000ull
#define WINDOW_SETTINGS 0x1FC00000u
enum { PCI_NODE = COORDINATES - 1 };  // It holds the registers that are behind no window.
enum { SIGNAL_GO = 0x80, SIGNAL_BOOT = 0x40, SIGNAL_DONE = 0, MARK_CONSTANT = 0, MARK_DATA = 1 };
enum { CHIP_SHIFT = 36 };  // Of a PCI address.
enum Direction { READ, WRITE };
#define ROUTERS_HAVE_MET 0xA2B2C2D2u

static Shared *shared;
static void *own_mapping;  // After an experiment `shared` is Python's mapping, which is not ours to unmap.
static size_t mapped_bytes;
static __thread uint32_t chip;  // The one that the host is reaching.
static uint32_t all_windows[MAX_CHIPS][1024];  // The driver reaches the NoC through windows, which it aims with these words.
#define windows all_windows[chip]
static void (*hook)(enum Reason);
static pid_t hooked_process;
static int parent = -1, is_forked;
static char chip_path[64];

static void fail(const char *problem, uint64_t detail) {
    fprintf(stderr, "tilescope: %s (%#llx)\n", problem, (unsigned long long)detail);
    abort();
}

static void note_fork(void) { is_forked = 1; }

// A child of the script gets a chip of its own from tilescope, and then calls it through the same socket.
static void ask_for_chip(void) {
    struct sockaddr_un address = {AF_UNIX};
    const char *name = getenv("TILESCOPE_SOCKET");
    size_t length = snprintf(address.sun_path + 1, sizeof address.sun_path - 1, "%s", name ? name : "");
    memset(chip_path, 0, sizeof chip_path);
    parent = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    if (connect(parent, (struct sockaddr *)&address, offsetof(struct sockaddr_un, sun_path) + 1 + length) ||
        TEMP_FAILURE_RETRY(read(parent, chip_path, sizeof chip_path - 1)) <= 0)
        fail("the run that started this process has ended", errno);
    listen_to_metal();
}

static void map_shared(void) {
    if (shared) return;
    struct stat status;
    if (hooked_process != getpid()) ask_for_chip();
    pthread_atfork(NULL, NULL, note_fork);
    int file = open(chip_path, O_RDWR | O_CLOEXEC);
    if (file < 0 || fstat(file, &status)) fail("cannot open the device's memory", errno);
    mapped_bytes = status.st_size;
    shared = own_mapping = mmap(NULL, mapped_bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_NORESERVE, file, 0);
    if (shared == MAP_FAILED) fail("cannot map the device's memory", errno);
    close(file);
}

void tell_parent(Message message) {
    static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;
    if (is_forked) return;
    pthread_mutex_lock(&turn);
    if (send(parent, &message, sizeof message, MSG_NOSIGNAL) < 0 || TEMP_FAILURE_RETRY(read(parent, &message, 1)) != 1) {
        fputs("tilescope has stopped this process, after an error on its device\n", stderr);
        fflush(NULL);
        _exit(1);
    }
    pthread_mutex_unlock(&turn);
}

static uint8_t *memory_of(const Endpoint *endpoint, uint32_t of_chip) {
    return (uint8_t *)shared + endpoint->offset + of_chip * shared->chip_distance;
}

// The host starts every chip before it waits for any, so only a chip that is itself running makes it wait.
static int is_running(void) {
    for (uint32_t i = shared->started_count; i--;)
        if (shared->started[i] / COORDINATES == chip) return 1;
    return 0;
}

static void call_tilescope(enum Reason reason) {
    if (parent >= 0) return tell_parent((Message){reason});
    if (hook) return hook(reason);
    // Python has ended, and the driver is only closing.
    for (uint32_t i = 0; i < shared->started_count; i++) {
        uint32_t node = shared->started[i];
        memory_of(&shared->endpoints[node % COORDINATES], node / COORDINATES)[shared->go_address + 3] = SIGNAL_DONE;
    }
    shared->started_count = shared->write_count = 0;
}

static uint32_t *register_at(uint32_t node, uint64_t address) {
    Register *registers = shared->registers;
    node += chip * COORDINATES;
    for (uint32_t i = 0; i < shared->register_count; i++)
        if (registers[i].address == address && registers[i].node == node) return &registers[i].value;
    if (shared->register_count == MAX_REGISTERS) fail("the host reached outside the chip's memory", address);
    registers[shared->register_count] = (Register){address, node, 0};
    return &registers[shared->register_count++].value;
}

// The management processor agrees to every request.
static void answer_manager_message(uint32_t node) {
    if (shared->is_blackhole) {
        enum { QUEUES = 0x10000400, QUEUE_BYTES = 544 };
        for (uint64_t queue = QUEUES; queue < QUEUES + 4 * QUEUE_BYTES; queue += QUEUE_BYTES)
            *register_at(node, queue + 0x10) = *register_at(node, queue + 0x14) = *register_at(node, queue);
        return;
    }
    enum { GET_CLOCK = 0x34, GET_VERSION = 0x58 };
    uint32_t *message = register_at(node, 0x880030074);
    *message &= 0xFF;
    *register_at(node, 0x88003006C) = *message == GET_CLOCK ? 1000 : *message == GET_VERSION;
}

static void access_registers(enum Direction direction, uint32_t kind, uint32_t node, uint64_t address, uint8_t *bytes,
                             uint32_t size) {
    enum { MANAGER_CONTROL = 0x80030100, INTERRUPT = 1 << 16 };
    if (kind == DRAM && size != 4) fail("the host reached past the end of DRAM", address);
    for (uint32_t done = 0; done < size; done += 4) {
        uint32_t *word = register_at(node, address + done), count = size - done < 4 ? size - done : 4;
        if (direction == READ) {
            memcpy(bytes + done, word, count);
            continue;
        }
        memcpy(word, bytes + done, count);
        if (kind == MANAGER && (uint32_t)address == MANAGER_CONTROL && *word & INTERRUPT) {
            *word &= ~INTERRUPT;
            answer_manager_message(node);
        }
    }
}

static void list_write(uint32_t node, uint64_t address, uint32_t size) {
    if (shared->write_count == MAX_WRITES) call_tilescope(SERVE);
    shared->writes[shared->write_count++] = (Write){address, size, node + chip * COORDINATES};
}

// No router runs. The word of a started one that the host reads twice running is its status, which it waits on.
static void answer_for_router(uint32_t node, uint64_t address, uint8_t *memory) {
    static uint64_t last_polls[MAX_CHIPS];
    uint64_t poll = (uint64_t)shared->router_starts << 40 | (uint64_t)node << 24 | address;
    if (poll == last_polls[chip]) {
        *(uint32_t *)(memory + address) = ROUTERS_HAVE_MET;
        shared->router_status = address;
        shared->starting_routers &= ~(1u << chip);
    }
    last_polls[chip] = poll;
}

static void read_memory(const Endpoint *endpoint, uint64_t address, uint8_t *bytes, uint32_t size) {
    uint8_t *memory = memory_of(endpoint, chip);
    memcpy(bytes, memory + address, size);
    if (endpoint->kind == ETHERNET && address == (shared->is_blackhole ? 0x7CC70 : 0x1C)) {
        ++*(uint16_t *)(memory + address);  // The firmware's heartbeat.
    } else if (endpoint->kind == ETHERNET && size == 4 && shared->starting_routers >> chip & 1) {
        answer_for_router(endpoint->node, address, memory);
    } else if (endpoint->kind == WORKER && address == shared->go_address && !shared->has_booted) {
        // The host is waiting for the firmware to start. Kernels will soon be loaded over this table.
        memcpy(shared->bank_table, memory + shared->bank_table_address, BANK_TABLE_BYTES);
        shared->has_booted = 1;
    }
}

static void write_memory(const Endpoint *endpoint, uint64_t address, const uint8_t *bytes, uint32_t size) {
    uint8_t *memory = memory_of(endpoint, chip);
    int is_worker = endpoint->kind == WORKER;
    // The host starts cores one after another. Any other write comes after the launch.
    int may_start = is_worker && address <= shared->go_address && memory[shared->go_address + 3] != SIGNAL_GO;
    if (!may_start && is_running()) call_tilescope(SERVE);
    int is_signal = size == 4 && (is_worker ? address == shared->go_address : endpoint->kind == ETHERNET);
    if (!is_signal && endpoint->kind != ETHERNET) {
        list_write(endpoint->node, address, size);
        int is_setting = is_worker && address < shared->l1_base;
        memset(memory + address + shared->marks_distance, is_setting ? MARK_CONSTANT : MARK_DATA, size);
    }
    memcpy(memory + address, bytes, size);
    if (!is_signal) return;
    if (!is_worker && bytes[3] == SIGNAL_GO) shared->starting_routers |= 1u << chip, shared->router_starts++;
    if (is_worker && bytes[3] == SIGNAL_GO) {
        if (!shared->started_count) call_tilescope(STARTING);
        shared->started[shared->started_count++] = endpoint->node + chip * COORDINATES;
    } else if (!(bytes[3] & 0x1F)) {
        if (is_worker && bytes[3] == SIGNAL_BOOT) shared->has_booted = 0;  // Other dispatch settings boot it again.
        memory[address + 3] = SIGNAL_DONE;  // The firmware's other orders are obeyed at once.
    }
}

static void access_endpoint(enum Direction direction, uint32_t coordinate, uint64_t address, uint8_t *bytes,
                            uint32_t size) {
    const Endpoint *endpoint = &shared->endpoints[coordinate];
    if (is_forked) fail("a forked process cannot use the chip that its parent has opened: start it by spawn", 0);
    if (direction == READ && is_running()) call_tilescope(SERVE);
    if (address + size > endpoint->size)
        access_registers(direction, endpoint->kind, endpoint->kind ? endpoint->node : coordinate, address, bytes, size);
    else if (direction == READ) read_memory(endpoint, address, bytes, size);
    else write_memory(endpoint, address, bytes, size);
}

// Where a PCI address leads: to `last`, or to every worker of the rectangle from `first` to `last`.
typedef struct {
    uint64_t address;
    uint32_t last, first, is_multicast;
} Target;

static Target wormhole_target(uint64_t offset) {
    if (offset >= 0x1FE80000 && offset < 0x20000000) {
        uint64_t address = offset < 0x1FF00000 ? 0x810000000 + offset - 0x1FE80000 : 0x880000000 + offset - 0x1FF00000;
        return (Target){address, 10 << 6};  // The management processor.
    }
    if (offset >= 0x1F000000) return (Target){offset, PCI_NODE};
    // There are 156 windows of 1 MiB, then 10 of 2 MiB, then 20 of 16 MiB.
    uint32_t bits = offset < 0x9C00000 ? 20 : offset < 0xB000000 ? 21 : 24;
    uint32_t window = bits == 20   ? offset >> 20
                      : bits == 21 ? 156 + ((offset - 0x9C00000) >> 21)
                                   : 166 + ((offset - 0xB000000) >> 24);
    uint64_t setting = windows[2 * window] | (uint64_t)windows[2 * window + 1] << 32, route = setting >> (36 - bits);
    uint64_t address = (setting & ((1ull << (36 - bits)) - 1)) << bits | (offset & ((1u << bits) - 1));
    return (Target){address, route & 0xFFF, route >> 12 & 0xFFF, route >> 25 & 1};
}

static Target blackhole_target(uint64_t pci_address) {
    // There are 202 windows of 2 MiB in BAR 0, and then those of 4 GiB in BAR 4.
    uint64_t offset = pci_address - BAR0;
    if (pci_address >= BAR4) {
        const uint32_t *setting = windows + 3 * (202 + ((pci_address - BAR4) >> 32));
        return (Target){(uint64_t)setting[0] << 32 | (uint32_t)pci_address, setting[1] & 0xFFF};
    }
    if (offset >= 0x19400000) return (Target){offset, PCI_NODE};
    const uint32_t *setting = windows + 3 * (offset >> 21);
    uint64_t address = (setting[0] | (uint64_t)(setting[1] & 0x7FF) << 32) << 21 | (offset & 0x1FFFFF);
    return (Target){address, setting[1] >> 11 & 0xFFF, (setting[1] >> 23 | setting[2] << 9) & 0xFFF, setting[2] >> 5 & 1};
}

static void access_chip(enum Direction direction, uint64_t pci_address, uint8_t *bytes, uint32_t size) {
    int is_folded = !shared->is_blackhole && pci_address >= BAR4;  // Wormhole's BAR 4 shows the end of its BAR 0.
    uint64_t offset = is_folded ? pci_address - BAR4 + 0x1E000000 : pci_address - BAR0;
    if (offset >= WINDOW_SETTINGS && offset + size <= WINDOW_SETTINGS + sizeof windows) {
        if (direction == WRITE) memcpy((uint8_t *)windows + offset - WINDOW_SETTINGS, bytes, size);
        return;
    }
    Target target = shared->is_blackhole ? blackhole_target(pci_address) : wormhole_target(offset);
    if (!target.is_multicast) return access_endpoint(direction, target.last, target.address, bytes, size);
    for (uint32_t y = target.first >> 6; y <= target.last >> 6; y++)
        for (uint32_t x = target.first & 63; x <= (target.last & 63); x++)
            if (shared->endpoints[y << 6 | x].kind == WORKER)
                access_endpoint(direction, y << 6 | x, target.address, bytes, size);
}

// The host boots several chips from threads of its own.
static void access_pci(enum Direction direction, uint64_t pci_address, uint8_t *bytes, uint32_t size) {
    static pthread_mutex_t turn = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
    int is_mesh = shared->chip_count > 1;
    if (is_mesh) pthread_mutex_lock(&turn);
    chip = pci_address >> CHIP_SHIFT;
    access_chip(direction, pci_address & ((1ull << CHIP_SHIFT) - 1), bytes, size);
    if (is_mesh) pthread_mutex_unlock(&turn);
}

// The vendor's interface.

void libttsim_init(void) { map_shared(); }
void libttsim_exit(void) {}
void libttsim_clock(uint32_t cycles) {}
void libttsim_set_pci_dma_mem_callbacks(void *read, void *write) {}

uint32_t libttsim_pci_config_rd32(uint32_t device, uint32_t offset) {
    map_shared();
    uint32_t number = device >> 3, high = number << (CHIP_SHIFT - 32);  // The low bits name a PCI function.
    if (device & 7 || number >= shared->chip_count) return ~0u;
    switch (offset) {
        case 0x00: return 0x1E52 | (shared->is_blackhole ? 0xB140u : 0x401Eu) << 16;  // The vendor and the chip.
        case 0x08: return 0x12000000 | !shared->is_blackhole;                         // The class and the revision.
        // The low and high words of three 64-bit BARs.
        case 0x10: case 0x20: return 4;
        case 0x14: case 0x1C: return high + 1;
        case 0x18: return 0x20000004;
        case 0x24: return high + (BAR4 >> 32);
        default: return 0;
    }
}

void libttsim_pci_mem_rd_bytes(uint64_t address, void *bytes, uint32_t size) { access_pci(READ, address, bytes, size); }
void libttsim_pci_mem_wr_bytes(uint64_t address, void *bytes, uint32_t size) { access_pci(WRITE, address, bytes, size); }

void libttsim_tile_rd_bytes(uint32_t x, uint32_t y, uint64_t address, void *bytes, uint32_t size) {
    access_endpoint(READ, y << 6 | x, address, bytes, size);
}

void libttsim_tile_wr_bytes(uint32_t x, uint32_t y, uint64_t address, void *bytes, uint32_t size) {
    access_endpoint(WRITE, y << 6 | x, address, bytes, size);
}

// tilescope's interface.

void tilescope_set_hook(void (*function)(enum Reason), const char *path) {
    if (function && shared) munmap(own_mapping, mapped_bytes), shared = NULL;  // The host has let go of its chips.
    hook = function;
    snprintf(chip_path, sizeof chip_path, "%s", path);
    hooked_process = getpid();
}

// From now on the host talks to the chip in this mapping, which has been booted just as its own was.
void tilescope_use_chip(Shared *mapping) { shared = mapping; }

// These two enclose ttnn's last look at its Python objects, after Python has ended.
static int kept_errors = -1;

void tilescope_mute(void) {
    kept_errors = dup(STDERR_FILENO);
    dup2(open("/dev/null", O_WRONLY), STDERR_FILENO);
}

void tilescope_unmute(void) {
    if (kept_errors >= 0) dup2(kept_errors, STDERR_FILENO);
}
