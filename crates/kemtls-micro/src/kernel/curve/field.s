@ Runs a program of arithmetic modulo p = 2^255 - 19: see mod.rs. Every operation takes any 256-bit
@ numbers, and gives one.
@
@ One frame and one saving of registers serve the whole program. An operation starts with the
@ address of its result in r0 and those of its operands in r1 and r2, and may use every register.

.syntax unified
.thumb

@ The frame, behind that of product.s. With a = a0 + 2^128 a1, and b likewise:
.set .Llow, .Lproduct_frame             @ a0 b0, which is L0 + 2^128 L1.
.set .Lhigh, .Llow + 32                 @ a1 b1, which is H0 + 2^128 H1.
.set .Lmiddle, .Lhigh + 32              @ |a0 - a1| |b0 - b1|, which is M0 + 2^128 M1.
.set .Lsubtract, .Lmiddle + 32          @ All ones if (a0 - a1) (b0 - b1) is positive.
.set .Lresult, .Lsubtract + 4
.set .La, .Lresult + 4
.set .Lb, .La + 4
.set .Lelements, .Lb + 4
.set .Lstep, .Lelements + 4
.set .Lchoice, .Lstep + 4
.set .Lfield_frame, .Lchoice + 4

@ Leaves the distance between an operand's halves in r0-r3. r4 is all ones if the low one is less.
.macro distance operand
    ldr     r7, [sp, #\operand]
    ldm     r7, {r0-r7}
    add_128 subs, sbcs
    sbcs    r4, r4
    .irp word, r0, r1, r2, r3
    eors    \word, r4
    .endr
    subs    r0, r0, r4
    .irp word, r1, r2, r3
    sbcs    \word, r4
    .endr
.endm

.macro load_high_half operand
    ldr     r0, [sp, #\operand]
    adds    r0, #16
    ldm     r0, {r0-r3}
.endm

.macro store_high_half out
    add     r4, sp, #\out + 16
    stm     r4!, {r0-r3}
.endm

.macro add_square first, word, half
    mov     r7, \half
    muls    r7, r7, r7
    \first  \word, \word, r7
.endm

@ Squares r0-r3 into the frame at `out`. With l0-l3 and h0-h3 for the words' low and high halves,
@ li lj belongs to word i + j, hi hj to word i + j + 1, and li hj 16 bits above word i + j.
.macro square_128 out
    uxth    r4, r0
    mov     r8, r4
    uxth    r4, r1
    mov     r9, r4
    uxth    r4, r2
    mov     r10, r4
    uxth    r7, r3
    mov     r11, r7
    .irp word, r0, r1, r2, r3
    lsrs    \word, \word, #16
    .endr
    mov     r12, r0
    mov     lr, r1
    str     r2, [sp, #.Lhalves]
    str     r3, [sp, #.Lhalves + 4]

    @ The products of two different low halves or high halves: words 1 to 6, in r3-r5 and r0-r2.
    @ Word 6 is one product and two carries.
    movs    r4, r0
    muls    r4, r1, r4                  @ h0 h1
    movs    r5, r0
    muls    r5, r2, r5                  @ h0 h2
    muls    r0, r3, r0                  @ h0 h3
    movs    r6, r1
    muls    r6, r2, r6                  @ h1 h2
    muls    r1, r3, r1                  @ h1 h3
    muls    r2, r3, r2                  @ h2 h3
    mov     r3, r8
    muls    r3, r7, r3                  @ l0 l3
    adds    r5, r5, r3
    adcs    r0, r6
    mov     r3, r10
    muls    r3, r7, r3                  @ l2 l3
    adcs    r1, r3
    movs    r6, #0
    adcs    r2, r6
    mov     r6, r10
    mov     r3, r8
    muls    r3, r6, r3                  @ l0 l2
    adds    r4, r4, r3
    mov     r3, r9
    muls    r6, r3, r6                  @ l1 l2
    adcs    r5, r6
    muls    r7, r3, r7                  @ l1 l3
    adcs    r0, r7
    movs    r6, #0
    adcs    r1, r6
    adcs    r2, r6
    mov     r7, r8
    muls    r3, r7, r3                  @ l0 l1

    @ Twice those, and the squares. This and each later sum is part of the square, so it fits.
    muls    r7, r7, r7
    str     r7, [sp, #\out]
    adds    r3, r3, r3
    .irp word, r4, r5, r0, r1, r2, r6
    adcs    \word, \word
    .endr
    add_square adds, r3, r12
    add_square adcs, r4, r9
    add_square adcs, r5, lr
    add_square adcs, r0, r10
    ldr     r7, [sp, #.Lhalves]
    muls    r7, r7, r7
    adcs    r1, r7
    add_square adcs, r2, r11
    ldr     r7, [sp, #.Lhalves + 4]
    muls    r7, r7, r7
    adcs    r6, r7
    add     r7, sp, #\out + 4
    stm     r7!, {r3-r5}
    stm     r7!, {r0-r2, r6}

    @ The low halves times the high ones, in r0-r6.
    mov     r7, r11
    mov     r3, r12
    first_row r0, r1, r2, r3, r7
    mov     r4, lr
    add_three adds, r1, r2, r3, r4, r8, r9, r10
    muls    r4, r7, r4
    movs    r5, #0
    adcs    r4, r5
    ldr     r5, [sp, #.Lhalves]
    add_three adds, r2, r3, r4, r5, r8, r9, r10, r6
    muls    r5, r7, r5
    movs    r6, #0
    adcs    r5, r6
    ldr     r6, [sp, #.Lhalves + 4]
    add_three adds, r3, r4, r5, r6, r8, r9, r10, r7
    mov     r7, r11
    muls    r6, r7, r6
    movs    r7, #0
    adcs    r6, r7

    @ They count twice, so they move up by 17 bits.
    lsrs    r7, r6, #15
    mov     r8, r7
    shift_in r6, r5
    shift_in r5, r4
    shift_in r4, r3
    shift_in r3, r2
    shift_in r2, r1
    shift_in r1, r0
    lsls    r0, r0, #17
    add_from_frame \out, r7
    add     r7, sp, #\out
    stm     r7!, {r0-r3}
    add     r0, sp, #\out + 16
    ldm     r0, {r0-r3}
    adcs    r0, r4
    adcs    r1, r5
    adcs    r2, r6
    mov     r4, r8
    adcs    r3, r4
    stm     r7!, {r0-r3}
.endm

.macro shift_in word, lower
    lsls    \word, \word, #17
    lsrs    r7, \lower, #15
    orrs    \word, r7
.endm

@ Adds four words of the frame to r0-r3.
.macro add_from_frame at, t
    ldr     \t, [sp, #\at]
    adds    r0, r0, \t
    ldr     \t, [sp, #\at + 4]
    adcs    r1, \t
    ldr     \t, [sp, #\at + 8]
    adcs    r2, \t
    ldr     \t, [sp, #\at + 12]
    adcs    r3, \t
.endm

@ Adds a word of M to `word`, inverted if r6 is all ones.
.macro add_middle word, index
    ldr     r5, [sp, #.Lmiddle + 4 * \index]
    eors    r5, r6
    adcs    \word, r5
.endm

.macro add_middle_to_high_register word, index
    mov     r4, \word
    add_middle r4, \index
    mov     \word, r4
.endm

@ Multiplies `word` by r4, with a carry that comes and goes in r6. r7 is zero. The factor is at
@ most 60,833 and the carry below 2^22, so the low half's product and the carry fit a word.
.macro scale word
    lsrs    r5, \word, #16
    uxth    \word, \word
    muls    r5, r4, r5
    muls    \word, r4, \word
    adds    \word, \word, r6
    lsrs    r6, r5, #16
    lsls    r5, r5, #16
    adds    \word, \word, r5
    adcs    r6, r7
.endm

@ Leaves the operands' sum or difference in r8-r11 and r4-r7, and the carry flag.
.macro add_256 first, rest
    mov     r12, r0
    add_half \first, \rest
    mov     r8, r4
    mov     r9, r5
    mov     r10, r6
    mov     r11, r7
    add_half \rest, \rest
.endm

.macro add_half first, rest
    ldm     r1!, {r4-r7}
    ldm     r2!, {r0, r3}
    \first  r4, r4, r0
    \rest   r5, r3
    ldm     r2!, {r0, r3}
    \rest   r6, r0
    \rest   r7, r3
.endm

@ r0: the elements. r1: the first step. r2: the mask by which selections choose.
begin_function kemtls_micro_field_run, high=1
    sub     sp, #.Lfield_frame
    str     r0, [sp, #.Lelements]
    str     r1, [sp, #.Lstep]
    str     r2, [sp, #.Lchoice]
    movs    r0, #0
    str     r0, [sp, #.Lshifted]
    b       .Lnext_step

.Lselect:
    ldr     r3, [sp, #.Lchoice]
    .rept 4
    ldm     r1!, {r4, r5}
    ldm     r2!, {r6, r7}
    eors    r4, r6
    eors    r5, r7
    ands    r4, r3
    ands    r5, r3
    eors    r4, r6
    eors    r5, r7
    stm     r0!, {r4, r5}
    .endr
    b       .Lnext_step

@ The difference is k 2^255 + x with k from -2 to 1, and so x + 2^255 - 19 (1 - k) modulo p.
.Ldifference:
    add_256 subs, sbcs
    sbcs    r0, r0
    asrs    r1, r7, #31
    adds    r0, r0, r0
    subs    r0, r0, r1
    subs    r0, #1
    asrs    r3, r0, #31
    movs    r1, #1
    lsls    r1, r1, #31
    orrs    r7, r1
    b       1f

@ The sum is k 2^255 + x with k at most 3, and so x + 19 k modulo p.
.Lsum:
    add_256 adds, adcs
    movs    r0, #0
    adcs    r0, r0
    adds    r7, r7, r7
    adcs    r0, r0
    lsrs    r7, r7, #1
    movs    r3, #0
    @ Adds 19 r0, whose sign is in r3.
1:  movs    r1, #19
    muls    r0, r1, r0
    mov     r2, r12
    mov     r1, r8
    adds    r0, r0, r1
    mov     r1, r9
    adcs    r1, r3
    stm     r2!, {r0, r1}
    mov     r0, r10
    adcs    r0, r3
    mov     r1, r11
    .irp word, r1, r4, r5, r6, r7
    adcs    \word, r3
    .endr
    stm     r2!, {r0, r1, r4-r7}

.Lnext_step:
    ldr     r3, [sp, #.Lstep]
    ldrh    r4, [r3]
    ldrh    r0, [r3, #2]
    ldrh    r1, [r3, #4]
    ldrh    r2, [r3, #6]
    adds    r3, #8
    str     r3, [sp, #.Lstep]
    ldr     r3, [sp, #.Lelements]
    adds    r0, r0, r3
    adds    r1, r1, r3
    adds    r2, r2, r3
    @ An `Operation` is the distance from the second instruction after this one.
    add     pc, r4
    nop
    b.n     .Lsum
    b.n     .Ldifference
    b.n     .Lselect
    b.n     .Lscaled_sum
    b.n     .Lsquare
    b.n     .Lproduct
    bl      .Lend_of_program

.Lscaled_sum:
    str     r0, [sp, #.Lresult]
    ldm     r2!, {r4-r7}
    add     r0, sp, #.Llow
    stm     r0!, {r4-r7}
    ldm     r2!, {r4-r7}
    mov     r8, r4
    mov     r9, r5
    mov     r10, r6
    mov     r11, r7
    ldm     r1, {r0-r7}
    str     r4, [sp, #.Lhigh + 16]
    add     r4, sp, #.Lhigh + 20
    stm     r4!, {r5-r7}
    movs    r4, #0
    mov     r12, r4
    mov     lr, r4
    movs    r4, #60833 >> 8
    lsls    r4, r4, #8
    adds    r4, #60833 & 0xFF
    b       .Lreduce

.Lsquare:
    str     r0, [sp, #.Lresult]
    str     r1, [sp, #.La]
    ldm     r1, {r0-r3}
    square_128 .Llow
    load_high_half .La
    square_128 .Lhigh
    distance .La
    square_128 .Lmiddle
    movs    r0, #0
    mvns    r0, r0
    str     r0, [sp, #.Lsubtract]

@ Karatsuba's product is L0 + 2^128 (T + L0 - M0) + 2^256 (T + H1 - M1) + 2^384 H1, with T = L1 + H0
@ and perhaps M's other sign. The second term goes to r8-r11, and the third to r0-r3. T's carry is
@ left in r12, and all carries into the fourth term in lr. Those are never negative in sum: if T has
@ a carry it outweighs the borrow, and if not they are the exact carry of a sum of products.
.Lcombine:
    add     r7, sp, #.Llow + 16
    ldm     r7, {r0-r7}
    add_128 adds, adcs
    movs    r4, #0
    adcs    r4, r4
    mov     r12, r4
    add     r4, sp, #.Llow
    ldm     r4, {r4-r7}
    adds    r4, r4, r0
    adcs    r5, r1
    adcs    r6, r2
    adcs    r7, r3
    mov     r8, r4
    mov     r9, r5
    mov     r10, r6
    mov     r11, r7
    add     r4, sp, #.Lhigh + 16
    ldm     r4, {r4-r7}
    add_128 adcs, adcs
    ldr     r6, [sp, #.Lsubtract]
    mov     r7, r12
    adcs    r7, r6
    lsrs    r4, r6, #1
    add_middle_to_high_register r8, 0
    add_middle_to_high_register r9, 1
    add_middle_to_high_register r10, 2
    add_middle_to_high_register r11, 3
    add_middle r0, 4
    add_middle r1, 5
    add_middle r2, 6
    add_middle r3, 7
    movs    r4, #0
    adcs    r7, r4
    mov     lr, r7
    movs    r4, #38

@ Adds r4 times the high 256 bits to the low ones: 2^256 is 38 modulo p. The top word comes first,
@ and all that it has from bit 255 on starts the carry at the bottom. So it has room for the last
@ carry, which is below 2^17.
.Lreduce:
    ldr     r7, [sp, #.Lhigh + 28]
    lsrs    r6, r7, #16
    uxth    r7, r7
    muls    r6, r4, r6
    muls    r7, r4, r7
    lsls    r5, r6, #16
    lsrs    r6, r6, #16
    adds    r7, r7, r5
    mov     r5, r12
    adcs    r6, r5
    mov     r5, r11
    adds    r5, r5, r7
    movs    r7, #0
    adcs    r6, r7
    adds    r5, r5, r5
    adcs    r6, r6
    lsrs    r5, r5, #1
    mov     r11, r5
    movs    r5, #19
    muls    r6, r5, r6
    .irp word, r0, r1, r2, r3
    scale   \word
    .endr
    add_from_frame .Llow, r5
    mov     r5, lr
    muls    r5, r4, r5
    adcs    r6, r5
    ldr     r5, [sp, #.Lresult]
    stm     r5!, {r0-r3}
    mov     r12, r5
    add     r0, sp, #.Lhigh + 16
    ldm     r0, {r0-r2}
    .irp word, r0, r1, r2
    scale   \word
    .endr
    mov     r4, r8
    mov     r5, r9
    mov     r7, r10
    mov     r3, r11
    adds    r0, r0, r4
    adcs    r1, r5
    adcs    r2, r7
    adcs    r3, r6
    mov     r5, r12
    stm     r5!, {r0-r3}
    b       .Lnext_step

.Lproduct:
    str     r0, [sp, #.Lresult]
    str     r1, [sp, #.La]
    str     r2, [sp, #.Lb]
    ldm     r2, {r0-r3}
    split_b
    ldr     r0, [sp, #.La]
    ldm     r0, {r0-r3}
    multiply_128 .Llow
    store_high_half .Llow
    load_high_half .Lb
    split_b
    load_high_half .La
    multiply_128 .Lhigh
    store_high_half .Lhigh
    distance .Lb
    mvns    r4, r4
    mov     r8, r4
    split_b
    distance .La
    mov     r5, r8
    eors    r4, r5
    str     r4, [sp, #.Lsubtract]
    multiply_128 .Lmiddle
    store_high_half .Lmiddle
    bl      .Lcombine

.Lend_of_program:
    add     sp, #.Lfield_frame
end_function kemtls_micro_field_run, high=1

@ Reads 16 entries of 25 words, which start 24 words apart, and keeps one. It takes five words of
@ each at a time. r0: the result. r1: the first entry. r2: the index of the entry to keep.
begin_function kemtls_micro_scan, high=1
    mov     r8, r0
    adds    r0, #100
    mov     r9, r0
    movs    r3, #96
    muls    r2, r3, r2
    mov     r10, r2
    lsls    r3, r3, #4
    mov     r11, r3
    movs    r7, r1
1:  mov     r12, r7
    add     r12, r10                    @ The address to keep.
    mov     lr, r7
    add     lr, r11                     @ The end.
    .irp word, r0, r1, r2, r3, r4
    movs    \word, #0
    .endr
2:  .rept 2
    mov     r6, r12
    subs    r6, r6, r7
    subs    r6, #1
    sbcs    r6, r6
    .irp word, r0, r1, r2, r3, r4
    ldm     r7!, {r5}
    ands    r5, r6
    orrs    \word, r5
    .endr
    adds    r7, #96 - 20
    .endr
    cmp     r7, lr
    bne     2b
    mov     r5, r11
    subs    r7, r7, r5
    adds    r7, #20
    mov     r5, r8
    stm     r5!, {r0-r4}
    mov     r8, r5
    cmp     r5, r9
    bne     1b
end_function kemtls_micro_scan, high=1
