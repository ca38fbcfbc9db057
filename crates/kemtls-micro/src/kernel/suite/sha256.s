@ SHA-256's compression (FIPS 180-4, section 6.2.2): the whole schedule, and then the rounds.
@
@ Each Sigma is nested rotations, so that it needs one register beside its argument. A round
@ overwrites its word of the schedule, which leaves nothing of the block on the stack.

.syntax unified
.thumb

.set .Lschedule_len, 256

@ r3: the word that comes 16 before the new one. r4-r7: 11, 7, 2 and 17.
.macro schedule_word
    ldm     r3!, {r0}
    ldr     r1, [r3]
    add_small_sigma r4, r5, 3
    ldr     r1, [r3, #4 * 13]
    add_small_sigma r6, r7, 10
    ldr     r1, [r3, #4 * 8]
    adds    r0, r0, r1
    str     r0, [r3, #4 * 15]
.endm

.macro add_small_sigma inner, outer, shift
    movs    r2, r1
    rors    r2, \inner
    eors    r2, r1
    rors    r2, \outer
    lsrs    r1, r1, #\shift
    eors    r2, r1
    adds    r0, r0, r2
.endm

@ Rotates r0, and adds `word` without carries.
.macro rotate_in bits, word
    movs    r1, #\bits
    rors    r0, r1
    eors    r0, \word
.endm

@ r2 is a copy of a. The new a takes the place of d, and the new e that of h. r3: this round's word
@ of the schedule. r12: the distance from there to its constant.
.macro sha256_round b, c, d, e, f, g, h
    mov     r1, r12
    ldr     r1, [r3, r1]
    ldr     r0, [r3]
    stm     r3!, {r1}
    adds    \h, \h, r0
    adds    \h, \h, r1
    movs    r0, \f
    eors    r0, \g
    ands    r0, \e
    eors    r0, \g
    adds    \h, \h, r0
    movs    r0, \e
    rotate_in 13, \e
    rotate_in 14, \e
    movs    r1, #11
    rors    r0, r1                      @ By 11, 25 and 38, which is 6.
    adds    \h, \h, r0
    movs    r0, r2
    rors    r0, r1
    eors    r0, r2
    rotate_in 12, r2
    movs    r1, #22
    rors    r0, r1                      @ By 22, 34 and 45, which are 22, 2 and 13.
    adds    r0, r0, \h
    add     \h, \d
    mov     \d, r0
    mov     r0, \b
    mov     r1, \c
    eors    r2, r0
    eors    r1, r0
    ands    r2, r1
    eors    r2, r0
    add     r2, \d
    mov     \d, r2
.endm

@ r0: the hash. r1: the block, at any alignment. r2: the round constants.
begin_function kemtls_micro_sha256, high=1
    push    {r0}
    sub     sp, #.Lschedule_len
    mov     r3, sp
    subs    r2, r2, r3
    mov     r12, r2
    add     r2, sp, #64
    lsls    r0, r1, #30
    bne     2f
1:  ldm     r1!, {r4-r7}
    .irp word, r4, r5, r6, r7
    rev     \word, \word
    .endr
    stm     r3!, {r4-r7}
    cmp     r3, r2
    bne     1b
    b       3f
2:  ldrb    r0, [r1]
    .irp byte, 1, 2, 3
    lsls    r0, r0, #8
    ldrb    r4, [r1, #\byte]
    orrs    r0, r4
    .endr
    adds    r1, #4
    stm     r3!, {r0}
    cmp     r3, r2
    bne     2b

3:  add     r3, sp, #4 * 48
    mov     lr, r3
    mov     r3, sp
    movs    r4, #11
    movs    r5, #7
    movs    r6, #2
    movs    r7, #17
4:  schedule_word
    schedule_word
    cmp     r3, lr
    bne     4b

    add     r3, sp, #.Lschedule_len
    mov     lr, r3
    ldr     r0, [r3]
    ldm     r0!, {r2, r4-r6}
    mov     r8, r2
    mov     r9, r4
    mov     r10, r5
    mov     r11, r6
    ldm     r0!, {r4-r7}
    mov     r3, sp
5:  sha256_round r9, r10, r11, r4, r5, r6, r7
    sha256_round r8, r9, r10, r7, r4, r5, r6
    sha256_round r11, r8, r9, r6, r7, r4, r5
    sha256_round r10, r11, r8, r5, r6, r7, r4
    cmp     r3, lr
    beq     6f
    b       5b

6:  add     sp, #.Lschedule_len
    pop     {r0}
    .irp word, r8, r9, r10, r11, r4, r5, r6, r7
    ldr     r1, [r0]
    add     r1, \word
    stm     r0!, {r1}
    .endr
end_function kemtls_micro_sha256, high=1
