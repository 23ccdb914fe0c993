/// Where the user's code called the runtime. Every entry point makes one and hands it down.
#[derive(Clone, Copy, Debug, Default)]
pub struct CallSite {
    pub return_address: usize,
    /// The stack pointer before the call: the canonical frame address of the entry point.
    pub frame: usize,
}

impl CallSite {
    /// For work that no call of the user's stands behind.
    pub const NONE: Self = Self { return_address: 0, frame: 0 };
}
