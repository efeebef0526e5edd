/* An nRF51. The last 8 KiB of its flash are left to Tallymark. */
MEMORY {
    FLASH : ORIGIN = 0, LENGTH = 248K
    RAM : ORIGIN = 0x20000000, LENGTH = 16K
}

ENTRY(reset)

SECTIONS {
    .text : {
        LONG(ORIGIN(RAM) + LENGTH(RAM))
        KEEP(*(.vectors))
        *(.text*)
        *(.rodata*)
    } > FLASH
    /* Nothing here needs a first value. */
    .bss (NOLOAD) : { *(.bss*) } > RAM
    .data : { *(.data*) } > RAM
    /DISCARD/ : { *(.ARM.exidx*) }
}

ASSERT(SIZEOF(.data) == 0, "the start-up code copies no data")
