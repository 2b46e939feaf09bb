// Stands in for the vendor's riscv-tt-elf-g++, and compiles nothing.
//
// A compile saves its arguments as job.argv in the working folder. A link writes an ELF file whose code is a tag and
// that folder's path. The host loads it into L1 like any kernel, and so tells us which build each processor is to run.
#include <elf.h>
#include <limits.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define TAG "TSK1"
enum { KERNEL_ADDRESS = 0x8000, FIRMWARE_ADDRESS = 0x20000 };

static FILE *create(const char *path) {
    FILE *file = fopen(path, "w");
    if (!file) {
        perror(path);
        exit(1);
    }
    return file;
}

static int save_arguments(int count, char **arguments) {
    char partial[32];
    snprintf(partial, sizeof partial, "job.%d", getpid());
    FILE *file = create(partial);
    for (int i = 1; i < count; i++) fwrite(arguments[i], 1, strlen(arguments[i]) + 1, file);
    return fclose(file) || rename(partial, "job.argv");
}

// The generated files that name the kernel's source are listed, so that the job is saved again when that moves.
static int write_dependencies(const char *path, const char *object, const char *source) {
    static const char *generated[] = {"../kernel_includes.hpp", "../chlkc_math.cpp"};
    FILE *file = create(path);
    fprintf(file, "%s: %s", object, source);
    for (size_t i = 0; i < sizeof generated / sizeof *generated; i++)
        if (!access(generated[i], R_OK)) fprintf(file, " %s", generated[i]);
    fputc('\n', file);
    return fclose(file);
}

static const char SECTION_NAMES[] = "\0.text\0.rela.text\0.symtab\0.strtab\0.shstrtab";
typedef struct {
    Elf32_Ehdr header;
    Elf32_Phdr segment;
    Elf32_Shdr sections[6];
    Elf32_Sym symbol;
    char names[64];
    char text[PATH_MAX + 32];
} Stub;
#define AT(member) offsetof(Stub, member)

static int write_stub(FILE *file) {
    static Stub stub;
    strcpy(stub.text, TAG);
    if (!getcwd(stub.text + strlen(TAG), PATH_MAX)) return 1;
    Elf32_Word size = (strlen(stub.text) + 16) & ~15u;
    Elf32_Addr address = strstr(stub.text, "/firmware/") ? FIRMWARE_ADDRESS : KERNEL_ADDRESS;
    memcpy(stub.names, SECTION_NAMES, sizeof SECTION_NAMES);
    stub.header = (Elf32_Ehdr){
        .e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS32, ELFDATA2LSB, EV_CURRENT},
        .e_type = ET_EXEC, .e_machine = EM_RISCV, .e_version = EV_CURRENT, .e_entry = address,
        .e_phoff = AT(segment), .e_shoff = AT(sections), .e_ehsize = sizeof stub.header,
        .e_phentsize = sizeof stub.segment, .e_phnum = 1,
        .e_shentsize = sizeof *stub.sections, .e_shnum = 6, .e_shstrndx = 5};
    stub.segment = (Elf32_Phdr){PT_LOAD, AT(text), address, address, size, size, PF_R | PF_X, 4};
    stub.sections[1] = (Elf32_Shdr){1, SHT_PROGBITS, SHF_ALLOC | SHF_EXECINSTR, address, AT(text), size, 0, 0, 4, 0};
    // The host's loader insists on relocations, though they may be empty.
    stub.sections[2] = (Elf32_Shdr){7, SHT_RELA, 0, 0, AT(symbol), 0, 3, 1, 4, sizeof(Elf32_Rela)};
    stub.sections[3] = (Elf32_Shdr){18, SHT_SYMTAB, 0, 0, AT(symbol), sizeof stub.symbol, 4, 1, 4, sizeof stub.symbol};
    stub.sections[4] = (Elf32_Shdr){26, SHT_STRTAB, 0, 0, AT(names), 1, 0, 0, 1, 0};
    stub.sections[5] = (Elf32_Shdr){34, SHT_STRTAB, 0, 0, AT(names), sizeof stub.names, 0, 0, 1, 0};
    return fwrite(&stub, AT(text) + size, 1, file) != 1 || fclose(file);
}

int main(int count, char **arguments) {
    const char *output = NULL, *dependencies = NULL, *source = NULL;
    int compiles = 0, is_header = 0;
    for (int i = 1; i < count; i++) {
        const char *argument = arguments[i];
        if (!strcmp(argument, "--version")) return puts("riscv-tt-elf-g++ (tilescope's stand-in) 1") < 0;
        if (!strcmp(argument, "-c")) compiles = 1;
        else if (!strcmp(argument, "c++-header")) is_header = 1;
        else if (!strcmp(argument, "-o") && i + 1 < count) output = arguments[++i];
        else if (!strcmp(argument, "-MF") && i + 1 < count) dependencies = arguments[++i];
        else if (argument[0] != '-' && (strstr(argument, ".cc") || strstr(argument, ".cpp"))) source = argument;
    }
    if (!output) return 1;
    if (!compiles && !is_header) return write_stub(create(output));
    if (fclose(create(output)) || (!is_header && save_arguments(count, arguments))) return 1;
    char beside_object[PATH_MAX];
    if (!dependencies && !is_header && strrchr(output, '.')) {
        snprintf(beside_object, sizeof beside_object, "%.*s.d", (int)(strrchr(output, '.') - output), output);
        dependencies = beside_object;
    }
    return dependencies && source && write_dependencies(dependencies, output, source);
}
