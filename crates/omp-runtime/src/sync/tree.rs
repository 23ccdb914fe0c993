//! The tree along which a team forks, meets, reduces and joins.
//!
//! Up to `FAN` neighbouring members form a group that shares one cache line, its [`Node`]; the first members of `FAN`
//! groups form a group again, and so on. A team of up to `FAN` therefore does everything on one line. A group's node
//! is kept by its second member, so the nodes stay where they are when the team changes size.

use super::primitives::{AtomicU8, AtomicU16, AtomicU32, AtomicU64, AtomicUsize};
use std::ops::Range;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};

/// The most words that a fork hands to each member.
pub const MESSAGE_WORDS: usize = 13;
/// The first of them share a cache line with the word that starts the region.
pub const WORDS_BESIDE_GO: usize = 5;

#[derive(Default)]
#[repr(C, align(128))]
pub struct Node {
    go: AtomicU64,
    /// At the root, the barrier that each of its members has reached. Elsewhere the first counts all arrivals.
    arrived: [AtomicU8; 8],
    released: AtomicU16,
    joined: AtomicU8,
    /// For constructs that come just before or after a barrier, when this line is at hand.
    pub claims: AtomicU32,
    message: [AtomicUsize; MESSAGE_WORDS],
}

/// The word that starts a region.
#[derive(Clone, Copy, Default, PartialEq, Eq, Debug)]
pub struct Go(u64);

impl Go {
    /// `region` differs from fork to fork.
    pub fn new(region: u64, size: u32, words: usize) -> Self {
        Self(region << 20 | (words as u64) << 16 | u64::from(size))
    }

    pub fn region(self) -> u64 {
        self.0 >> 20
    }

    pub fn size(self) -> u32 {
        u32::from(self.0 as u16)
    }

    pub fn words(self) -> usize {
        (self.0 >> 16) as usize & 0xf
    }
}

impl Node {
    #[inline]
    pub fn go(&self) -> Go {
        // Acquire: pairs with `send`.
        Go(self.go.load(Acquire))
    }

    /// False if another member has sent it already.
    #[inline(always)]
    fn send(&self, go: Go, message: &[usize]) -> bool {
        // Relaxed: only spares work.
        if self.go.load(Relaxed) == go.0 {
            return false;
        }
        for (slot, &word) in self.message.iter().zip(message).rev() {
            // Relaxed: published by `go`. A word that is not written keeps its line in the readers' caches.
            if slot.load(Relaxed) != word {
                slot.store(word, Relaxed);
            }
        }
        // Release: the members see the message and all that the primary thread did before the region.
        self.go.store(go.0, Release);
        true
    }

    /// A word of the message that came with the last `go`.
    #[inline]
    pub fn word(&self, index: usize) -> usize {
        // Relaxed: ordered by `go`.
        self.message[index].load(Relaxed)
    }

    /// A counter for a team of up to `FAN`, which has no use for `released`.
    #[inline]
    pub fn turn(&self) -> &AtomicU16 {
        &self.released
    }

    /// Forgets all counts. No member may be between a fork and its join.
    pub fn reset(&self) {
        // Relaxed: published by the next fork.
        self.arrived.iter().chain([&self.joined]).for_each(|count| count.store(0, Relaxed));
        self.released.store(0, Relaxed);
        self.claims.store(0, Relaxed);
    }
}

/// One member's view of the tree. `nodes` gives the node that a member keeps.
pub struct Seat<Nodes, const FAN: u32> {
    pub number: u32,
    pub size: u32,
    pub nodes: Nodes,
}

/// A member that has arrived at a barrier.
#[derive(Clone, Copy)]
pub struct Arrival<'a> {
    /// The root, or the group in which it was not the last to arrive.
    node: &'a Node,
    stride: u32,
    round: u8,
}

impl<'a> Arrival<'a> {
    #[inline]
    fn at_root(node: &'a Node, seat: u32, stride: u32, round: u8) -> Self {
        // Release: the others see this subtree's writes. Nobody is last here, so a plain store will do.
        node.arrived[seat as usize].store(round, Release);
        Self { node, stride, round }
    }
}

impl<'a, Nodes: Fn(u32) -> &'a Node, const FAN: u32> Seat<Nodes, FAN> {
    /// The node and the number of members of the group, `stride` apart, that this member's subtree belongs to.
    #[inline]
    fn group(&self, stride: u32) -> Option<(&'a Node, u32)> {
        let first = self.number & !(stride * FAN - 1);
        let members = ((self.size - first + stride - 1) >> stride.trailing_zeros()).min(FAN);
        (members > 1).then(|| ((self.nodes)(first + stride), members))
    }

    /// The stride of the group in which this member is not the first; for member 0, one beyond the root's.
    #[inline]
    fn own_stride(&self) -> u32 {
        let bits = FAN.trailing_zeros();
        let level = match self.number {
            0 => self.size.next_power_of_two().trailing_zeros().div_ceil(bits),
            number => number.trailing_zeros() / bits,
        };
        1 << (level * bits)
    }

    /// The strides below `limit`, widest first.
    #[inline]
    fn strides_below(limit: u32) -> impl Iterator<Item = u32> {
        std::iter::successors(Some(limit / FAN), |stride| Some(stride / FAN)).take_while(|&stride| stride > 0)
    }

    #[inline]
    fn root_shift(&self) -> u32 {
        ((self.size - 1) | 1).ilog2() / FAN.ilog2() * FAN.ilog2()
    }

    #[inline]
    fn root(&self) -> (&'a Node, u32) {
        let shift = self.root_shift();
        ((self.nodes)(1 << shift), ((self.size - 1) >> shift) + 1)
    }

