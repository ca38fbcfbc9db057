@ Between bytes and bit-interleaved lanes.
@
@ With a lane's even bytes in r2 and its odd bytes in r3, three exchanges leave its even bits in r2
@ and its odd bits in r3. r0: the first lane's even word. r1: the bytes. r2, at first: their end.

.syntax unified
.thumb

@ Exchanges r2's odd groups of `width` bits with r3's even ones.
.macro exchange width, mask
    lsrs    r4, r2, #\width
    eors    r4, r3
    ands    r4, \mask
    eors    r3, r4
    lsls    r4, r4, #\width
    eors    r2, r4
.endm

.macro begin_lanes name
    begin_function \name
    mov     r12, r2
    ldr     r5, =0x55555555
    ldr     r6, =0x33333333
    ldr     r7, =0x0F0F0F0F
.endm

.macro load_every_second_byte word, first
    ldrb    \word, [r1, #\first + 6]
    .irp at, 4, 2, 0
    lsls    \word, \word, #8
    ldrb    r4, [r1, #\first + \at]
    orrs    \word, r4
    .endr
.endm

.macro store_every_second_byte word, first
    strb    \word, [r1, #\first]
    .irp at, 2, 4, 6
    lsrs    \word, \word, #8
    strb    \word, [r1, #\first + \at]
    .endr
.endm

begin_lanes kemtls_micro_xor_lanes
1:  load_every_second_byte r2, 0
    load_every_second_byte r3, 1
    exchange 4, r7
    exchange 2, r6
    exchange 1, r5
    ldr     r4, [r0, #.Lodd_half]
    eors    r4, r3
    str     r4, [r0, #.Lodd_half]
    ldr     r4, [r0]
    eors    r4, r2
    stm     r0!, {r4}
    adds    r1, #8
    cmp     r1, r12
    bne     1b
end_function kemtls_micro_xor_lanes

begin_lanes kemtls_micro_read_lanes
1:  ldr     r3, [r0, #.Lodd_half]
    ldm     r0!, {r2}
    exchange 1, r5
    exchange 2, r6
    exchange 4, r7
    store_every_second_byte r2, 0
    store_every_second_byte r3, 1
    adds    r1, #8
    cmp     r1, r12
    bne     1b
end_function kemtls_micro_read_lanes
