//! A thread's floating-point control modes: rounding, flushing to zero, and which exceptions trap.

/// glibc's `femode_t`, which has four bytes on aarch64 and eight on x86-64.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(C)]
pub struct FloatMode([u32; 2]);

#[link(name = "m")]
unsafe extern "C" {
    safe fn fegetmode(mode: &mut FloatMode) -> libc::c_int;
    safe fn fesetmode(mode: &FloatMode) -> libc::c_int;
}

impl FloatMode {
    #[inline]
    pub fn current() -> Self {
        /// x86-64 keeps the exceptions raised so far in the same register.
        const RAISED: u32 = 0x3f;
        /// x86-64 writes half of the first word. A wider read would stall until all earlier stores have reached the cache.
        const WRITTEN: u32 = if cfg!(target_arch = "x86_64") { 0xffff } else { u32::MAX };
        let mut mode = Self([0; 2]);
        fegetmode(&mut mode);
        Self([mode.0[0] & WRITTEN, mode.0[1] & !RAISED])
    }

    /// Makes it the calling thread's. Setting a mode stalls the processor, so this looks first.
    #[inline]
    pub fn apply(self) {
        if Self::current() != self {
            fesetmode(&self);
        }
    }
}
