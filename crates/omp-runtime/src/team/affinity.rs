//! Places, and binding threads to them.

use super::{Kind, Participant};
use crate::config::{self, Dialect};
use crate::loops::{block, block_of};
use omp_sys::omp::ProcBind;
use std::cell::Cell;
use std::ops::Range;

/// A place and a partition of the place list; for a region, its primary thread's, and how the members are to spread.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Placement {
    place: u16,
    first: u16,
    /// Zero until the thread is bound.
    count: u16,
    /// A `ProcBind`.
    policy: u16,
}

impl Placement {
    /// For a region whose one member stays where it is.
    pub fn unchanged(self) -> Self {
        Self { policy: ProcBind::Primary as u16, ..self }
    }

    /// Where member `number` of `size` goes, by the rules of the standard, or with `deals` round the places.
    fn of_member(self, number: u32, size: u32, deals: bool) -> Self {
        let (number, size, count) = (u64::from(number), u64::from(size), u64::from(self.count));
        let (policy, own) = (ProcBind::from_raw(self.policy.into()), u64::from(self.place - self.first));
        let at = |offset: u64| self.first + (offset % count) as u16;
        match policy {
            Some(ProcBind::Spread) if size <= count => {
                let part = block(count, (block_of(count, own, size) + number) % size, size);
                let first = at(part.start);
                Self {
                    place: if number == 0 { self.place } else { first },
                    first,
                    count: (part.end - part.start) as u16,
                    ..self
                }
            }
            Some(ProcBind::Spread) => {
                let place = at(own + block_of(size, number, count));
                Self { place, first: place, count: 1, ..self }
            }
            Some(ProcBind::Close) if size <= count || deals => Self { place: at(own + number), ..self },
            Some(ProcBind::Close) => Self { place: at(own + block_of(size, number, count)), ..self },
            _ => self,
        }
    }
}

/// What has been done to a thread so far.
#[derive(Default)]
pub(super) struct Binding {
    place: Cell<Option<u16>>,
    /// The level, team size and placement for which its affinity was last displayed.
    displayed: Cell<Option<(u32, u32, Placement)>>,
}

impl Binding {
    pub fn forget(&self) {
        self.place.set(None);
        self.displayed.set(None);
    }
}

impl Participant {
    /// An initial thread has the first place, but keeps all its cores until a region or a question needs that.
    fn placement(&self) -> Option<Placement> {
        let (own, settings) = (self.member().placement.get(), config::get());
        let initial = Placement { count: settings.places.len() as u16, ..Placement::default() };
        (settings.icvs.bind() != ProcBind::False)
            .then_some(if own.count > 0 && own.first + own.count <= initial.count { own } else { initial })
    }

    pub(super) fn placement_for(&self, policy: ProcBind, dialect: Dialect) -> Placement {
        let policy = if policy == ProcBind::True { dialect.conventions().default_binding } else { policy };
        self.placement().map_or_else(Placement::default, |own| Placement { policy: policy as u16, ..own })
    }

    /// Goes to this member's place in a new region, and says so if that is asked for.
    #[cold]
    pub(crate) fn take_place(&self) {
        let (member, region) = (self.member(), self.team().region());
        member.placement.set(region.placement);
        if region.placement.count > 0 {
            member.placement.set(region.placement.of_member(
                member.number(),
                member.size(),
                config::get().deals_places,
            ));
            self.bind_now();
        }
        let now = Some((region.level, member.size(), region.placement));
        if config::get().display_affinity && region.kind == Kind::Parallel && self.binding.displayed.replace(now) != now
        {
            self.display_affinity(b"", region.dialect);
        }
    }

    fn bind_now(&self) {
        if let Some(Placement { place, .. }) = self.placement()
            && self.binding.place.replace(Some(place)) != Some(place)
        {
            // Where the kernel refuses, the thread runs unbound.
            config::get().places[usize::from(place)].bind_this_thread();
        }
    }

    /// The number of this thread's place, to which this binds it if need be.
    pub fn place(&self) -> Option<u32> {
        self.bind_now();
        self.assigned_place()
    }

    pub(crate) fn assigned_place(&self) -> Option<u32> {
        self.placement().map(|placement| placement.place.into())
    }

    pub fn partition(&self) -> Range<u32> {
        let all = 0..config::get().places.len() as u32;
        self.placement().map_or(all, |it| it.first.into()..u32::from(it.first + it.count))
    }

    /// Lets a bound thread run anywhere again, until its next region.
    pub fn unbind(&self) -> bool {
        self.binding.place.set(None);
        config::get().cpus.bind_this_thread()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn spread(policy: ProcBind, place: u16, count: u16, size: u32) -> Vec<(u16, u16, u16)> {
        let primary = Placement { place, first: 0, count, policy: policy as u16 };
        (0..size)
            .map(|number| primary.of_member(number, size, false))
            .map(|it| (it.place, it.first, it.count))
            .collect()
    }

    #[test]
    fn members_go_where_the_standard_says() {
        assert_eq!(spread(ProcBind::Close, 6, 8, 3), [(6, 0, 8), (7, 0, 8), (0, 0, 8)]);
        assert_eq!(spread(ProcBind::Close, 1, 2, 3), [(1, 0, 2), (1, 0, 2), (0, 0, 2)]);
        assert_eq!(spread(ProcBind::Spread, 4, 8, 3), [(4, 3, 3), (6, 6, 2), (0, 0, 3)]);
        assert_eq!(spread(ProcBind::Spread, 0, 2, 4), [(0, 0, 1), (0, 0, 1), (1, 1, 1), (1, 1, 1)]);
        assert_eq!(spread(ProcBind::Primary, 5, 8, 2), [(5, 0, 8), (5, 0, 8)]);
    }
}
