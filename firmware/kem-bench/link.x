/* One KEM alone, without a vector table: the emulator calls its functions. */
SECTIONS
{
  .text 0x100 : { *(.text .text.*) *(.rodata .rodata.* .srodata .srodata.*) }
  .bss 0x20000000 : { *(.bss .bss.* .sbss .sbss.*) }
  .data : { *(.data .data.* .sdata .sdata.*) }
  /DISCARD/ : { *(.ARM.exidx .ARM.exidx.* .ARM.extab .ARM.extab.* .eh_frame) }
}
ASSERT(SIZEOF(.data) + SIZEOF(.bss) == 0, "a KEM has statics, which the RAM figure leaves out");
