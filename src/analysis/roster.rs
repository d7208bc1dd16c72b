//! A bounded list of troubles, in order of name.

use std::collections::HashMap;

use super::episode;
use crate::api::{Dropped, Duration, Entry, Kind, OTHERS, Spec, Time, Trouble, limits, text};

/// What makes finding an entry cheap. It holds nothing that the list does not.
#[derive(Debug, Default)]
pub struct Roster {
    positions: HashMap<Box<[u8]>, usize, foldhash::fast::RandomState>,
    /// A full list has no ended entry before this time.
    full_until: Time,
    cleaned: String,
}

pub struct List<'a, E> {
    pub entries: &'a mut Vec<Box<E>>,
    pub roster: &'a mut Roster,
    pub dropped: &'a mut Dropped,
    pub spec: &'a Spec,
}

impl Roster {
    pub fn of<E: Entry>(entries: &[Box<E>]) -> Self {
        let positions = entries.iter().enumerate().map(|(at, entry)| (entry.view().name.as_bytes().into(), at));
        Self { positions: positions.collect(), ..Self::default() }
    }

    pub fn position(&self, name: &[u8]) -> Option<usize> {
        self.positions.get(name).copied()
    }
}

impl<E: Entry> List<'_, E> {
    /// Where the entry for `name` is, made if need be. When no ended entry can make room, that is the one for the others.
    pub fn position(&mut self, name: &[u8], now: Time) -> usize {
        let limit = if E::KIND == Kind::Admission { limits::WEBHOOKS } else { limits::EXTENSIONS };
        if let Some(at) = self.roster.position(name) {
            return at;
        }
        text::clean_into(&mut self.roster.cleaned, name, limits::NAME);
        let named = self.entries.len() - usize::from(self.roster.position(OTHERS.as_bytes()).is_some());
        if named < limit || self.roster.position(self.roster.cleaned.as_bytes()).is_some() || self.make_room(now) {
            return self.ensure(&self.roster.cleaned.clone());
        }
        self.dropped.unnamed_failures += 1;
        self.ensure(OTHERS)
    }

    fn ensure(&mut self, name: &str) -> usize {
        self.roster.position(name.as_bytes()).unwrap_or_else(|| {
            let at = self.entries.partition_point(|entry| entry.view().name < name);
            self.entries.insert(at, Box::new(E::named(name.into())));
            self.roster.positions.values_mut().for_each(|other| *other += usize::from(*other >= at));
            self.roster.positions.insert(name.as_bytes().into(), at);
            at
        })
    }

    fn remove(&mut self, at: usize) -> Box<E> {
        self.roster.positions.retain(|_, other| *other != at);
        self.roster.positions.values_mut().for_each(|other| *other -= usize::from(*other > at));
        self.entries.remove(at)
    }

    fn make_room(&mut self, now: Time) -> bool {
        if now < self.roster.full_until {
            return false;
        }
        let made = self.drop_oldest(now, false);
        if !made {
            self.roster.full_until = now + Duration::SECOND;
        }
        made
    }

    /// Sums the entry that ended longest ago into the one for the others; with `force`, an active one if none has ended.
    pub fn drop_oldest(&mut self, now: Time, force: bool) -> bool {
        let entries = self.entries.iter().map(|entry| entry.view()).enumerate().filter(|(_, it)| it.name != OTHERS);
        let age = |trouble: &Trouble| trouble.episode.as_ref().map(|episode| episode.last);
        let oldest =
            entries.map(|(at, it)| (episode::is_active(it.trouble, self.spec, now), age(it.trouble), at)).min();
        let Some((active, _, at)) = oldest.filter(|(active, ..)| force || !active) else { return false };
        let mut dropped = self.remove(at);
        let at = self.ensure(OTHERS);
        self.entries[at].absorb(&dropped);
        let (dropped, others) = (dropped.parts().2, self.entries[at].parts().2);
        others.first_failure = others.first_failure.into_iter().chain(dropped.first_failure).min();
        others.last_failure = others.last_failure.max(dropped.last_failure);
        if active && !dropped.ignored && age(dropped) > age(others) {
            (others.episode, others.cause, others.state) =
                (dropped.episode.take(), dropped.cause.take(), dropped.state.clone());
            others.episode.iter_mut().for_each(|episode| episode.broken = false);
        }
        self.dropped.entries += 1;
        true
    }
}
