@ Centred binomial noise, added to two coefficients at a time. A borrow between a word's halves
@ is paid back by the addition, since neither coefficient goes below zero.
@
@ r0: the first coefficient. r1: the bytes. r2: their end. r5: every eta-th bit. r6: the lowest eta
@ bits of each half.

.syntax unified
.thumb

@ Each half of r3 begins with the two counts of bits whose difference is its noise.
.macro add_noise_pair eta
    lsrs    r4, r3, #\eta
    ands    r3, r6
    ands    r4, r6
    subs    r3, r3, r4
    ldr     r4, [r0]
    adds    r4, r4, r3
    stm     r0!, {r4}
.endm

begin_function kemtls_micro_add_noise_2
    movs    r5, #0x55
    ldr     r6, =0x00030003
    ldr     r7, =0x1001
1:  ldrb    r3, [r1]
    adds    r1, #1
    lsrs    r4, r3, #1
    ands    r3, r5
    ands    r4, r5
    adds    r3, r3, r4
    muls    r3, r7, r3
    add_noise_pair 2
    cmp     r1, r2
    bne     1b
end_function kemtls_micro_add_noise_2

begin_function kemtls_micro_add_noise_3
    ldr     r5, =0x249249
    ldr     r6, =0x00070007
1:  ldrb    r7, [r1]
    .irp at, 1, 2
    ldrb    r4, [r1, #\at]
    lsls    r4, r4, #8 * \at
    orrs    r7, r4
    .endr
    adds    r1, #3
    lsrs    r3, r7, #1
    lsrs    r4, r7, #2
    ands    r7, r5
    ands    r3, r5
    ands    r4, r5
    adds    r7, r7, r3
    adds    r7, r7, r4

    lsls    r4, r7, #20
    lsrs    r3, r4, #20
    lsrs    r4, r4, #10
    orrs    r3, r4
    add_noise_pair 3
    lsrs    r3, r7, #12
    lsls    r4, r3, #10
    orrs    r3, r4
    add_noise_pair 3
    cmp     r1, r2
    bne     1b
end_function kemtls_micro_add_noise_3
