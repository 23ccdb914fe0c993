#![doc = include_str!("../README.md")]
#![no_std]

use core::ffi::CStr;

/// The value of `_OPENMP` for the version that is implemented: 5.2.
pub const OPENMP_VERSION: u32 = 202111;

/// A C enumeration as data, from which the headers are written.
pub struct Enumeration {
    pub name: &'static str,
    pub values: &'static [(&'static CStr, i64)],
}

macro_rules! c_text {
    ($name:ident) => {
        match core::ffi::CStr::from_bytes_with_nul(concat!(stringify!($name), "\0").as_bytes()) {
            Ok(text) => text,
            Err(_) => unreachable!(),
        }
    };
}

/// Defines Rust enums and flag sets together with the list of their C spellings.
macro_rules! c_constants {
    (
        $(enum $Enum:ident as $c_enum:ident { $($Variant:ident $c_variant:ident = $value:expr,)* })*
        $(flags $Flags:ident as $c_flags:ident { $($FLAG:ident $c_flag:ident = $bits:expr,)* })*
        $(plain $c_plain:ident { $($c_name:ident = $number:expr,)* })*
    ) => {
        $(
            #[doc = concat!("`", stringify!($c_enum), "`")]
            #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
            #[repr(i32)]
            pub enum $Enum { $($Variant = $value,)* }

            impl $Enum {
                pub const ALL: &[Self] = &[$(Self::$Variant,)*];

                pub const fn from_raw(raw: i32) -> Option<Self> {
                    $(if raw == $value { return Some(Self::$Variant); })*
                    None
                }

                pub const fn c_name(self) -> &'static core::ffi::CStr {
                    match self { $(Self::$Variant => const { c_text!($c_variant) },)* }
                }
            }
        )*
        $(
            bitflags::bitflags! {
                #[doc = concat!("`", stringify!($c_flags), "`")]
                #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
                #[repr(transparent)]
                pub struct $Flags: u32 { $(const $FLAG = $bits;)* }
            }
        )*

        /// Every enumeration of this module, as C spells it.
        pub const ENUMERATIONS: &[crate::Enumeration] = &[
            $(crate::Enumeration { name: stringify!($c_enum), values: &[$((c_text!($c_variant), $value),)*] },)*
            $(crate::Enumeration { name: stringify!($c_flags), values: &[$((c_text!($c_flag), $bits),)*] },)*
            $(crate::Enumeration { name: stringify!($c_plain), values: &[$((c_text!($c_name), $number),)*] },)*
        ];
    };
}

pub mod layout;
pub mod omp;
pub mod ompd;
pub mod ompt;
pub mod probe;
mod routines;
pub mod switching;
pub mod text;
