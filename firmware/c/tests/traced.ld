/* For firmware/emulator/unicorn.c, with marks around the library's part of flash and of RAM. */
ENTRY(session)
SECTIONS {
  .text 0x100 : {
    library_start = .;
    *libkemtls_micro.a:(.text .text.* .rodata .rodata.* .srodata .srodata.*)
    library_end = .;
    *(.text .text.* .rodata .rodata.* .srodata .srodata.*)
  }
  .bss 0x20000000 : {
    statics_start = .;
    *libkemtls_micro.a:(.bss .bss.* .sbss .sbss.*)
    statics_end = .;
    *(.bss .bss.* .sbss .sbss.*)
  }
  .data : { *(.data .data.* .sdata .sdata.*) }
}
ASSERT(SIZEOF(.data) == 0, "nothing here would give statics their initial values")
