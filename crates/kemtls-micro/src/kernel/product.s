@ The product of two 128-bit numbers, for X25519 and Poly1305.
@
@ This core multiplies 16 bits by 16 into a word. The low halves of a's four words, times one half
@ of a word of b, are four adjacent words; so are the high halves. Neither `mov` nor `muls` changes
@ the carry flag, so such a row is added in one chain, at three cycles a product.
@
@ The rows of low times high halves come first. Their sum lies 16 bits off the words' boundaries,
@ and is stored so shifted. The other rows add it as each of their words is finished.
@
@ No carry is lost: a product is at most 2^32 - 2^17 + 1, so the new top word of a row has room for
@ the two carries that it takes. The carry out of any other row is kept in r4.

.syntax unified
.thumb

@ The start of the caller's frame.
.set .Lshifted, 0                       @ 8 words, whose lowest 16 bits the caller clears once.
.set .Lhalves, 32                       @ b's eight halves, a word each.
.set .Lproduct_frame, 64

@ Takes b from r0-r3.
.macro split_b
    add     r7, sp, #.Lhalves
    uxth    r4, r0
    lsrs    r5, r0, #16
    uxth    r6, r1
    stm     r7!, {r4-r6}
    lsrs    r0, r1, #16
    uxth    r1, r2
    lsrs    r2, r2, #16
    lsrs    r4, r3, #16
    uxth    r3, r3
    stm     r7!, {r0-r4}
.endm

.macro split_word word, low, high
    uxth    r4, \word
    mov     \low, r4
    lsrs    r4, \word, #16
    mov     \high, r4
.endm

@ Adds a0-a2 times b to w0-w2. `first` is `adcs` to take a carry in.
.macro add_three first, w0, w1, w2, b, a0, a1, a2, t=r5
    mov     \t, \a0
    muls    \t, \b, \t
    \first  \w0, \w0, \t
    mov     \t, \a1
    muls    \t, \b, \t
    adcs    \w1, \t
    mov     \t, \a2
    muls    \t, \b, \t
    adcs    \w2, \t
.endm

@ Sets w0-w3 to r8-r10 and a3, times w3.
.macro first_row w0, w1, w2, w3, a3
    mov     \w0, r8
    muls    \w0, \w3, \w0
    mov     \w1, r9
    muls    \w1, \w3, \w1
    mov     \w2, r10
    muls    \w2, \w3, \w2
    muls    \w3, \a3, \w3
.endm

@ Adds a row whose top word w3 is new, and takes the carry in r4.
.macro growing_row first, half, w0, w1, w2, w3, a0=r8, a1=r9, a2=r10, a3=r6
    ldr     \w3, [sp, #.Lhalves + 4 * \half]
    add_three \first, \w0, \w1, \w2, \w3, \a0, \a1, \a2
    muls    \w3, \a3, \w3
    adcs    \w3, r4
.endm

@ Adds a row of a's high halves, and leaves its carry in r4.
.macro high_row half, w0, w1, w2, w3
    ldr     r4, [sp, #.Lhalves + 4 * \half]
    add_three adds, \w0, \w1, \w2, r4, r11, r12, lr
    muls    r4, r7, r4
    adcs    \w3, r4
    movs    r4, #0
    adcs    r4, r4
.endm

.macro store_shifted word, index
    mov     r5, sp
    strh    \word, [r5, #.Lshifted + 4 * \index + 2]
    lsrs    \word, \word, #16
    strh    \word, [r5, #.Lshifted + 4 * \index + 4]
.endm

@ Joins the high half of `word` and the low half of `next`.
.macro join_halves word, next
    lsrs    \word, \word, #16
    lsls    r5, \next, #16
    orrs    \word, r5
.endm

@ The next row takes the carry.
.macro finish_word word, index, out
    ldr     r5, [sp, #.Lshifted + 4 * \index]
    adds    \word, \word, r5
    str     \word, [sp, #\out + 4 * \index]
.endm

@ Multiplies r0-r3 by b. The low half goes to the frame at `out`, and the high half to r0-r3.
.macro multiply_128 out
    split_word r0, r8, r11
    split_word r1, r9, r12
    split_word r2, r10, lr
    uxth    r6, r3
    lsrs    r7, r3, #16

    ldr     r0, [sp, #.Lhalves + 4]
    first_row r1, r2, r3, r0, r6
    high_row 0, r1, r2, r3, r0
    store_shifted r1, 0
    growing_row adds, 3, r2, r3, r0, r1
    high_row 2, r2, r3, r0, r1
    store_shifted r2, 1
    growing_row adds, 5, r3, r0, r1, r2
    high_row 4, r3, r0, r1, r2
    store_shifted r3, 2
    growing_row adds, 7, r0, r1, r2, r3
    high_row 6, r0, r1, r2, r3
    mov     r5, sp
    strh    r0, [r5, #.Lshifted + 14]
    join_halves r0, r1
    join_halves r1, r2
    join_halves r2, r3
    join_halves r3, r4
    add     r5, sp, #.Lshifted + 16
    stm     r5!, {r0-r3}

    ldr     r3, [sp, #.Lhalves]
    first_row r0, r1, r2, r3, r6
    movs    r4, #0
    finish_word r0, 0, \out
    growing_row adcs, 2, r1, r2, r3, r0
    high_row 1, r1, r2, r3, r0
    finish_word r1, 1, \out
    growing_row adcs, 4, r2, r3, r0, r1
    high_row 3, r2, r3, r0, r1
    finish_word r2, 2, \out
    growing_row adcs, 6, r3, r0, r1, r2
    high_row 5, r3, r0, r1, r2
    finish_word r3, 3, \out
    growing_row adcs, 7, r0, r1, r2, r3, r11, r12, lr, r7
    add     r4, sp, #.Lshifted + 16
    ldm     r4, {r4-r7}
    add_128 adds, adcs
.endm

@ Adds r4-r7 to r0-r3, or subtracts them.
.macro add_128 first, rest
    \first  r0, r0, r4
    \rest   r1, r5
    \rest   r2, r6
    \rest   r3, r7
.endm
