// The emulated machine's whole firmware and operating system. It enters 64-bit mode, turns the
// vector registers on, copies the disk to BASE, and answers the few system calls that a static
// Linux program needs to compute and print. There is no interrupt table, so a fault stops Bochs.
//
// The chore defines BASE, SECTORS, ENTRY, HEAP and MEMORY.

#define TABLES 0x1000 // Three pages, which map the first gigabyte to itself.
#define NEXT_FREE 0x4000
#define CONSOLE 0xE9
#define POWER 0x8900
#define DISK 0x1F0

    .intel_syntax noprefix
    .globl _start

.macro out_byte port, value
    mov dx, \port
    mov al, \value
    out dx, al
.endm

.macro out_text port, text
    mov dx, \port
    mov esi, offset \text
    mov ecx, offset \text\()_end - \text
    rep outsb
.endm

.macro write_msr number, value
    mov ecx, \number
    mov eax, \value
    xor edx, edx
    wrmsr
.endm

.macro on number, label
    cmp eax, \number
    je \label
.endm

    .code16
_start:
    mov dword ptr ds:[TABLES], TABLES + 0x1003
    mov dword ptr ds:[TABLES + 0x1000], TABLES + 0x2003
    mov di, TABLES + 0x2000
    mov eax, 0x83 // Present, writable, 2 MiB.
1:  mov [di], eax
    add eax, 0x200000
    add di, 8
    cmp di, TABLES + 0x3000
    jb 1b

    mov eax, TABLES
    mov cr3, eax
    mov eax, 0x50620 // PAE, OSFXSR, OSXMMEXCPT, FSGSBASE, OSXSAVE.
    mov cr4, eax
    write_msr 0xC0000080, 0x101 // Long mode, and SYSCALL.
    lgdtd cs:[descriptor_table - _start]
    mov eax, 0x80000023 // Paging, protection, and the FPU.
    mov cr0, eax
    .byte 0x66, 0xEA // A far jump.
    .long long_mode
    .word 8

    .code64
long_mode:
    xor ecx, ecx
    xor edx, edx
    mov eax, 0xE7 // The state of x87, SSE, AVX and AVX-512.
    xsetbv
    fninit
    write_msr 0xC0000082, (offset system_call)
    mov dword ptr ds:[NEXT_FREE], HEAP

    mov edi, BASE
    xor ebx, ebx
1:  out_byte DISK + 6, 0xE0
    out_byte DISK + 2, 1
    mov eax, ebx
    .rept 3
    inc edx
    out dx, al
    shr eax, 8
    .endr
    out_byte DISK + 7, 0x20 // Read a sector.
2:  in al, dx
    and al, 0x88
    cmp al, 0x08
    jne 2b
    mov dx, DISK
    mov ecx, 256
    rep insw
    inc ebx
    cmp ebx, SECTORS
    jb 1b

    // The disk's first page holds the arguments, and the stack grows down from it.
    mov esp, BASE
    xor edx, edx
    mov eax, ENTRY
    jmp rax

// The stack's red zone is the program's, so nothing is pushed. Only rax, rcx and r11 may change.
system_call:
    on 1, write
    on 9, mmap
    on 56, clone
    on 158, set_fs
    on 228, clock
    on 231, exit
    on 318, getrandom
    // poll, mprotect, munmap, sigaction, sigprocmask and sigaltstack have nothing to do.
    .irp number, 7, 10, 11, 13, 14, 131
    on \number, succeed
    .endr
    mov rax, -38 // ENOSYS
    jmp rcx

write:
    xor r11d, r11d
1:  cmp r11, rdx
    je 2f
    mov al, [rsi + r11]
    out CONSOLE, al
    inc r11
    jmp 1b
2:  mov rax, rdx
    jmp rcx

getrandom: // Leaves the buffer as it is: a run must be repeatable.
    mov rax, rsi
    jmp rcx

mmap: // Memory is never reused, so it is still zero.
    mov rax, ds:[NEXT_FREE]
    lea r11, [rax + rsi + 0xFFF]
    and r11, ~0xFFF
    cmp r11, MEMORY
    ja 1f
    mov ds:[NEXT_FREE], r11
    jmp rcx
1:  mov rax, -12 // ENOMEM
    jmp rcx

clone: // On EAGAIN, Rust's test harness runs each test on the main thread.
    mov rax, -11
    jmp rcx

set_fs:
    wrfsbase rsi
    jmp succeed

clock:
    mov qword ptr [rsi], 0
    mov qword ptr [rsi + 8], 0
succeed:
    xor eax, eax
    jmp rcx

exit:
    test edi, edi
    jnz 1f
    out_text CONSOLE, finished
1:  out_text POWER, shutdown
    hlt

finished:
    .ascii "\n[exit 0]\n"
finished_end:
shutdown:
    .ascii "Shutdown"
shutdown_end:

descriptors:
    .quad 0, 0x00209B0000000000
descriptor_table:
    .word 15
    .long descriptors

    .code16
    .org 0xFFF0 // Where the CPU starts.
    .byte 0xEA // A far jump to the ROM's copy in the first megabyte.
    .word 0, 0xF000
    .org 0x10000
