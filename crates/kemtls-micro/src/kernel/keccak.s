@ Keccak-f[1600] on bit-interleaved lanes: 25 words of even bits, then 25 of odd bits, by rows.
@
@ A round reads one copy of the state and writes another. Both are on the stack, since only the
@ stack pointer reaches 400 bytes without a register. It makes half a row at a time, in r0-r6.

.syntax unified
.thumb

.set .Lfirst_copy, 0
.set .Lsecond_copy, 200
.set .Lodd_half, 100
.set .Lspilled_theta, 400
.set .Lround_constants, 412
.set .Lconstants_end, 416
.set .Lcaller_state, 420
.set .Lframe, 424

@ Adds the four half rows at r7 to the column parities in r0-r4.
.macro add_four_rows
    .rept 2
    add_two_words r0, r1
    add_two_words r2, r3
    add_two_words r4, r0
    add_two_words r1, r2
    add_two_words r3, r4
    .endr
.endm

.macro add_two_words first, second
    ldm     r7!, {r5, r6}
    eors    \first, r5
    eors    \second, r6
.endm

@ From the odd parity of column x, and the even ones of columns x - 2 and x + 2: the even word
@ that theta adds to column x - 1, in place of that parity, and the odd one for x + 1, in `odd`.
.macro theta_words parity, before, after, odd
    mov     r5, \parity
    rors    r5, r7
    eors    r5, \before
    mov     \odd, \parity
    eors    \odd, \after
    mov     \parity, r5
.endm

@ Leaves theta's even words for columns 4, 0, 1, 2, 3 in r8-r12. The odd ones are in r7, on the
@ stack (three) and in lr. The state's last five words must be in r0-r4.
.macro theta state
    add     r7, sp, #\state + .Lodd_half
    add_four_rows
    mov     r8, r0
    mov     r9, r1
    mov     r10, r2
    mov     r11, r3
    mov     r12, r4
    add     r7, sp, #\state
    ldm     r7!, {r0-r4}
    add_four_rows

    movs    r7, #31
    theta_words r8, r3, r2, r6
    str     r6, [sp, #.Lspilled_theta]
    theta_words r9, r4, r3, r6
    str     r6, [sp, #.Lspilled_theta + 4]
    theta_words r10, r0, r4, r6
    str     r6, [sp, #.Lspilled_theta + 8]
    theta_words r11, r1, r0, r6
    mov     lr, r6
    theta_words r12, r2, r1, r7
.endm

@ Adds theta's word for a column and a half.
.macro add_theta word, column, half
    .if \half == 1 && \column == 0
    eors    \word, r7
    .else
        .if \half == 1 && \column == 4
    mov     r0, lr
        .elseif \half == 1
    ldr     r0, [sp, #.Lspilled_theta + 4 * (\column - 1)]
        .elseif \column == 0
    mov     r0, r9
        .elseif \column == 1
    mov     r0, r10
        .elseif \column == 2
    mov     r0, r11
        .elseif \column == 3
    mov     r0, r12
        .else
    mov     r0, r8
        .endif
    eors    \word, r0
    .endif
.endm

@ One half of the lane that theta, rho and pi bring to (x, y). An odd rotation swaps the halves.
.macro gather word, state, x, y, half, rho
    .set .Lcolumn, (\x + 3 * \y) % 5
    .set .Lsource_half, (\half + \rho) % 2
    .set .Lrotation, (\rho + 1 - \half) / 2
    ldr     \word, [sp, #\state + .Lodd_half * .Lsource_half + 20 * \x + 4 * .Lcolumn]
    add_theta \word, .Lcolumn, .Lsource_half
    .if .Lrotation != 0
    movs    r0, #32 - .Lrotation
    rors    \word, r0
    .endif
.endm

@ The registers are so chosen that chi needs two copies only, and ends in r0-r4 in order.
.macro half_row from, to, constant, half, y, rho0, rho1, rho2, rho3, rho4
    gather  r3, \from, 0, \y, \half, \rho0
    gather  r4, \from, 1, \y, \half, \rho1
    gather  r5, \from, 2, \y, \half, \rho2
    gather  r6, \from, 3, \y, \half, \rho3
    gather  r2, \from, 4, \y, \half, \rho4

    movs    r0, r5
    bics    r0, r4
    eors    r0, r3
    movs    r1, r6
    bics    r1, r5
    eors    r1, r4
    bics    r4, r3
    eors    r4, r2
    bics    r3, r2
    eors    r3, r6
    bics    r2, r6
    eors    r2, r5

    .if \y == 0
    ldr     r5, [sp, #.Lround_constants]
    ldr     r5, [r5, #\constant + 4 * \half]
    eors    r0, r5
    .endif
    add     r5, sp, #\to + .Lodd_half * \half + 20 * \y
    stm     r5!, {r0-r4}
.endm

.macro keccak_round from, to, constant
    theta   \from
    .irp which, 0, 1
    half_row \from, \to, \constant, \which, 0,  0, 44, 43, 21, 14
    half_row \from, \to, \constant, \which, 1, 28, 20,  3, 45, 61
    half_row \from, \to, \constant, \which, 2,  1,  6, 25,  8, 18
    half_row \from, \to, \constant, \which, 3, 27, 36, 10, 15, 56
    half_row \from, \to, \constant, \which, 4, 62, 55, 39, 41,  2
    .endr
.endm

.macro copy_state from, to
    .rept 10
    ldm     \from!, {r0-r4}
    stm     \to!, {r0-r4}
    .endr
.endm

@ r0: the state. r1: the 24 round constants, interleaved.
begin_function kemtls_micro_keccak, high=1
    sub     sp, #.Lframe
    str     r0, [sp, #.Lcaller_state]
    str     r1, [sp, #.Lround_constants]
    adds    r1, #24 * 8
    str     r1, [sp, #.Lconstants_end]
    movs    r6, r0
    add     r7, sp, #.Lfirst_copy
    copy_state r6, r7

1:  keccak_round .Lfirst_copy, .Lsecond_copy, 0
    keccak_round .Lsecond_copy, .Lfirst_copy, 8
    ldr     r5, [sp, #.Lround_constants]
    ldr     r6, [sp, #.Lconstants_end]
    adds    r5, #16
    str     r5, [sp, #.Lround_constants]
    cmp     r5, r6
    beq     2f
    b       1b

2:  add     r6, sp, #.Lfirst_copy
    ldr     r7, [sp, #.Lcaller_state]
    copy_state r6, r7

    @ Wipes both copies and theta's words.
    .irp register, r0, r1, r2, r3, r4, r5, r6
    movs    \register, #0
    .endr
    mov     r12, r0
    mov     r7, sp
    .rept 15
    stm     r7!, {r0-r6}
    .endr

    add     sp, #.Lframe
end_function kemtls_micro_keccak, high=1
