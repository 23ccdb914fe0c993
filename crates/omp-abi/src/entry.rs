//! Exported symbols, and how they learn their call site.
//!
//! Each symbol that a tool may hear of is a trampoline that puts its return address and stack pointer in the first two
//! floating-point registers and jumps to a Rust function. No entry point has floating-point parameters, so this works
//! for any number of integer ones, variadic or not, and leaves no frame of its own.

/// The first parameter of each function behind an entry point.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Site {
    return_address: f64,
    stack: f64,
}

impl From<Site> for CallSite {
    #[inline(always)]
    fn from(site: Site) -> Self {
        // On x86-64 the call has pushed the return address.
        let pushed = if cfg!(target_arch = "x86_64") { 8 } else { 0 };
        Self { return_address: site.return_address.to_bits() as usize, frame: site.stack.to_bits() as usize + pushed }
    }
}

/// A C `bool` argument. gcc leaves the upper bits of its register undefined, where Rust would count on zeros.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Flag(u32);

impl Flag {
    #[inline(always)]
    pub fn is_set(self) -> bool {
        self.0 as u8 != 0
    }
}

/// The caller's frame pointer register, which is just another register where the compiler omits frame pointers.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct FramePointer(f64);

impl FramePointer {
    #[inline(always)]
    pub fn address(self) -> usize {
        self.0.to_bits() as usize
    }
}

use omp_runtime::raw::CallSite;

const INTEGER_REGISTERS: usize = if cfg!(target_arch = "x86_64") { 6 } else { 8 };

/// The integer arguments of a variadic call.
pub struct Variadic {
    /// The first eight; the function behind the entry point declares that many.
    pub declared: [usize; 8],
    pub site: Site,
}

impl Variadic {
    /// # Safety
    /// The call has an argument at `index`.
    #[inline(always)]
    pub unsafe fn get(&self, index: usize) -> usize {
        // SAFETY: the caller's contract.
        self.declared.get(index).copied().unwrap_or_else(|| unsafe { self.site.stack_argument(index) })
    }
}

impl Site {
    pub const UNKNOWN: Self = Self { return_address: 0.0, stack: 0.0 };

    /// # Safety
    /// The call has an integer argument at `index`, which is at least 8.
    #[inline(always)]
    pub unsafe fn stack_argument(self, index: usize) -> usize {
        // SAFETY: arguments beyond the registers lie in order at the caller's stack pointer.
        unsafe { *(CallSite::from(self).frame as *const usize).add(index - INTEGER_REGISTERS) }
    }
}

/// Exports `$function`, whose first parameter is a [`Site`], as the symbol `$name`. With `frame_pointer`, the second
/// is a [`FramePointer`].
macro_rules! trampoline {
    ($name:expr, $function:path) => {
        trampoline!($name, $function, "", "");
    };
    ($name:expr, $function:path, frame_pointer) => {
        trampoline!($name, $function, "movq xmm2, rbp", "fmov d2, x29");
    };
    ($name:expr, $function:path, $x86_64:literal, $aarch64:literal) => {
        const _: () = {
            #[unsafe(naked)]
            #[unsafe(export_name = $name)]
            unsafe extern "C" fn trampoline() {
                #[cfg(target_arch = "x86_64")]
                std::arch::naked_asm!(
                    ".cfi_startproc", "movq xmm0, [rsp]", "movq xmm1, rsp", $x86_64, "jmp {}", ".cfi_endproc",
                    sym $function
                );
                #[cfg(target_arch = "aarch64")]
                std::arch::naked_asm!(
                    ".cfi_startproc", "fmov d0, x30", "mov x16, sp", "fmov d1, x16", $aarch64, "b {}", ".cfi_endproc",
                    sym $function
                );
            }
        };
    };
}

/// A table of `NAME... = function;` rows.
macro_rules! export {
    ($($($name:ident)+ = $function:path;)*) => { $($(trampoline!(stringify!($name), $function);)+)* };
}

/// For entry points that ask for nothing that this runtime has to do.
pub extern "C" fn nothing(_: Site) {}

/// Keeps the rare part of an entry point from costing the common part a frame.
#[inline(never)]
pub fn out_of_line<T>(work: impl FnOnce() -> T) -> T {
    work()
}

/// The `count` items at `first`, which may be null if there are none.
///
/// # Safety
/// As for `slice::from_raw_parts`.
#[inline]
pub unsafe fn items<'a, T>(first: *const T, count: impl TryInto<usize>) -> &'a [T] {
    match count.try_into() {
        // SAFETY: the caller's contract.
        Ok(count @ 1..) if !first.is_null() => unsafe { std::slice::from_raw_parts(first, count) },
        _ => &[],
    }
}

/// The bytes of a C string, which may be null.
///
/// # Safety
/// As for `CStr::from_ptr`.
pub unsafe fn text<'a>(string: *const std::ffi::c_char) -> &'a [u8] {
    // SAFETY: the caller's contract.
    if string.is_null() { b"" } else { unsafe { std::ffi::CStr::from_ptr(string) }.to_bytes() }
}

/// Copies a task's arguments, which are mostly a few words: too few to be worth a call.
///
/// # Safety
/// As for `ptr::copy_nonoverlapping`.
#[inline(always)]
pub unsafe fn copy_small(from: *const u8, to: *mut u8, size: usize) {
    // SAFETY: the caller's contract; each arm copies its two ends, which together cover `size` and no more.
    unsafe {
        let ends = |length| {
            [0, size - length].into_iter().for_each(|at| to.add(at).copy_from_nonoverlapping(from.add(at), length))
        };
        match size {
            0 => {}
            8..=16 => ends(8),
            17..=32 => ends(16),
            33..=64 => ends(32),
            _ => to.copy_from_nonoverlapping(from, size),
        }
    }
}
