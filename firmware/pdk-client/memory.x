/* 128 KB of flash and 16 KB of RAM. The stack comes first, so that an overflow is a fault and
   cannot reach the connection's memory, which lies behind the statics. */
MEMORY
{
  FLASH : ORIGIN = 0x00000000, LENGTH = 96K
  KEYS  : ORIGIN = 0x00018000, LENGTH = 32K
  STACK : ORIGIN = 0x20000000, LENGTH = 7K
  RAM   : ORIGIN = 0x20001C00, LENGTH = 9K
}

_stack_start = ORIGIN(STACK) + LENGTH(STACK);
_stack_end = ORIGIN(STACK);
_keys = ORIGIN(KEYS);
_ram_end = ORIGIN(RAM) + LENGTH(RAM);
