MEMORY
{
  FLASH     : ORIGIN = 0x08000000, LENGTH = 1008K
  /* In the second bank, so that code in the first runs on while a page is erased. */
  TALLYMARK : ORIGIN = 0x080FC000, LENGTH = 16K
  RAM       : ORIGIN = 0x20000000, LENGTH = 96K
}