    /// Where a member other than 0 waits for `go`.
    pub fn start_node(&self) -> &'a Node {
        let stride = self.own_stride();
        (self.nodes)((self.number & !(stride * FAN - 1)) + stride)
    }

    /// The members that hand their partial results to this one, in the order in which to combine them.
    pub fn children(&self) -> impl Iterator<Item = u32> + use<Nodes, FAN> {
        let (number, size, limit) = (self.number, self.size, self.own_stride());
        let strides =
            std::iter::successors(Some(1), |stride| Some(stride * FAN)).take_while(move |&stride| stride < limit);
        strides
            .flat_map(move |stride| (1..FAN).map(move |step| number + step * stride))
            .filter(move |&child| child < size)
    }

    /// Starts the groups that this member leads. True if any had not been started.
    #[inline(always)]
    pub fn fork(&self, go: Go, message: &[usize]) -> bool {
        if self.size <= FAN {
            self.number == 0 && self.size > 1 && (self.nodes)(1).send(go, message)
        } else {
            self.fork_groups(go, message)
        }
    }

    #[inline(never)]
    fn fork_groups(&self, go: Go, message: &[usize]) -> bool {
        let groups = Self::strides_below(self.own_stride()).filter_map(|stride| self.group(stride));
        groups.fold(false, |has_sent, (node, _)| node.send(go, message) | has_sent)
    }

    /// For member 0: starts all other groups too, so that nobody waits for a group's first member to get a core.
    /// That member may still send the same again, which changes nothing.
    pub fn fork_for_others(&self, go: Go, message: &[usize]) {
        for number in (FAN..self.size).step_by(FAN as usize) {
            Seat::<_, FAN> { number, size: self.size, nodes: &self.nodes }.fork(go, message);
        }
    }

    /// Climbs while this member is the last of its group, and gives the group where it was not.
    #[inline]
    fn climb(&self, mut is_last: impl FnMut(&Node, u32, u32) -> bool) -> Option<(&'a Node, u32)> {
        let mut stride = 1;
        while stride < self.size {
            if let Some((node, members)) = self.group(stride)
                && !is_last(node, members, stride)
            {
                return Some((node, stride));
            }
            stride *= FAN;
        }
        None
    }

    /// Arrives at the barrier numbered `round`, from 1.
    #[inline]
    pub fn arrive(&self, round: u32) -> Arrival<'a> {
        if self.size <= FAN {
            return Arrival::at_root((self.nodes)(1), self.number, 1, round as u8);
        }
        let (round, root_stride) = (round as u8, 1 << self.root_shift());
        let is_last = |node: &Node, members: u32, stride| {
            // AcqRel: the last to arrive has seen, and passes on, the writes of all who came before.
            stride < root_stride
                && node.arrived[0].fetch_add(1, AcqRel).wrapping_add(1) == round.wrapping_mul(members as u8)
        };
        match self.climb(is_last) {
            Some((node, stride)) if stride < root_stride => Arrival { node, stride, round },
            _ => Arrival::at_root(self.root().0, self.number >> self.root_shift(), root_stride, round),
        }
    }

    /// Whether all have arrived. With `at_root` it asks the root, which all share, so as not to wait for a group's
    /// last member to get a core.
    #[inline]
    pub fn is_open(&self, arrival: Arrival, at_root: bool) -> bool {
        // Acquire, both: pair with `arrive` and `leave`.
        let has_arrived = |flag: &AtomicU8| flag.load(Acquire).wrapping_sub(arrival.round) < 2;
        if self.size <= FAN {
            arrival.node.arrived[..self.size as usize].iter().all(has_arrived)
        } else if at_root || arrival.stride * FAN >= self.size {
            let (root, members) = self.root();
            root.arrived[..members as usize].iter().all(has_arrived)
        } else {
            arrival.node.released.load(Acquire) == arrival.round.into()
        }
    }

    /// Lets go the groups in which this member was the last to arrive.
    #[inline]
    pub fn leave(&self, arrival: Arrival) {
        for (node, _) in Self::strides_below(arrival.stride).filter_map(|stride| self.group(stride)) {
            // Release: passes on what this member has seen of all the others.
            node.released.store(arrival.round.into(), Release);
        }
    }

    /// Reports that a member other than 0 has finished the region numbered `round`. True for the last of them.
    #[inline]
    pub fn join(&self, round: u32) -> bool {
        if self.size == 2 {
            // Release: pairs with `have_joined`.
            (self.nodes)(1).joined.store(round as u8, Release);
            return true;
        }
        let is_last = |node: &Node, members: u32, stride| {
            let expected = members - u32::from(stride == 1 && self.number < FAN);
            // AcqRel: as in `arrive`.
            node.joined.fetch_add(1, AcqRel).wrapping_add(1) == round.wrapping_mul(expected) as u8
        };
        self.climb(is_last).is_none()
    }

    /// A test of whether all members but 0 have joined.
    #[inline]
    pub fn have_joined(&self, round: u32) -> impl Fn() -> bool + use<'a, Nodes, FAN> {
        let (root, members) = self.root();
        let all = round.wrapping_mul(members - u32::from(self.size <= FAN)) as u8;
        // Acquire: pairs with `join`.
        move || root.joined.load(Acquire) == all
    }
}

/// How one thread gets threads for `numbers` in logarithmic time. It starts the member that each item names, which in
/// turn starts those of the item's range.
pub fn halves(mut numbers: Range<u32>) -> impl Iterator<Item = (u32, Range<u32>)> {
    std::iter::from_fn(move || {
        let (middle, end) = (numbers.start.midpoint(numbers.end), numbers.end);
        numbers.end = middle;
        (middle < end).then_some((middle, middle + 1..end))
    })
}
