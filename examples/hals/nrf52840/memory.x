MEMORY
{
  FLASH  : ORIGIN = 0x00000000, LENGTH = 1000K
  /* A bootloader may own the end of flash, as on the dongle. If so, move these below it. */
  WORKER : ORIGIN = 0x000FA000, LENGTH = 8K
  STORE  : ORIGIN = 0x000FC000, LENGTH = 16K
  RAM    : ORIGIN = 0x20000000, LENGTH = 256K
}
