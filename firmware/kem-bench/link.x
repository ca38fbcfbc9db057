/* One KEM alone, without a vector table: the emulator calls its functions. */
SECTIONS
{
  .text 0x100 : { *(.text .text.*) *(.rodata .rodata.*) }
  .bss 0x20000000 : { *(.bss .bss.*) }
  .data : { *(.data .data.*) }
  /DISCARD/ : { *(.ARM.exidx .ARM.exidx.* .ARM.extab .ARM.extab.*) }
}
ASSERT(SIZEOF(.data) + SIZEOF(.bss) == 0, "a KEM has statics, which the RAM figure leaves out");
