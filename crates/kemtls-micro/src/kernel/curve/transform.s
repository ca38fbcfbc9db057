@ Multiplies two numbers of 15-bit limbs by a matrix: see `transform` in portable.rs.

.syntax unified
.thumb

@ Loads the next limbs, and adds their products with the matrix in r8-r11 to r4 and r5.
.macro add_rows
    ldm     r0!, {r2, r3}
    mov     r6, r8
    muls    r6, r2, r6
    adds    r4, r4, r6
    mov     r6, r9
    muls    r6, r3, r6
    adds    r4, r4, r6
    mov     r6, r10
    muls    r2, r6, r2
    adds    r5, r5, r2
    mov     r6, r11
    muls    r3, r6, r3
    adds    r5, r5, r3
.endm

@ Stores the low 15 bits of r4 and r5, and leaves the carries. r7 is the mask.
.macro store_limbs
    asrs    r2, r4, #15
    asrs    r3, r5, #15
    ands    r4, r7
    ands    r5, r7
    stm     r1!, {r4, r5}
    movs    r4, r2
    movs    r5, r3
.endm

@ Makes `sum` a multiple of 2^15 with the low part of a multiple of p, whose factor it keeps.
.macro cancel_limb sum, factor
    ldr     r2, =18971
    muls    r2, \sum, r2
    ands    r2, r7
    mov     \factor, r2
    movs    r3, #19
    muls    r2, r3, r2
    subs    \sum, \sum, r2
    asrs    \sum, \sum, #15
.endm

@ r0: 18 pairs of limbs. r1: the matrix.
begin_function kemtls_micro_transform, high=1
    ldm     r1!, {r4-r7}
    mov     r8, r4
    mov     r9, r5
    mov     r10, r6
    mov     r11, r7
    movs    r1, r0
    movs    r2, r0
    adds    r2, #8 * 17
    mov     r12, r2
    ldr     r7, =0x7FFF
    movs    r4, #0
    movs    r5, #0
    add_rows
    cancel_limb r4, lr
    cancel_limb r5, r6
    push    {r6}
1:  .rept 2
    add_rows
    store_limbs
    .endr
    cmp     r0, r12
    bne     1b
    add_rows
    pop     {r6}
    add     r4, lr
    adds    r5, r5, r6
    store_limbs
    stm     r1!, {r4, r5}
end_function kemtls_micro_transform, high=1
