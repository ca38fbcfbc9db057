@ The loops over coefficients. portable.rs says what each computes. Every branch here depends on
@ a length, but for those of `accept`.

.syntax unified
.thumb

.macro accept candidate
    strh    \candidate, [r2]
    cmp     \candidate, r3
    bhs     2f
    adds    r2, #2
2:
.endm

@ r0: the bytes. r1: their end. r2: the output, whose end is returned. r3: the bound.
begin_function kemtls_micro_unpack
1:  ldrb    r4, [r0]
    ldrb    r5, [r0, #1]
    ldrb    r6, [r0, #2]
    adds    r0, #3
    lsrs    r7, r5, #4
    lsls    r6, r6, #4
    orrs    r6, r7
    lsls    r5, r5, #28
    lsrs    r5, r5, #20
    orrs    r4, r5
    accept  r4
    accept  r6
    cmp     r0, r1
    bne     1b
    movs    r0, r2
end_function kemtls_micro_unpack

@ Plantard's reduction, from the product with the inverse of q on. r5 holds q.
.macro finish_reduction x
    lsrs    \x, \x, #16
    adds    \x, #1
    muls    \x, r5, \x
    lsrs    \x, \x, #16
.endm

@ r0: the polynomial. r1: a factor for each pair.
begin_function kemtls_micro_twist
    ldr     r5, =.Lq
    ldr     r6, =.Lq * 0x10001
    ldr     r7, =512
    adds    r7, r7, r0
1:  ldm     r1!, {r4}
    ldr     r2, [r0]
    lsrs    r3, r2, #16
    uxth    r2, r2
    muls    r2, r4, r2
    muls    r3, r4, r3
    finish_reduction r2
    finish_reduction r3
    lsls    r3, r3, #16
    orrs    r2, r3
    adds    r2, r2, r6
    stm     r0!, {r2}
    cmp     r0, r7
    bne     1b
end_function kemtls_micro_twist

@ r0-r3: the ends of the sums, of the two operands and of the gammas. On the stack: their length
@ in bytes, negated, which counts up to zero in r7.
begin_function kemtls_micro_add_products, high=1
    mov     r8, r0
    mov     r9, r1
    mov     r10, r2
    mov     r11, r3
    ldr     r5, =.Lq
    ldr     r6, =0x6BA8F301
    ldr     r7, [sp, #36]
1:  mov     r0, r9
    ldr     r0, [r0, r7]
    lsrs    r1, r0, #16
    uxth    r0, r0
    mov     r2, r10
    ldr     r2, [r2, r7]
    lsrs    r3, r2, #16
    uxth    r2, r2
    mov     r4, r11
    ldr     r4, [r4, r7]

    @ (r0, r1) = (r0 r2 + r1 r3 gamma, r0 r3 + r1 r2)
    muls    r4, r3, r4
    finish_reduction r4
    muls    r4, r1, r4
    muls    r3, r0, r3
    muls    r0, r2, r0
    muls    r1, r2, r1
    adds    r0, r0, r4
    adds    r1, r1, r3
    muls    r0, r6, r0
    muls    r1, r6, r1
    finish_reduction r0
    finish_reduction r1

    lsls    r1, r1, #16
    orrs    r0, r1
    mov     r2, r8
    ldr     r1, [r2, r7]
    adds    r0, r0, r1
    str     r0, [r2, r7]
    adds    r7, #4
    bne     1b
end_function kemtls_micro_add_products, high=1

@ r0: the polynomial. r1: the bytes. r2: the bits in a coefficient. Leaves the polynomial's end
@ in lr, and no bits pending: r3 will hold them, and r4 their number.
.macro begin_packing name
    begin_function \name, high=1
    ldr     r3, =512
    adds    r3, r3, r0
    mov     lr, r3
    movs    r3, #0
    movs    r4, #0
.endm

@ The constants are those of `compress` in field.rs.
begin_packing kemtls_micro_encode_compressed
    mov     r8, r2
    movs    r7, #32
    subs    r7, r7, r2
    movs    r5, #1
    lsls    r5, r7
    lsrs    r5, r5, #1
    mov     r12, r5
    ldr     r5, =26636
    mov     r9, r5
    ldr     r2, =1290167
1:  ldrh    r5, [r0]
    adds    r0, #2
    mov     r6, r9
    muls    r6, r5, r6
    lsrs    r6, r6, #16
    muls    r5, r2, r5
    adds    r5, r5, r6
    add     r5, r12
    lsrs    r5, r7

    lsls    r5, r4
    orrs    r3, r5
    add     r4, r8
    subs    r4, #8
    bmi     3f
2:  strb    r3, [r1]
    adds    r1, #1
    lsrs    r3, r3, #8
    subs    r4, #8
    bpl     2b
3:  adds    r4, #8
    cmp     r0, lr
    bne     1b
end_function kemtls_micro_encode_compressed, high=1

begin_packing kemtls_micro_add_decompressed
    movs    r7, #1
    lsls    r7, r2
    lsrs    r5, r7, #1
    mov     r12, r5
    subs    r7, #1
    ldr     r5, =.Lq
    mov     r8, r5
1:  subs    r4, r4, r2
    bpl     3f
    adds    r6, r4, r2
2:  ldrb    r5, [r1]
    adds    r1, #1
    lsls    r5, r6
    orrs    r3, r5
    adds    r6, #8
    adds    r4, #8
    bmi     2b

3:  movs    r5, r7
    ands    r5, r3
    lsrs    r3, r2
    mov     r6, r8
    muls    r5, r6, r5
    add     r5, r12
    lsrs    r5, r2
    ldrh    r6, [r0]
    adds    r5, r5, r6
    strh    r5, [r0]
    adds    r0, #2
    cmp     r0, lr
    bne     1b
end_function kemtls_micro_add_decompressed, high=1
