MEMORY
{
  /* The last 24 KiB of the nRF51's 256 are left for Tallymark's regions. */
  FLASH : ORIGIN = 0x00000000, LENGTH = 232K
  RAM : ORIGIN = 0x20000000, LENGTH = 16K
}
