@ Poly1305's step for a whole block (RFC 8439, section 2.5).
@
@ The sum's fifth word is at most 4, and so at most 6 with the block. Each word of r is below 2^28,
@ so its product with that fits a word, and the whole product is below 2^255. Five quarters of its
@ high half are then below 2^128, and carry at most one into a fifth word of at most 3.

.syntax unified
.thumb

.set .Lpoly_low, .Lproduct_frame
.set .Lpoly_top, .Lpoly_low + 16
.set .Lpoly_state, .Lpoly_top + 4
.set .Lpoly_frame, .Lpoly_state + 8

@ Loads a little-endian word from r1, at any alignment.
.macro load_bytes word, at
    ldrb    \word, [r1, #\at + 3]
    .irp byte, 2, 1, 0
    lsls    \word, \word, #8
    ldrb    r2, [r1, #\at + \byte]
    orrs    \word, r2
    .endr
.endm

.macro quarter word, next
    lsrs    \word, \word, #2
    lsls    r3, \next, #30
    orrs    \word, r3
.endm

@ r0: an `Accumulator`. r1: the block.
begin_function kemtls_micro_poly1305, high=1
    sub     sp, #.Lpoly_frame
    str     r0, [sp, #.Lpoly_state]
    mov     r8, r1
    adds    r0, #20
    ldm     r0, {r0-r3}
    split_b
    mov     r1, r8
    load_bytes r4, 0
    load_bytes r5, 4
    load_bytes r6, 8
    load_bytes r7, 12
    ldr     r0, [sp, #.Lpoly_state]
    ldm     r0, {r0-r3}
    add_128 adds, adcs
    ldr     r4, [sp, #.Lpoly_state]
    ldr     r4, [r4, #16]
    movs    r5, #1
    adcs    r4, r5
    str     r4, [sp, #.Lpoly_top]
    movs    r4, #0
    str     r4, [sp, #.Lshifted]
    multiply_128 .Lpoly_low

    ldr     r4, [sp, #.Lpoly_state]
    ldr     r5, [sp, #.Lpoly_top]
    adds    r4, #20
    ldm     r4!, {r6, r7}
    muls    r6, r5, r6
    muls    r7, r5, r7
    adds    r0, r0, r6
    adcs    r1, r7
    ldm     r4!, {r6, r7}
    muls    r6, r5, r6
    muls    r7, r5, r7
    adcs    r2, r6
    adcs    r3, r7

    @ Each 2^130 is 4 + 1 modulo the prime.
    movs    r4, #3
    ands    r4, r0
    mov     r8, r4
    subs    r4, r0, r4
    movs    r5, r1
    movs    r6, r2
    movs    r7, r3
    quarter r0, r5
    quarter r1, r6
    quarter r2, r7
    lsrs    r3, r7, #2
    add_128 adds, adcs
    add     r4, sp, #.Lpoly_low
    ldm     r4, {r4-r7}
    add_128 adds, adcs
    movs    r4, #0
    mov     r5, r8
    adcs    r4, r5
    ldr     r5, [sp, #.Lpoly_state]
    stm     r5!, {r0-r4}
    add     sp, #.Lpoly_frame
end_function kemtls_micro_poly1305, high=1
