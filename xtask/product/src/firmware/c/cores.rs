//! The cores for which the C library is built, and the emulated board of each.

use crate::firmware::build::ARMV6M;

pub(super) struct Core {
    /// Its name in the report and for the tracer.
    pub(super) name: &'static str,
    pub(super) target: &'static str,
    /// `BOARD` of `firmware/c/examples`.
    pub(super) board: &'static str,
    pub(super) qemu: &'static str,
}

pub(super) const CORTEX_M0: Core = Core {
    name: "cortex_m0",
    target: ARMV6M,
    board: "microbit",
    qemu: "qemu-system-arm -machine microbit",
};

pub(super) const CORTEX_M4: Core = Core {
    name: "cortex_m4",
    target: "thumbv7em-none-eabi",
    board: "mps2",
    qemu: "qemu-system-arm -machine mps2-an386",
};

pub(super) const RISCV32: Core = Core {
    name: "riscv32",
    target: "riscv32imc-unknown-none-elf",
    board: "virt",
    qemu: "qemu-system-riscv32 -machine virt -bios none -cpu rv32,a=off,f=off,d=off",
};
