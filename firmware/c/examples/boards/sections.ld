ENTRY(qemu_start)
SECTIONS {
  .text : { KEEP(*(.start)) *(.text .text.* .rodata .rodata.* .srodata .srodata.*) } > FLASH
  .data : { data_start = .; *(.data .data.* .sdata .sdata.*) data_end = .; } > RAM AT > FLASH
  .bss : { *(.bss .bss.* .sbss .sbss.*) bss_end = .; } > RAM
  data_image = LOADADDR(.data);
  stack_top = ORIGIN(RAM) + LENGTH(RAM);
}
