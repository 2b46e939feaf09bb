/* Data lies in the processor's own memory. Code lies where the chip has nothing, kernel code before the library. */
SECTIONS {
  . = 0xFFB00000;
  .data : {
    *(.rodata* .srodata*)
    . = ALIGN(4);
    __init_array_start = .;
    KEEP(*(.init_array*))
    __init_array_end = .;
    *(.data* .sdata* .sbss* .bss* .device_print_strings*)
    . = ALIGN(4);
  }
  . = 0xFFC00000;
  .text : {
    *(.kernel*)
    INCLUDE lambdas.ld
    __library_start = .;
    *(.text*)
  }
  /DISCARD/ : { *(.eh_frame* .tt.* .comment) }
}
__instrn_buffer = 0xFFE40000;
