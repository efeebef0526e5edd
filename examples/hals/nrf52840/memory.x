MEMORY
{
  FLASH  : ORIGIN = 0x00000000, LENGTH = 988K
  /* A bootloader may own the end of flash, as on the dongle. If so, move these below it. */
  WORKER : ORIGIN = 0x000F7000, LENGTH = 12K
  STORE  : ORIGIN = 0x000FA000, LENGTH = 24K
  RAM    : ORIGIN = 0x20000000, LENGTH = 256K
}
