@ The NTT and its inverse. A word holds two coefficients that share their twiddle factors. Neither
@ can overflow or go below zero (see poly.rs), so one addition serves both.
@
@ r0-r3: words. r4: a twiddle factor. r5: scratch. r6: q. r7: the place in the polynomial.
@ r11: the place in the table of twiddle factors, which lie in the order of their use.

.syntax unified
.thumb

@ (a, b) = (a + wb, a - wb). Plantard's multiplication takes four instructions (see field.rs).
.macro butterfly a, b
    uxth    r5, \b
    lsrs    \b, \b, #16
    muls    r5, r4, r5
    muls    \b, r4, \b
    lsrs    r5, r5, #16
    lsrs    \b, \b, #16
    muls    r5, r6, r5
    muls    \b, r6, \b
    lsrs    r5, r5, #16
    lsrs    \b, \b, #16
    lsls    \b, \b, #16
    orrs    r5, \b
    subs    \b, \a, r5
    adds    \a, \a, r5
.endm

.macro access operation, word, offset
    .if \offset <= 124
    \operation \word, [r7, #\offset]
    .else
    movs    r5, #\offset
    \operation \word, [r7, r5]
    .endif
.endm

.macro advance bytes
    .if \bytes < 0
    subs    r7, #(0 - (\bytes)) / 2
    subs    r7, #(0 - (\bytes)) / 2
    .elseif \bytes > 255
    adds    r7, #(\bytes) / 2
    adds    r7, #(\bytes) / 2
    .else
    adds    r7, #\bytes
    .endif
.endm

@ Sets `end` to `bytes` past `start`.
.macro set_end end, start, bytes
    movs    r5, #(\bytes) / 4
    lsls    r5, r5, #2
    add     r5, \start
    mov     \end, r5
.endm

@ Two layers in one pass, between words `first` and then `second` bytes apart. Each of `groups`
@ has three twiddle factors, takes `step` after `step` through `span` bytes, and starts `next`
@ bytes behind the one before.
.macro two_layers first, second, groups, step, span, next
    ldr     r7, [sp]
    set_end lr, r11, (12*\groups)
1:  mov     r5, r11
    ldm     r5!, {r0-r2}
    mov     r11, r5
    mov     r8, r0
    mov     r9, r1
    mov     r10, r2
    .if \span > \step
    set_end r12, r7, \span
    .endif

2:  access  ldr, r0, 0
    access  ldr, r1, \second
    access  ldr, r2, \first
    access  ldr, r3, (\first+\second)
    mov     r4, r8
    butterfly r0, r2
    butterfly r1, r3
    mov     r4, r9
    butterfly r0, r1
    mov     r4, r10
    butterfly r2, r3
    access  str, r0, 0
    access  str, r1, \second
    access  str, r2, \first
    access  str, r3, (\first+\second)

    .if \span > \step
    advance \step
    cmp     r7, r12
    bne     2b
    advance (\next-\span)
    .else
    advance \next
    .endif
    cmp     r11, lr
    bne     1b
.endm

@ The layer between the polynomial's halves, with one twiddle factor or with one for each word.
.macro outer_layer factors
    ldr     r7, [sp]
    set_end r3, r7, 256
    mov     r12, r3
    mov     r2, r11
    .if \factors == 1
    ldm     r2!, {r4}
    .endif
1:
    .if \factors > 1
    ldm     r2!, {r4}
    .endif
    ldr     r0, [r7]
    ldr     r1, [r3]
    butterfly r0, r1
    stm     r7!, {r0}
    stm     r3!, {r1}
    cmp     r7, r12
    bne     1b
    mov     r11, r2
.endm

@ r0: the polynomial, which stays on top of the stack. r1: the twiddle factors.
.macro begin_transform name
    begin_function \name, high=1
    push    {r0}
    mov     r11, r1
    ldr     r6, =.Lq
.endm

.macro end_transform name
    add     sp, #4
    end_function \name, high=1
.endm

@ A group is a block.
begin_transform kemtls_micro_ntt
    outer_layer 1
    two_layers first=128, second=64, groups=2, step=4, span=64, next=256
    two_layers first=32, second=16, groups=8, step=4, span=16, next=64
    two_layers first=8, second=4, groups=32, step=4, span=4, next=16
end_transform kemtls_micro_ntt

@ A group is one position of every block.
begin_transform kemtls_micro_cyclic_inverse_ntt
    two_layers first=4, second=8, groups=1, step=16, span=512, next=4
    two_layers first=16, second=32, groups=4, step=64, span=512, next=4
    two_layers first=64, second=128, groups=16, step=256, span=512, next=4
    outer_layer 64
end_transform kemtls_micro_cyclic_inverse_ntt
