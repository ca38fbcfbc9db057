/* Traces code for each core of the C library in Unicorn, which counts no cycles.
 *
 * Its argument is the core. It answers the requests of main.js that have `call`, and always with a
 * trace. With `port` as well, the function gets the devices of firmware/c/tests/traced.c.
 */
#include <arpa/inet.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <unicorn/unicorn.h>
#include <unistd.h>

enum {
    FLASH_LEN = 256 * 1024,
    RAM = 0x20000000,
    STACK_LEN = 128 * 1024,
    BUFFERS_LEN = 32 * 1024,
    DEVICES = 0x40000000,
    RETURN_ADDRESS = 0xfc,
    MAX_INSTRUCTIONS = 200000000,
};
enum { LINK = 0, RANDOM = 4, CONSOLE = 8 };

#define THUMB UC_ARCH_ARM, UC_MODE_THUMB, 1, UC_ARM_REG_R0, UC_ARM_REG_SP, UC_ARM_REG_LR
#define RISCV UC_ARCH_RISCV, UC_MODE_RISCV32, 0, UC_RISCV_REG_A0, UC_RISCV_REG_SP, UC_RISCV_REG_RA

static const struct core {
    const char *name;
    int model;
    uc_arch arch;
    uc_mode mode;
    uint32_t thumb_bit;
    int argument, stack_pointer, return_address;
} CORES[] = {
    {"cortex_m0", UC_CPU_ARM_CORTEX_M0, THUMB},
    {"cortex_m4", UC_CPU_ARM_CORTEX_M4, THUMB},
    {"riscv32", UC_CPU_RISCV32_SIFIVE_E31, RISCV},
}, *core;

static struct {
    uint8_t flash[FLASH_LEN], ram[STACK_LEN + BUFFERS_LEN];
    /* The hash is of the address of every instruction and access, in order. The places hold
     * the same for each instruction alone. */
    uint32_t hash, places[FLASH_LEN / 2];
    uint32_t at, sampler, lowest_stack_pointer, instructions;
    FILE *from_server, *to_server;
    uint8_t console[1024];
    size_t console_len;
} machine;

static void require(bool holds, const char *fault) {
    if (holds) return;
    printf("{\"error\":\"%s, at 0x%x\"}\n", fault, machine.at);
    exit(1);
}

static void check(uc_err error) {
    require(error == UC_ERR_OK, uc_strerror(error));
}

static uint32_t get(uc_engine *engine, int name) {
    uint32_t value = 0;
    uc_reg_read(engine, name, &value);
    return value;
}

static void set(uc_engine *engine, int name, uint32_t value) {
    check(uc_reg_write(engine, name, &value));
}

static uint32_t mix(uint32_t hash, uint32_t value) {
    return (hash << 13 | hash >> 19) * 0x9e3779b1 + value;
}

static void record(uint32_t address) {
    machine.hash = mix(machine.hash, address);
    machine.places[machine.at / 2] = mix(machine.places[machine.at / 2], address);
}

/* A division's time depends on its operands, so they count as addresses do. */
static void record_division(uc_engine *engine, const uint8_t *code) {
    uint32_t word = code[0] | code[1] << 8 | code[2] << 16 | (uint32_t)code[3] << 24;
    for (int operand = 0; operand < 2; operand++) {
        if (core->arch == UC_ARCH_RISCV && (word & 0xfe00407f) == 0x02004033) {
            record(get(engine, UC_RISCV_REG_X0 + (word >> (15 + 5 * operand) & 31)));
        } else if (core->arch == UC_ARCH_ARM && (word & 0xf0f0ffd0) == 0xf0f0fb90) {
            int number = word >> 16 * operand & 15;
            record(get(engine, number == 14 ? UC_ARM_REG_LR : UC_ARM_REG_R0 + number));
        }
    }
}

static void on_instruction(uc_engine *engine, uint64_t address, uint32_t len, void *unused) {
    (void)unused;
    machine.at = address;
    record(address);
    if (len == 4) record_division(engine, machine.flash + address);
    require(++machine.instructions < MAX_INSTRUCTIONS, "the code does not end");
    if (address == machine.sampler) {
        /* See `Machine.startTrace`. */
        uint32_t seed = get(engine, core->argument) - RAM;
        if (seed <= sizeof machine.ram - 32) memset(machine.ram + seed, 0x5a, 32);
    }
}

static void on_access(uc_engine *engine, uc_mem_type type, uint64_t address, int len, int64_t value,
                      void *unused) {
    (void)len, (void)value, (void)unused;
    record(address);
    if (type != UC_MEM_WRITE) return;
    /* A push writes up to 16 registers before it moves the stack pointer. */
    uint32_t lowest = get(engine, core->stack_pointer);
    if (address < lowest && address + 64 >= lowest) lowest = address;
    if (lowest < machine.lowest_stack_pointer) machine.lowest_stack_pointer = lowest;
}

static uint64_t read_device(uc_engine *engine, uint64_t device, unsigned len, void *unused) {
    (void)engine, (void)len, (void)unused;
    uint8_t byte;
    if (device == RANDOM) {
        require(getrandom(&byte, 1, 0) == 1, "there is no randomness");
    } else {
        fflush(machine.to_server);
        require(fread(&byte, 1, 1, machine.from_server) == 1, "the server sends nothing more");
    }
    return byte;
}

