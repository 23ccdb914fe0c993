//! The `__kmpc_atomic_TYPE_OPERATOR[_cpt][_rev][_OPERAND]` family, all from one definition of an update.
#![allow(improper_ctypes_definitions, reason = "`_Quad` travels in a vector register")]

mod any_size;
mod numbers;

use super::{Gtid, Location};
use crate::caller;
use numbers::{Complex, Extended, Number, Op, Quad, Widen};
use omp_runtime::raw::CallSite;
use omp_sys::ompt::MutexKind;
use std::mem::transmute_copy;
use std::sync::atomic::Ordering::{AcqRel, Acquire};
use std::sync::atomic::{AtomicU8, AtomicU16, AtomicU32, AtomicU64};

/// Replaces a variable's value by `change` of it, atomically, and gives the old value and the new.
///
/// # Safety
/// `variable` is valid, and `T` is plain bytes.
#[inline]
unsafe fn update<T: Copy>(variable: *mut T, change: impl Fn(T) -> T) -> [T; 2] {
    macro_rules! as_word {
        ($($Atomic:ty),*) => {$(
            if size_of::<T>() == size_of::<$Atomic>() && variable.cast::<$Atomic>().is_aligned() {
                // SAFETY: the caller's contract, and the size and alignment just checked.
                return unsafe {
                    // AcqRel: these symbols carry no memory order, so they give the one that serves most programs.
                    let old = <$Atomic>::from_ptr(variable.cast()).update(AcqRel, Acquire, |old| transmute_copy(&change(transmute_copy(&old))));
                    [transmute_copy(&old), change(transmute_copy(&old))]
                };
            }
        )*};
    }
    as_word!(AtomicU8, AtomicU16, AtomicU32, AtomicU64);
    caller::acquire(&caller::ATOMIC_LOCK.0, MutexKind::Atomic, 0, CallSite::NONE);
    // SAFETY: the caller's contract; all who update the variable hold the lock.
    let old = unsafe { variable.read_unaligned() };
    let new = change(old);
    // SAFETY: as above.
    unsafe { variable.write_unaligned(new) };
    caller::release(&caller::ATOMIC_LOCK.0, MutexKind::Atomic, CallSite::NONE);
    [old, new]
}

/// An argument without the upper bits of its register, which Intel's compilers leave undefined for narrow types.
#[inline(always)]
fn exact<T: Copy>(argument: T) -> T {
    // SAFETY: reads a local.
    unsafe { std::ptr::read_volatile(&argument) }
}

/// `variable = variable op operand`, or with `is_reversed` the operands swapped.
#[inline(never)]
unsafe fn operate<T: Widen<R>, R: Number>(variable: *mut T, op: Op, is_reversed: bool, operand: R) -> [T; 2] {
    // SAFETY: LLVM's contract.
    unsafe {
        update(variable, |old| {
            T::narrow(if is_reversed { operand.apply(op, old.widen()) } else { old.widen().apply(op, operand) })
        })
    }
}

/// Exports a function of the variable and of more arguments. `$result` says how C gets its value: in `registers`,
/// through a pointer `out`, on the `x87` stack (as `x87_pair` if complex), or not at all, for `none`.
macro_rules! entry {
    ([$($part:expr),*] $result:ident $T:ty, |$variable:ident $(, $argument:ident: $Type:ty)* $(; $flag:ident)?| $value:expr) => {
        const _: () = {
            entry!(@$result concat!("__kmpc_atomic_", $($part),*), $T, ($variable: *mut $T $(, $argument: $Type)*), ($($flag: i32)?), $value);
        };
    };
    (@none $name:expr, $T:ty, ($($first:tt)*), ($($last:tt)*), $value:expr) => {
        entry!(@registers $name, (), ($($first)*), ($($last)*), _ = $value);
    };
    (@out $name:expr, $T:ty, ($($first:tt)*), ($($last:tt)*), $value:expr) => {
        entry!(@registers $name, (), ($($first)*, out: *mut $T), ($($last)*), out.write($value));
    };
    (@registers $name:expr, $T:ty, ($($first:tt)*), ($($last:tt)*), $value:expr) => {
        #[unsafe(export_name = $name)]
        unsafe extern "C" fn function(_: Location, _: Gtid, $($first)*, $($last)*) -> $T {
            // SAFETY: LLVM's contract.
            unsafe { $value }
        }
    };
    (@x87 $($rest:tt)*) => { entry!(@stack "", $($rest)*); };
    (@x87_pair $($rest:tt)*) => { entry!(@stack "fld tbyte ptr [rsp + 48]", $($rest)*); };
    (@stack $imaginary:literal, $name:expr, $T:ty, ($($first:tt)*), ($($last:tt)*), $value:expr) => {
        unsafe extern "C" fn function(_: Location, _: Gtid, $($first)*, $($last)*) -> $T {
            // SAFETY: LLVM's contract.
            unsafe { $value }
        }

        // Rust returns the value through a hidden first argument, so the others move up, with those on the stack.
        #[unsafe(naked)]
        #[unsafe(export_name = $name)]
        unsafe extern "C" fn trampoline() {
            std::arch::naked_asm!(
                ".cfi_startproc", "sub rsp, 72", ".cfi_def_cfa_offset 80",
                "movups xmm1, [rsp + 80]", "movups [rsp], xmm1", "movups xmm1, [rsp + 96]", "movups [rsp + 16], xmm1",
                "mov r8, rcx", "mov rcx, rdx", "mov rdx, rsi", "mov rsi, rdi", "lea rdi, [rsp + 32]", "call {}",
                $imaginary, "fld tbyte ptr [rsp + 32]", "add rsp, 72", ".cfi_def_cfa_offset 8", "ret", ".cfi_endproc",
                sym function
            );
        }
    };
}

