//! The nRF51's serial port and random number generator.

use core::{convert::Infallible, fmt, ptr};

use embedded_io::{ErrorKind, ErrorType, Read, Write};
use rand_core::{TryCryptoRng, TryRng, utils::next_word_via_fill};

const PATIENCE_IN_MICROSECONDS: u32 = 60_000_000;

/// UART0, on the micro:bit's USB bridge. The receiver holds six bytes, and the client does not read
/// while it computes. QEMU holds the sender back; real wires need RTS and CTS, or a buffer that
/// an interrupt fills.
pub struct Serial(());

impl Serial {
    pub fn start() -> Self {
        uart::PIN_TX.write(24);
        uart::PIN_RX.write(25);
        uart::BAUD_RATE.write(uart::BAUD_115_200);
        uart::ENABLE.write(4);
        uart::START_RX.write(1);
        uart::START_TX.write(1);
        timer::WIDTH.write(timer::WIDTH_32_BITS);
        timer::PRESCALER.write(timer::ONE_MEGAHERTZ);
        timer::START.write(1);
        gpio::MAKE_OUTPUT.write(gpio::DTR);
        Self(())
    }

    /// Drops DTR and raises it, on which a modem or a serial bridge hangs up and dials again. The
    /// cycle model does so. QEMU has one connection for a whole run.
    pub fn dial(&mut self) -> Result<(), Silence> {
        gpio::CLEAR.write(gpio::DTR);
        gpio::SET.write(gpio::DTR);
        Ok(())
    }
}

impl ErrorType for Serial {
    type Error = Silence;
}

impl Read for Serial {
    fn read(&mut self, buffer: &mut [u8]) -> Result<usize, Silence> {
        for (count, byte) in buffer.iter_mut().enumerate() {
            let since = if count == 0 { Some(now()) } else { None };
            while !uart::RECEIVED.take_event() {
                let Some(since) = since else { return Ok(count) };
                if now().wrapping_sub(since) > PATIENCE_IN_MICROSECONDS {
                    return Err(Silence);
                }
            }
            *byte = uart::RX.read() as u8;
        }
        Ok(buffer.len())
    }
}

impl Write for Serial {
    fn write(&mut self, bytes: &[u8]) -> Result<usize, Silence> {
        for byte in bytes {
            uart::TX.write((*byte).into());
            while !uart::SENT.take_event() {}
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> Result<(), Silence> {
        Ok(())
    }
}

#[derive(Debug)]
pub struct Silence;

impl fmt::Display for Silence {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("nothing came for a minute")
    }
}

impl core::error::Error for Silence {}

impl embedded_io::Error for Silence {
    fn kind(&self) -> ErrorKind {
        ErrorKind::TimedOut
    }
}

/// The chip's thermal noise generator, with its bias correction on. QEMU has no noise: it answers
/// from the host's secure generator, unless it is given `-seed`.
///
/// A board without such a source cannot make a secure connection. A constant, a serial number or
/// the time is no seed: whoever can guess it can read the traffic, and pose as the server.
pub struct NoiseSource(());

impl NoiseSource {
    pub fn start() -> Self {
        rng::CORRECT_BIAS.write(1);
        rng::START.write(1);
        Self(())
    }
}

impl TryRng for NoiseSource {
    type Error = Infallible;

    fn try_next_u32(&mut self) -> Result<u32, Infallible> {
        next_word_via_fill(self)
    }

    fn try_next_u64(&mut self) -> Result<u64, Infallible> {
        next_word_via_fill(self)
    }

    fn try_fill_bytes(&mut self, bytes: &mut [u8]) -> Result<(), Infallible> {
        for byte in bytes {
            while rng::READY.read() == 0 {}
            *byte = rng::VALUE.read() as u8;
            // Only now, so that no value can be read twice.
            rng::READY.write(0);
        }
        Ok(())
    }
}

impl TryCryptoRng for NoiseSource {}

fn now() -> u32 {
    timer::CAPTURE.write(1);
    timer::CAPTURED.read()
}

struct Register(usize);

impl Register {
    fn read(self) -> u32 {
        // SAFETY: each `Register` is one of the peripherals' words below, which no Rust object uses.
        unsafe { ptr::with_exposed_provenance::<u32>(self.0).read_volatile() }
    }

    fn write(self, value: u32) {
        // SAFETY: as in `read`. None of these peripherals can reach memory.
        unsafe { ptr::with_exposed_provenance_mut::<u32>(self.0).write_volatile(value) }
    }

    fn take_event(self) -> bool {
        let happened = Self(self.0).read() != 0;
        if happened {
            self.write(0);
        }
        happened
    }
}

mod uart {
    use super::Register;

    pub(super) const START_RX: Register = Register(0x4000_2000);
    pub(super) const START_TX: Register = Register(0x4000_2008);
    pub(super) const RECEIVED: Register = Register(0x4000_2108);
    pub(super) const SENT: Register = Register(0x4000_211C);
    pub(super) const ENABLE: Register = Register(0x4000_2500);
    pub(super) const PIN_TX: Register = Register(0x4000_250C);
    pub(super) const PIN_RX: Register = Register(0x4000_2514);
    pub(super) const RX: Register = Register(0x4000_2518);
    pub(super) const TX: Register = Register(0x4000_251C);
    pub(super) const BAUD_RATE: Register = Register(0x4000_2524);
    pub(super) const BAUD_115_200: u32 = 0x01D7_E000;
}

mod gpio {
    use super::Register;

    pub(super) const SET: Register = Register(0x5000_0508);
    pub(super) const CLEAR: Register = Register(0x5000_050C);
    pub(super) const MAKE_OUTPUT: Register = Register(0x5000_0518);
    /// The micro:bit's pin 0.
    pub(super) const DTR: u32 = 1 << 3;
}

mod timer {
    use super::Register;

    pub(super) const START: Register = Register(0x4000_8000);
    pub(super) const CAPTURE: Register = Register(0x4000_8040);
    pub(super) const WIDTH: Register = Register(0x4000_8508);
    pub(super) const PRESCALER: Register = Register(0x4000_8510);
    pub(super) const CAPTURED: Register = Register(0x4000_8540);
    pub(super) const WIDTH_32_BITS: u32 = 3;
    pub(super) const ONE_MEGAHERTZ: u32 = 4;
}

mod rng {
    use super::Register;

    pub(super) const START: Register = Register(0x4000_D000);
    pub(super) const READY: Register = Register(0x4000_D100);
    pub(super) const CORRECT_BIAS: Register = Register(0x4000_D504);
    pub(super) const VALUE: Register = Register(0x4000_D508);
}