static void write_device(uc_engine *engine, uint64_t device, unsigned len, uint64_t value, void *unused) {
    (void)engine, (void)len, (void)unused;
    if (device == LINK) fputc(value, machine.to_server);
    else if (machine.console_len < sizeof machine.console) machine.console[machine.console_len++] = value;
}

static void attach_devices(uc_engine *engine, uint16_t port) {
    struct sockaddr_in server = {.sin_family = AF_INET, .sin_port = htons(port)};
    server.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    struct timeval limit = {.tv_sec = 120};
    int link = socket(AF_INET, SOCK_STREAM, 0);
    setsockopt(link, SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof limit);
    require(connect(link, (struct sockaddr *)&server, sizeof server) == 0, "there is no server");
    machine.from_server = fdopen(link, "r");
    machine.to_server = fdopen(dup(link), "w");
    check(uc_mmio_map(engine, DEVICES, 4096, read_device, NULL, write_device, NULL));
}

/* What follows a key of the request, which is flat JSON without spaces or escapes. */
static const char *field(const char *request, const char *key) {
    const char *found = strstr(request, key);
    return found ? found + strlen(key) : "";
}

static void print_hex(const char *name, const uint8_t *bytes, size_t len) {
    printf("\"%s\":\"", name);
    for (size_t at = 0; at < 2 * len; at++) putchar("0123456789abcdef"[bytes[at / 2] >> (at % 2 ? 0 : 4) & 15]);
    printf("\",");
}

/* Fills flash and the buffers, and gives the length of the latter. */
static size_t load(const char *request) {
    char path[4096] = "";
    sscanf(field(request, "\"flash\":"), "\"%4095[^\"]", path);
    FILE *file = fopen(path, "r");
    require(file && fread(machine.flash, 1, FLASH_LEN, file) < FLASH_LEN, "cannot load the flash");
    fclose(file);
    const char *hex = field(request, "\"buffers\":\"");
    size_t len = strcspn(hex, "\"") / 2;
    require(len <= BUFFERS_LEN, "the buffers are too long");
    for (size_t at = 0; at < len; at++) {
        char digits[] = {hex[2 * at], hex[2 * at + 1], 0};
        machine.ram[STACK_LEN + at] = strtoul(digits, NULL, 16);
    }
    return len;
}

static void answer(const char *request) {
    const uint32_t top = RAM + STACK_LEN;
    memset(&machine, 0, sizeof machine);
    size_t buffers_len = load(request);
    machine.sampler = atol(field(request, "\"sampler\":"));
    machine.lowest_stack_pointer = top;

    uc_engine *engine;
    uc_hook hook;
    check(uc_open(core->arch, core->mode, &engine));
    check(uc_ctl_set_cpu_model(engine, core->model));
    check(uc_mem_map_ptr(engine, 0, FLASH_LEN, UC_PROT_READ | UC_PROT_EXEC, machine.flash));
    check(uc_mem_map_ptr(engine, RAM, sizeof machine.ram, UC_PROT_READ | UC_PROT_WRITE, machine.ram));
    check(uc_hook_add(engine, &hook, UC_HOOK_CODE, on_instruction, NULL, 1, 0));
    check(uc_hook_add(engine, &hook, UC_HOOK_MEM_READ | UC_HOOK_MEM_WRITE, on_access, NULL, 1, 0));
    int port = atoi(field(request, "\"port\":"));
    if (port) attach_devices(engine, port);
    set(engine, core->argument, top);
    set(engine, core->stack_pointer, top);
    set(engine, core->return_address, RETURN_ADDRESS | core->thumb_bit);
    check(uc_emu_start(engine, atol(field(request, "\"call\":")) | core->thumb_bit, RETURN_ADDRESS, 0, 0));
    require(get(engine, core->stack_pointer) == top, "the function has not returned");

    printf("{\"accepted\":%s,", (get(engine, core->argument) & 0xff) == 1 ? "true" : "false");
    print_hex("buffers", machine.ram + STACK_LEN, buffers_len);
    print_hex("stack", machine.ram + (machine.lowest_stack_pointer - RAM), top - machine.lowest_stack_pointer);
    print_hex("console", machine.console, machine.console_len);
    printf("\"trace\":{\"hash\":%u,\"places\":{\"0\":0", machine.hash);
    for (uint32_t place = 1; place < FLASH_LEN / 2; place++)
        if (machine.places[place]) printf(",\"%u\":%u", 2 * place, machine.places[place]);
    printf("}}}\n");
    fflush(stdout);
    uc_close(engine);
    if (port) fclose(machine.to_server), fclose(machine.from_server);
}

int main(int count, char **arguments) {
    for (size_t at = 0; count == 2 && at < sizeof CORES / sizeof *CORES; at++)
        if (strcmp(CORES[at].name, arguments[1]) == 0) core = &CORES[at];
    require(core, "there is no such core");
    char *request = NULL;
    for (size_t room = 0; getline(&request, &room, stdin) > 0;) answer(request);
    free(request);
}