/// For each operator: the update, and the capture of the value before or after it.
macro_rules! operators {
    ($name:literal $result:ident $T:ty, $suffix:literal $R:ty, $reverse:literal $is_reversed:literal, $($op:ident)*) => {$(
        entry!([$name, "_", stringify!($op), $reverse, $suffix] none $T,
            |variable, operand: $R| operate(variable, Op::$op, $is_reversed, exact(operand)));
        entry!([$name, "_", stringify!($op), "_cpt", $reverse, $suffix] $result $T,
            |variable, operand: $R; after| operate(variable, Op::$op, $is_reversed, exact(operand))[usize::from(after != 0)]);
    )*};
}

macro_rules! families {
    ($($name:literal $result:ident $T:ty: $([$suffix:literal $R:ty: $($op:ident)*; $($reversed:ident)*])*;)*) => {$($(
        operators!($name $result $T, $suffix $R, "" false, $($op)* $($reversed)*);
        operators!($name $result $T, $suffix $R, "_rev" true, $($reversed)*);
    )*)*};
}

macro_rules! accesses {
    ($($name:literal $read:ident $result:ident $T:ty;)*) => {$(
        entry!([$name, "_rd"] $read $T, |variable| update(variable, |old| old)[0]);
        entry!([$name, "_wr"] none $T, |variable, new: $T| update(variable, |_| new));
        entry!([$name, "_swp"] $result $T, |variable, new: $T| update(variable, |_| new)[0]);
    )*};
}

macro_rules! integers {
    ($($size:literal $name:literal $unsigned:literal $T:ty, $U:ty;)*) => {$(
        families! {
            $name registers $T: ["" $T: add mul min max andb orb xor neqv eqv andl orl; sub div shl shr]
                ["_float8" f64: mul div;] ["_fp" Quad: add mul; sub div];
            $unsigned registers $U: ["" $U: ; div shr] ["_fp" Quad: add mul; sub div];
        }
        accesses!($name registers registers $T;);
        entry!(["val_", $size, "_cas"] registers $T, |variable, expected: $T, new: $T| exchange(variable, expected, new)[0]);
        entry!(["val_", $size, "_cas_cpt"] registers $T, |variable, expected: $T, new: $T, after: *mut $T| {
            let [old, new] = exchange(variable, expected, new);
            after.write(new);
            old
        });
        const _: () = {
            entry!(@registers concat!("__kmpc_atomic_bool_", $size, "_cas"), bool,
                (variable: *mut $T, expected: $T, new: $T), (), exchange(variable, expected, new)[0] == exact(expected));
        };
        const _: () = {
            entry!(@registers concat!("__kmpc_atomic_bool_", $size, "_cas_cpt"), bool,
                (variable: *mut $T, expected: $T, new: $T, found: *mut $T), (),
                Some(exchange(variable, expected, new)[0]).filter(|&old| old != exact(expected)).map(|old| found.write(old)).is_none());
        };
    )*};
}

unsafe fn exchange<T: Copy + PartialEq>(variable: *mut T, expected: T, new: T) -> [T; 2] {
    // SAFETY: LLVM's contract.
    unsafe { update(variable, |old| if old == exact(expected) { new } else { old }) }
}

integers! {
    1 "fixed1" "fixed1u" i8, u8;
    2 "fixed2" "fixed2u" i16, u16;
    4 "fixed4" "fixed4u" i32, u32;
    8 "fixed8" "fixed8u" i64, u64;
}

families! {
    "float4" registers f32: ["" f32: add mul min max; sub div] ["_float8" f64: add sub mul div;] ["_fp" Quad: add mul; sub div];
    "float8" registers f64: ["" f64: add mul min max; sub div] ["_fp" Quad: add mul; sub div];
    "float10" x87 Extended: ["" Extended: add mul min max; sub div] ["_fp" Quad: add mul; sub div];
    "float16" registers Quad: ["" Quad: add mul min max; sub div];
    "cmplx4" out Complex<f32>: ["" Complex<f32>: add mul; sub div] ["_cmplx8" Complex<f64>: add sub mul div;];
    "cmplx8" registers Complex<f64>: ["" Complex<f64>: add mul; sub div];
    "cmplx10" x87_pair Complex<Extended>: ["" Complex<Extended>: add mul; sub div];
    "cmplx16" registers Complex<Quad>: ["" Complex<Quad>: add mul; sub div];
}

accesses! {
    "float4" registers registers f32;
    "float8" registers registers f64;
    "float10" x87 x87 Extended;
    "float16" registers registers Quad;
    "cmplx4" registers out Complex<f32>;
    "cmplx8" registers registers Complex<f64>;
    "cmplx10" x87_pair x87_pair Complex<Extended>;
    "cmplx16" registers registers Complex<Quad>;
}

/// For any other update, the compiler passes a function of the result and both operands.
macro_rules! by_function {
    ($($name:literal: $size:literal),*) => {$(
        entry!([$name] none [u8; $size], |variable, operand: *mut u8, compute: unsafe extern "C" fn(*mut u8, *mut u8, *mut u8)| {
            #[repr(align(16))]
            struct Aligned([u8; 32]);
            update(variable, |old| {
                let [mut new, mut before] = [Aligned([0; _]), Aligned([0; _])];
                before.0[..$size].copy_from_slice(&old);
                compute(new.0.as_mut_ptr(), before.0.as_mut_ptr(), operand);
                std::array::from_fn(|index| new.0[index])
            })
        });
    )*};
}
// The sizes in the names leave out the padding of `long double`.
by_function!(1: 1, 2: 2, 4: 4, 8: 8, 10: 16, 16: 16, 20: 32, 32: 32);
