//! A thread's call stack, and what it says to the program's author.

use super::image::Image;
use super::kernel::KernelThread;
use crate::symbols::{Frame, Owner, Place};
use crate::unwind::Unwinder;

/// The frames of a thread, innermost first.
pub fn walk(thread: &KernelThread, image: &Image, unwinder: &mut Unwinder) -> Vec<Frame> {
    let Some(registers) = thread.registers else { return Vec::new() };
    let copied = |address: u64| thread.stack.get(address.checked_sub(registers.sp)? as usize..)?.first_chunk().copied();
    let word = |address| copied(address).or_else(|| image.bytes(address)).map(u64::from_ne_bytes);
    let addresses = unwinder.walk(&image.symbols, registers, word);
    // All but the first are return addresses, which may already belong to the line after the call.
    let inside = |(depth, address): (usize, u64)| address.wrapping_sub((depth > 0).into());
    addresses.into_iter().enumerate().map(inside).flat_map(|address| image.symbols.frames(address)).collect()
}

/// gcc gives the call that starts a region the line of whatever code lies before it, so the region's own line is used.
pub fn place_region_starts(stack: &mut [Frame], regions: &[&Place]) {
    let starts_region = |frame: &Frame| {
        let name = &frame.place.function;
        let is_gccs = name.starts_with("GOMP_") || name.starts_with("omp_abi::gomp::");
        frame.owner == Owner::Runtime && is_gccs && name.contains("parallel")
    };
    let is_start = |&depth: &usize| stack[depth].owner != Owner::Runtime && starts_region(&stack[depth - 1]);
    let starts: Vec<_> = (1..stack.len()).filter(is_start).collect();
    if starts.len() != regions.len() {
        return;
    }
    for (depth, &region) in starts.into_iter().zip(regions) {
        if stack[depth].owner == Owner::User && region.line.is_some() {
            stack[depth].place = region.clone();
        }
    }
}

/// The innermost of the user's lines.
pub fn users_line(stack: &[Frame]) -> Option<Place> {
    stack.iter().find(|frame| frame.owner == Owner::User).map(|frame| frame.place.clone())
}

/// The frames of the library call that a thread is in: those inside the user's code or the runtime's.
fn library_call(stack: &[Frame]) -> &[Frame] {
    &stack[..stack.iter().take_while(|frame| frame.owner == Owner::Library).count()]
}

/// Whether the runtime seems to have called a library, as it does when the user's code ends in a tail call.
pub fn skips_users_code(stack: &[Frame]) -> bool {
    let depth = library_call(stack).len();
    depth > 0 && stack.get(depth).is_some_and(|caller| caller.owner == Owner::Runtime)
}

/// The library function that a thread is in, by the name that its caller used.
pub fn callee(stack: &[Frame]) -> Option<String> {
    let frames = library_call(stack);
    // Fortran's bindings call those of C, and each of those is an alias of one that begins with `P`.
    let mpi = frames.iter().rev().map(|frame| frame.place.function.trim_start_matches('P')).find(|name| is_mpi(name));
    if let Some(name) = mpi {
        return Some(name.into());
    }
    // Where no code is the user's, the call that tells most is the last one from one library into another.
    let is_users_call = stack.get(frames.len()).is_some_and(|caller| caller.owner == Owner::User);
    let called = if is_users_call { frames } else { frames.chunk_by(|one, next| one.module == next.module).next()? };
    let frame = called.last().filter(|frame| frame.place.function != frame.module)?;
    let name = frame.place.function.as_str();
    // glibc's debug information has its internal names, such as `__GI___libc_read`.
    let public = name.trim_start_matches("__GI_").trim_start_matches('_').trim_start_matches("libc_");
    // `sem_wait` ends in a tail call.
    let public = if public.starts_with("new_sem_wait") { "sem_wait" } else { public };
    Some(if frame.is_in_glibc() { public } else { name }.into())
}

pub fn is_mpi(function: &str) -> bool {
    function.starts_with("MPI_")
}

/// The frames worth a reader's time: how the thread entered each library that it is in, and then the user's own.
pub fn summary(stack: &[Frame], waits_in_runtime: bool) -> Vec<&Frame> {
    let inside_runtime = if waits_in_runtime { library_call(stack).len() } else { 0 };
    let stack = &stack[inside_runtime..];
    let (libraries, rest) = stack.split_at(stack.iter().take_while(|frame| frame.owner != Owner::User).count());
    let entered = libraries.chunk_by(|one, next| (&one.module, one.owner) == (&next.module, next.owner));
    let mut frames: Vec<_> = entered.filter_map(<[_]>::last).filter(|frame| frame.owner == Owner::Library).collect();
    // Every thread starts in glibc.
    if rest.is_empty() && frames.len() > usize::from(!waits_in_runtime) {
        frames.pop_if(|frame| frame.is_in_glibc());
    }
    frames.extend(rest.iter().filter(|frame| frame.owner == Owner::User));
    frames
}
