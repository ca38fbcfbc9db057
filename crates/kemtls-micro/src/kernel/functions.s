@ How each kernel begins and ends. It has a section of its own, so that the linker can drop it.

.syntax unified
.thumb

.set .Lq, 3329

@ With `high`, the kernel may use r8-r11 too.
.macro begin_function name, high=0
    .pushsection .text.\name, "ax", %progbits
    .global \name
    .type \name, %function
    .p2align 2
    .thumb_func
\name:
    push    {r4-r7, lr}
    .if \high
    mov     r4, r8
    mov     r5, r9
    mov     r6, r10
    mov     r7, r11
    push    {r4-r7}
    .endif
.endm

.macro end_function name, high=0
    .if \high
    pop     {r4-r7}
    mov     r8, r4
    mov     r9, r5
    mov     r10, r6
    mov     r11, r7
    .endif
    pop     {r4-r7, pc}
    .ltorg
    .size \name, . - \name
    .popsection
.endm
