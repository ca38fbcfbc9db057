/* Start-up and board.h FOR QEMU ALONE. The console, the clock and the randomness are the host's,
 * through semihosting, so on a real board this faults at its first call. */
#include "qemu.h"

enum { SYS_OPEN = 1, SYS_WRITE0 = 4, SYS_READ = 6, SYS_TIME = 0x11, SYS_EXIT = 0x18 };
enum { APPLICATION_EXIT = 0x20026 };

extern uint8_t data_image[], data_start[], data_end[], bss_end[], stack_top[];
int main(void);

static uintptr_t semihost(uintptr_t operation, const void *argument) {
#if defined(__riscv)
    register uintptr_t result __asm__("a0") = operation;
    register const void *block __asm__("a1") = argument;
    __asm__ volatile(".balign 16\n .option push\n .option norvc\n"
                     "slli x0, x0, 0x1f\n ebreak\n srai x0, x0, 7\n .option pop"
                     : "+r"(result) : "r"(block) : "memory");
#elif defined(__arm__)
    register uintptr_t result __asm__("r0") = operation;
    register const void *block __asm__("r1") = argument;
    __asm__ volatile("bkpt 0xab" : "+r"(result) : "r"(block) : "memory");
#else
    uintptr_t result = ((void)operation, (void)argument, UINTPTR_MAX);
#endif
    return result;
}

static void stop(int status) {
    for (;;) semihost(SYS_EXIT, status == 0 ? (void *)APPLICATION_EXIT : NULL);
}

void qemu_start(void) {
#ifdef __ARM_FP
    REGISTER(0xe000ed88) |= 0xf << 20; /* CPACR turns the FPU on */
#endif
    for (uint8_t *at = data_start; at < bss_end; at++) *at = at < data_end ? data_image[at - data_start] : 0;
    stop(main());
}

__attribute__((aligned(4))) void qemu_fault(void) {
    board_print("fault\n");
    stop(1);
}

#if defined(__riscv)
/* The third instruction is `csrw mtvec, t0`. */
__asm__(".pushsection .start, \"ax\"\n la sp, stack_top\n la t0, qemu_fault\n"
        ".insn i 0x73, 1, x0, t0, 0x305\n j qemu_start\n .popsection");
#elif defined(__arm__)
__asm__(".pushsection .start, \"a\"\n .word stack_top, qemu_start, qemu_fault, qemu_fault\n .popsection");
#endif

/* A serial port cannot hang up, so each connection takes the board's next one. */
bool board_connect(void) {
    static unsigned next;
    return serial_open(next++);
}

static uintptr_t deadline;

void board_set_deadline(unsigned seconds) {
    deadline = semihost(SYS_TIME, NULL) + seconds;
}

static bool time_is_up(void) {
    return (intptr_t)(semihost(SYS_TIME, NULL) - deadline) > 0;
}

bool board_send(const uint8_t *bytes, size_t len) {
    while (len--) serial_put(*bytes++);
    return !time_is_up();
}

size_t board_receive(uint8_t *buffer, size_t size) {
    do {
        if (time_is_up()) return 0;
    } while (!serial_get(buffer));
    size_t len = 1;
    while (len < size && serial_get(buffer + len)) len++;
    return len;
}

int board_random(void *context, uint8_t *bytes, size_t len) {
    static const char path[] = "/dev/urandom";
    static uintptr_t file;
    (void)context;
    if (!file) file = semihost(SYS_OPEN, (uintptr_t[]){(uintptr_t)path, 0, sizeof path - 1});
    /* This gives the number of bytes that were not read. */
    return semihost(SYS_READ, (uintptr_t[]){file, (uintptr_t)bytes, len}) != 0;
}

void board_print(const char *text) {
    semihost(SYS_WRITE0, text);
}
