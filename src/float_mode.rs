//! The driver computes with IEEE defaults, whatever mode the host has chosen for its thread.

use std::arch::asm;

/// Rounds to nearest, keeps denormals and masks traps until dropped. Then the thread's mode and its
/// exception flags are back as they were.
pub struct DefaultFloatMode(State);

impl DefaultFloatMode {
    pub fn enter() -> DefaultFloatMode {
        let saved = State::read();
        if !saved.is_default() {
            State::DEFAULT.write();
        }
        DefaultFloatMode(saved)
    }
}

impl Drop for DefaultFloatMode {
    fn drop(&mut self) {
        if State::read() != self.0 {
            self.0.write();
        }
    }
}

#[cfg(target_arch = "x86_64")]
#[derive(Clone, Copy, PartialEq)]
struct State {
    sse: u32,
    /// The C library goes by this one when it prints a number.
    x87: u16,
}

#[cfg(target_arch = "x86_64")]
impl State {
    const DEFAULT: State = State { sse: 0x1f80, x87: 0x037f };
    const EXCEPTION_FLAGS: u32 = 0x3f;

    fn is_default(self) -> bool {
        State { sse: self.sse & !State::EXCEPTION_FLAGS, ..self } == State::DEFAULT
    }

    fn read() -> State {
        let (mut sse, mut x87) = (0, 0);
        // SAFETY: it stores two control registers into locals of their sizes.
        unsafe {
            asm!("stmxcsr [{}]", "fnstcw [{}]", in(reg) &raw mut sse, in(reg) &raw mut x87, options(nostack, preserves_flags))
        };
        State { sse, x87 }
    }

    fn write(self) {
        // SAFETY: the values are the defaults, or ones that this thread had before.
        unsafe {
            asm!("ldmxcsr [{}]", "fldcw [{}]", in(reg) &raw const self.sse, in(reg) &raw const self.x87, options(nostack))
        };
    }
}

#[cfg(target_arch = "aarch64")]
#[derive(Clone, Copy, PartialEq)]
struct State {
    control: u64,
    status: u64,
}

#[cfg(target_arch = "aarch64")]
impl State {
    const DEFAULT: State = State { control: 0, status: 0 };

    fn is_default(self) -> bool {
        self.control == 0
    }

    fn read() -> State {
        let (control, status);
        // SAFETY: it only reads two registers.
        unsafe { asm!("mrs {}, fpcr", "mrs {}, fpsr", out(reg) control, out(reg) status, options(nostack)) };
        State { control, status }
    }

    fn write(self) {
        // SAFETY: the values are the defaults, or ones that this thread had before.
        unsafe {
            asm!("msr fpcr, {}", "msr fpsr, {}", in(reg) self.control, in(reg) self.status, options(nostack))
        };
    }
}
