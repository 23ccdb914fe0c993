//! The types of `atomic` constructs, and their arithmetic.

use rustc_apfloat::ieee::{self, X87DoubleExtended};
use rustc_apfloat::{Float, FloatConvert};
use std::arch::x86_64::__m128i;
use std::mem::transmute;

/// The operators, named as in the symbols.
#[derive(Clone, Copy)]
#[allow(non_camel_case_types)]
pub enum Op {
    add,
    sub,
    mul,
    div,
    min,
    max,
    andb,
    orb,
    xor,
    neqv,
    eqv,
    andl,
    orl,
    shl,
    shr,
}

pub trait Number: Copy {
    fn apply(self, op: Op, other: Self) -> Self;
}

macro_rules! integers {
    ($($Type:ty)*) => {$(
        impl Number for $Type {
            #[inline]
            fn apply(self, op: Op, other: Self) -> Self {
                match op {
                    Op::add => self.wrapping_add(other),
                    Op::sub => self.wrapping_sub(other),
                    Op::mul => self.wrapping_mul(other),
                    Op::div => self.wrapping_div(other),
                    Op::min => self.min(other),
                    Op::max => self.max(other),
                    Op::andb => self & other,
                    Op::orb => self | other,
                    Op::xor | Op::neqv => self ^ other,
                    Op::eqv => self ^ !other,
                    Op::andl => (self != 0 && other != 0).into(),
                    Op::orl => (self != 0 || other != 0).into(),
                    Op::shl => self.wrapping_shl(other as u32),
                    Op::shr => self.wrapping_shr(other as u32),
                }
            }
        }

        impl Widen<Quad> for $Type {
            fn widen(self) -> Quad {
                ieee::Quad::from_i128(self.into()).value.into()
            }

            fn narrow(wide: Quad) -> Self {
                ieee::Quad::from(wide).to_i128(128).value as Self
            }
        }
    )*};
}
integers!(i8 i16 i32 i64 u8 u16 u32 u64);

/// `_Quad`, which is passed in a vector register.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Quad(__m128i);

/// `long double`. Its misaligned field has it passed on the stack, as C passes that type.
#[derive(Clone, Copy)]
#[repr(C, packed)]
pub struct Extended(u8, u64, [u8; 7]);

macro_rules! soft_floats {
    ($($Type:ty = $Soft:ty;)*) => {$(
        impl From<$Type> for $Soft {
            fn from(value: $Type) -> Self {
                // SAFETY: sixteen plain bytes.
                Self::from_bits(unsafe { transmute::<$Type, u128>(value) } & u128::MAX >> (128 - Self::BITS))
            }
        }

        impl From<$Soft> for $Type {
            fn from(value: $Soft) -> Self {
                // SAFETY: sixteen plain bytes.
                unsafe { transmute::<u128, Self>(value.to_bits()) }
            }
        }
    )*};
}
soft_floats! { Quad = ieee::Quad; Extended = X87DoubleExtended; }

macro_rules! floats {
    ($($Type:ty as $Arithmetic:ty $(, $value:ident)?;)*) => {$(
        impl Number for $Type {
            fn apply(self, op: Op, other: Self) -> Self {
                let (a, b) = (<$Arithmetic>::from(self), <$Arithmetic>::from(other));
                Self::from(match op {
                    Op::add => (a + b)$(.$value)?,
                    Op::sub => (a - b)$(.$value)?,
                    Op::mul => (a * b)$(.$value)?,
                    Op::div => (a / b)$(.$value)?,
                    Op::min if b < a => b,
                    Op::max if b > a => b,
                    _ => a,
                })
            }
        }
    )*};
}
floats! { f32 as f32; f64 as f64; Quad as ieee::Quad, value; Extended as X87DoubleExtended, value; }

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Complex<T>(T, T);

impl<T: Number> Number for Complex<T> {
    fn apply(self, op: Op, other: Self) -> Self {
        let (Self(a, b), Self(c, d)) = (self, other);
        let products = |w: T, x, op, y: T, z| w.apply(Op::mul, x).apply(op, y.apply(Op::mul, z));
        match op {
            Op::mul => Self(products(a, c, Op::sub, b, d), products(a, d, Op::add, b, c)),
            Op::div => {
                let norm = products(c, c, Op::add, d, d);
                Self(products(a, c, Op::add, b, d).apply(op, norm), products(b, c, Op::sub, a, d).apply(op, norm))
            }
            _ => Self(a.apply(op, c), b.apply(op, d)),
        }
    }
}

/// A variable's type, where the arithmetic is done in the other operand's type.
pub trait Widen<Wide>: Copy {
    fn widen(self) -> Wide;
    fn narrow(wide: Wide) -> Self;
}

impl<T: Copy> Widen<T> for T {
    fn widen(self) -> T {
        self
    }

    fn narrow(wide: T) -> T {
        wide
    }
}

macro_rules! widenings {
    ($($($Type:ty)|+ => $Wide:ty: $widen:expr, $narrow:expr;)*) => {$($(
        impl Widen<$Wide> for $Type {
            fn widen(self) -> $Wide {
                ($widen as fn(Self) -> $Wide)(self)
            }

            fn narrow(wide: $Wide) -> Self {
                ($narrow as fn($Wide) -> Self)(wide)
            }
        }
    )+)*};
}

fn convert<From: FloatConvert<To>, To: Float>(value: From) -> To {
    value.convert(&mut false).value
}

widenings! {
    i8 | i16 | i32 | i64 | f32 => f64: |it| it as f64, |it| it as _;
    Complex<f32> => Complex<f64>: |it| Complex(it.0.into(), it.1.into()), |it| Complex(it.0 as f32, it.1 as f32);
    f32 => Quad: |it| f64::from(it).widen(), |it| f32::from_bits(convert::<ieee::Quad, ieee::Single>(it.into()).to_bits() as u32);
    f64 => Quad: |it| convert::<_, ieee::Quad>(ieee::Double::from_bits(it.to_bits().into())).into(),
        |it| f64::from_bits(convert::<ieee::Quad, ieee::Double>(it.into()).to_bits() as u64);
    Extended => Quad: |it| convert::<X87DoubleExtended, ieee::Quad>(it.into()).into(),
        |it| convert::<ieee::Quad, X87DoubleExtended>(it.into()).into();
}
