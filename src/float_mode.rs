//! The driver computes with IEEE defaults, whatever mode the host has chosen for its thread.

use std::arch::asm;

/// Rounds to nearest, keeps denormals and masks traps until dropped. Then the thread's mode and its
/// exception flags are back as they were.
pub struct DefaultFloatMode {
    saved: State,
    #[cfg(target_arch = "x86_64")]
    _x87: Option<SavedX87>,
}

impl DefaultFloatMode {
    pub fn enter() -> DefaultFloatMode {
        let saved = State::read();
        if !saved.is_default() {
            State::DEFAULT.write();
        }
        DefaultFloatMode {
            saved,
            #[cfg(target_arch = "x86_64")]
            _x87: SavedX87::unless_default(),
        }
    }
}

impl Drop for DefaultFloatMode {
    fn drop(&mut self) {
        if State::read() != self.saved {
            self.saved.write();
        }
    }
}

#[cfg(target_arch = "x86_64")]
#[derive(Clone, Copy, PartialEq)]
struct State(u32);

#[cfg(target_arch = "x86_64")]
impl State {
    const DEFAULT: State = State(0x1f80);
    const EXCEPTION_FLAGS: u32 = 0x3f;

    fn is_default(self) -> bool {
        self.0 & !State::EXCEPTION_FLAGS == State::DEFAULT.0
    }

    fn read() -> State {
        let mut bits = 0u32;
        // SAFETY: it stores MXCSR into a local.
        unsafe { asm!("stmxcsr [{}]", in(reg) &raw mut bits, options(nostack, preserves_flags)) };
        State(bits)
    }

    fn write(self) {
        // SAFETY: the value is the default, or one that this thread had before.
        unsafe { asm!("ldmxcsr [{}]", in(reg) &raw const self.0, options(nostack)) };
    }
}

/// The x87 unit's environment. The C library goes by its rounding when it prints a number.
#[cfg(target_arch = "x86_64")]
struct SavedX87([u32; 7]);

#[cfg(target_arch = "x86_64")]
impl SavedX87 {
    fn unless_default() -> Option<SavedX87> {
        const DEFAULT_CONTROL: u16 = 0x037f;
        let mut control = 0u16;
        // SAFETY: it stores the control word into a local.
        unsafe { asm!("fnstcw [{}]", in(reg) &raw mut control, options(nostack, preserves_flags)) };
        (control != DEFAULT_CONTROL).then(|| {
            let mut environment = [0; 7];
            // SAFETY: the environment has 28 bytes, and no x87 register is in use at a call. Unlike `fldcw`,
            // these two do not deliver an exception that the host has pending.
            unsafe { asm!("fnstenv [{}]", "fninit", in(reg) &raw mut environment, options(nostack)) };
            SavedX87(environment)
        })
    }
}

#[cfg(target_arch = "x86_64")]
impl Drop for SavedX87 {
    fn drop(&mut self) {
        // SAFETY: this thread had the environment before.
        unsafe { asm!("fldenv [{}]", in(reg) &raw const self.0, options(nostack)) };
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
