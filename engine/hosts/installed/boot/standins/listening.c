// In a child process tilescope cannot ask ttnn about its buffers, or wrap its functions for traces. So libtt_metal.so's
// own calls of these functions are led here, through its tables of addresses, and tilescope is told of each.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <link.h>
#include <stdbool.h>
#include <string.h>
#include <sys/mman.h>

#include "shared.h"

#define BUFFER(getter) "_ZNK2tt8tt_metal6Buffer" getter "Ev"
#define TRACKER "_ZN2tt8tt_metal12GraphTracker"
#define DISTRIBUTED "_ZN2tt8tt_metal11distributed"

static void (*track_allocate)(void *tracker, const void *buffer), (*track_deallocate)(void *tracker, const void *buffer);
static bool (*is_dram)(const void *);
static uint32_t (*address)(const void *), (*page_count)(const void *);
static uint64_t (*page_bytes)(const void *), (*bank_bytes)(const void *), (*optional_core_count)(const void *);

static void allocated(void *tracker, const void *buffer) {
    track_allocate(tracker, buffer);
    if (!page_bytes(buffer) || !page_count(buffer)) return;
    bool is_sharded = optional_core_count(buffer) >> 32 & 1;
    tell_parent((Message){ALLOCATED, {(uint64_t)buffer, is_dram(buffer), address(buffer), bank_bytes(buffer),
                                      page_count(buffer), page_bytes(buffer), is_sharded}});
}

static void freed(void *tracker, const void *buffer) {
    track_deallocate(tracker, buffer);
    tell_parent((Message){FREED, {(uint64_t)buffer}});
}

static const void *capturing_queue;
static uint32_t captured_trace;

static void begin_capture(void *queue, const uint32_t *trace) {
    capturing_queue = queue, captured_trace = *trace;
    tell_parent((Message){BEGIN_CAPTURE, {*trace}});
}

static void end_capture(void *queue) {
    capturing_queue = NULL;
    tell_parent((Message){END_CAPTURE});
}

// A std::optional of 32 bits is returned in one register, with its flag above its value.
static uint64_t optional_trace(void *queue) { return queue == capturing_queue ? 1ull << 32 | captured_trace : 0; }
static void replay(void *queue, const uint32_t *trace) { tell_parent((Message){REPLAY, {*trace}}); }
static void store_no_commands(void) {}

// Each goes by the start of its symbol, since releases differ in the later parameters.
static const struct {
    const char *prefix;
    void *ours, *original;
} REPLACED[] = {
    {TRACKER "14track_allocateE", allocated, &track_allocate},
    {TRACKER "16track_deallocateE", freed, &track_deallocate},
    {DISTRIBUTED "18SDMeshCommandQueue12record_beginE", begin_capture},
    {DISTRIBUTED "18SDMeshCommandQueue10record_endE", end_capture},
    {DISTRIBUTED "18SDMeshCommandQueue13enqueue_traceE", replay},
    {"_ZNK2tt8tt_metal11distributed18SDMeshCommandQueue8trace_idE", optional_trace},
    {DISTRIBUTED "9MeshTrace20populate_mesh_bufferE", store_no_commands},
};

static bool find_getters(void *library) {
    return (is_dram = dlsym(library, BUFFER("7is_dram"))) && (address = dlsym(library, BUFFER("7address"))) &&
           (page_count = dlsym(library, BUFFER("9num_pages"))) && (page_bytes = dlsym(library, BUFFER("9page_size"))) &&
           (bank_bytes = dlsym(library, BUFFER("21aligned_size_per_bank"))) &&
           (optional_core_count = dlsym(library, BUFFER("9num_cores")));
}

static uint64_t dynamic_entry(const struct link_map *map, int tag) {
    for (const Elf64_Dyn *entry = map->l_ld; entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == tag) return entry->d_un.d_val;
    return 0;
}

static void replace_in_table(void *library, const struct link_map *map, int table_tag, int size_tag, bool has_getters) {
    const Elf64_Sym *symbols = (void *)dynamic_entry(map, DT_SYMTAB);
    const char *names = (void *)dynamic_entry(map, DT_STRTAB);
    const Elf64_Rela *table = (void *)dynamic_entry(map, table_tag);
    for (size_t row = 0, rows = dynamic_entry(map, size_tag) / sizeof *table; row < rows; row++) {
        const char *name = names + symbols[ELF64_R_SYM(table[row].r_info)].st_name;
        uint64_t slot = map->l_addr + table[row].r_offset;
        for (size_t i = 0; i < sizeof REPLACED / sizeof *REPLACED; i++) {
            if (strncmp(name, REPLACED[i].prefix, strlen(REPLACED[i].prefix))) continue;
            if (REPLACED[i].original && !(has_getters && (*(void **)REPLACED[i].original = dlsym(library, name)))) continue;
            if (!mprotect((void *)(slot & ~4095ull), 4096, PROT_READ | PROT_WRITE)) *(void **)slot = REPLACED[i].ours;
        }
    }
}

// If the library is not as expected, buffers are inferred from their use, and ttnn refuses traces.
void listen_to_metal(void) {
    struct link_map *map;
    Dl_info own;
    void *library = dlopen("libtt_metal.so", RTLD_LAZY | RTLD_NOLOAD);
    if (!library || dlinfo(library, RTLD_DI_LINKMAP, &map)) return;
    // The driver unloads the simulator when it closes, and buffers may be freed after that.
    if (!dladdr(listen_to_metal, &own) || !dlopen(own.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE)) return;
    bool has_getters = find_getters(library);
    replace_in_table(library, map, DT_JMPREL, DT_PLTRELSZ, has_getters);
    replace_in_table(library, map, DT_RELA, DT_RELASZ, has_getters);
}
