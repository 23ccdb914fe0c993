//! The `depend` clause in each compiler's encoding.

use crate::entry::items;
use omp_runtime::raw::{Dependence, DependenceKind};
use smallvec::SmallVec;

pub type Dependences = SmallVec<[Dependence; 8]>;

fn dependence(address: usize, kind: DependenceKind) -> Dependence {
    let is_everything = address == 0 && matches!(kind, DependenceKind::Out | DependenceKind::Inout);
    Dependence { variable: address as u64, kind: if is_everything { DependenceKind::InoutAllMemory } else { kind } }
}

/// gcc's `omp_depend_t`.
pub fn gnu_object(&[address, kind]: &[usize; 2]) -> Dependence {
    use DependenceKind::*;
    dependence(address, [In, Out, Inout, Mutexinoutset, Inoutset].get(kind.wrapping_sub(1)).copied().unwrap_or(Inout))
}

/// Reads gcc's array: counts by kind, then addresses, then depend objects. A first count of 0 marks the long form.
///
/// # Safety
/// `array` is null or such an array.
#[inline(always)]
pub unsafe fn read_gnu(array: *const usize, list: &mut Dependences) {
    // SAFETY: the caller's contract.
    unsafe {
        let (entries, [writes, mutexes, reads]) = match *items(array, 2) {
            [0, 0] | [] => return,
            [0, total] => (items(array.add(5), total), array.add(2).cast::<[usize; 3]>().read()),
            [total, writes, ..] => (items(array.add(2), total), [writes, 0, total - writes]),
            [_] => return,
        };
        list.extend(entries.iter().enumerate().map(|(index, &entry)| match index {
            _ if index < writes => dependence(entry, DependenceKind::Inout),
            _ if index < writes + mutexes => dependence(entry, DependenceKind::Mutexinoutset),
            _ if index < writes + mutexes + reads => dependence(entry, DependenceKind::In),
            _ => gnu_object(&*(entry as *const [usize; 2])),
        }));
    }
}

/// `kmp_depend_info_t`
#[repr(C)]
pub struct Item {
    address: usize,
    length: usize,
    flags: u8,
}

impl Item {
    #[inline]
    fn dependence(&self) -> Option<Dependence> {
        let kind = match self.flags {
            flags if flags & 0x80 != 0 || self.address == usize::MAX => DependenceKind::OutAllMemory,
            _ if self.address == 0 => return None,
            1 => DependenceKind::In,
            2 => DependenceKind::Out,
            4 => DependenceKind::Mutexinoutset,
            8 => DependenceKind::Inoutset,
            _ => DependenceKind::Inout,
        };
        Some(Dependence { variable: if kind == DependenceKind::OutAllMemory { 0 } else { self.address as u64 }, kind })
    }
}

/// LLVM's `omp_depend_t` points at items whose number is the address of the one before them.
///
/// # Safety
/// `object` is such a pointer.
pub unsafe fn llvm_object<'a>(object: *const Item) -> impl Iterator<Item = Dependence> + 'a {
    // SAFETY: the caller's contract.
    unsafe { items(object, (*object.sub(1)).address) }.iter().filter_map(Item::dependence)
}

/// # Safety
/// Each list has that many items.
#[inline(always)]
pub unsafe fn read_llvm(lists: [(i32, *const Item); 2], into: &mut Dependences) {
    for (count, list) in lists {
        // SAFETY: LLVM's contract.
        unsafe { items(list, count) }.iter().filter_map(Item::dependence).for_each(|dependence| into.push(dependence));
    }
}
