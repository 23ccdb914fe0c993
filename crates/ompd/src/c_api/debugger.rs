//! The debugger's callbacks: all that `libompd.so` reads or hands out goes through them.

use crate::Memory;
use omp_sys::ompd::{Address, Callbacks, Code, Context, TypeSizes};
use parking_lot::RwLock;
use std::ffi::{CStr, c_char, c_int};
use std::ptr::{self, NonNull};

static CALLBACKS: RwLock<Option<Callbacks>> = RwLock::new(None);

pub type Outcome<T = ()> = Result<T, Code>;

fn check(code: c_int) -> Outcome {
    match Code::from_raw(code) {
        Some(Code::Ok) => Ok(()),
        code => Err(code.unwrap_or(Code::CallbackError)),
    }
}

/// Gives the table that was there before.
pub fn set_callbacks(callbacks: Option<Callbacks>) -> Option<Callbacks> {
    std::mem::replace(&mut CALLBACKS.write(), callbacks)
}

pub fn callbacks() -> Outcome<Callbacks> {
    CALLBACKS.read().ok_or(Code::CallbackError)
}

/// Moves `values` to memory from the debugger.
pub fn hand_out<T>(values: Vec<T>) -> Outcome<*mut T> {
    let (allocate, mut block) = (callbacks()?.alloc_memory.ok_or(Code::CallbackError)?, ptr::null_mut());
    // SAFETY: the callback gives a block of that size that is aligned for any type.
    unsafe {
        check(allocate(size_of_val(&values[..]) as u64, &mut block))?;
        let block = NonNull::new(block.cast::<T>()).ok_or(Code::Nomem)?;
        values.into_iter().enumerate().for_each(|(index, value)| block.add(index).write(value));
        Ok(block.as_ptr())
    }
}

pub fn hand_out_text(text: &[u8]) -> Outcome<*const c_char> {
    hand_out([text, &[0]].concat()).map(|block| block.cast_const().cast())
}

/// Drops the first value of a block from `hand_out`, and gives the block back.
///
/// # Safety
/// `block` is null or such a block, and is not used again.
pub unsafe fn take_back<T>(block: *mut T) -> Outcome {
    let block = NonNull::new(block).ok_or(Code::StaleHandle)?;
    let free = callbacks()?.free_memory.ok_or(Code::CallbackError)?;
    // SAFETY: the caller's contract.
    unsafe {
        block.drop_in_place();
        check(free(block.as_ptr().cast()))
    }
}

/// A process as the debugger knows it.
pub struct Target(Context);

impl Target {
    /// # Safety
    /// The debugger's callbacks accept `context` for as long as the result lives.
    pub unsafe fn new(context: Context) -> Outcome<Self> {
        let (sizes_of, mut sizes) = (callbacks()?.sizeof_type.ok_or(Code::CallbackError)?, TypeSizes::default());
        // SAFETY: the caller's contract.
        check(unsafe { sizes_of(context, &mut sizes) })?;
        if sizes.pointer == 8 { Ok(Self(context)) } else { Err(Code::Incompatible) }
    }
}

impl Memory for Target {
    fn symbol(&self, name: &CStr) -> Option<u64> {
        let (look_up, mut found) = (callbacks().ok()?.symbol_addr_lookup?, Address::default());
        // SAFETY: the contract of `new`.
        check(unsafe { look_up(self.0, ptr::null_mut(), name.as_ptr(), &mut found, ptr::null()) }).ok()?;
        // Some debuggers report success and this address for a symbol that they cannot find.
        Some(found.address).filter(|&address| address != u64::MAX)
    }

    fn read(&self, address: u64, bytes: &mut [u8]) -> bool {
        let Some(read) = callbacks().ok().and_then(|callbacks| callbacks.read_memory) else { return false };
        // SAFETY: the contract of `new`; the length is the buffer's.
        check(unsafe {
            read(
                self.0,
                ptr::null_mut(),
                &Address { segment: 0, address },
                bytes.len() as u64,
                bytes.as_mut_ptr().cast(),
            )
        })
        .is_ok()
    }

    fn to_host(&self, integer: &mut [u8]) -> bool {
        let Some(convert) = callbacks().ok().and_then(|callbacks| callbacks.device_to_host) else { return true };
        let input = integer.to_vec();
        // SAFETY: the contract of `new`; both buffers hold one unit of that size.
        check(unsafe { convert(self.0, input.as_ptr().cast(), input.len() as u64, 1, integer.as_mut_ptr().cast()) })
            .is_ok()
    }
}
