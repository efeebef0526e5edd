//! The routines that the compiler calls on Arm to copy and to clear memory.
//!
//! Rust's own are tuned for speed and take 1,400 bytes; what this library copies is small, and seldom copied.
//! The symbols are local to the library's one object, so the rest of the firmware does not get them.

core::arch::global_asm!(
    r#"
    .pushsection .text.tallymark_copy, "ax"
    .p2align 2
    .irp name, __aeabi_memcpy, __aeabi_memcpy4, __aeabi_memcpy8
    .type \name, %function
    \name:
    .endr
    // r0 is where to, r1 from where, and r2 the length.
0:  subs r2, #1
    bcc 1f
    ldrb r3, [r1, r2]
    strb r3, [r0, r2]
    b 0b
1:  bx lr

    .irp name, __aeabi_memclr, __aeabi_memclr4, __aeabi_memclr8
    .type \name, %function
    \name:
    .endr
    // r0 is where, and r1 the length.
    movs r2, #0
2:  subs r1, #1
    bcc 1b
    strb r2, [r0, r1]
    b 2b
    .popsection
    "#
);
