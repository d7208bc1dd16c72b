//! A bounded list of troubles, in order of name.

use std::collections::HashMap;

use super::episode;
use crate::api::{Dropped, Duration, Entry, Kind, OTHERS, Spec, Time, Trouble, limits, text};

/// What makes finding an entry cheap. It holds nothing that the list does not.
#[derive(Debug, Default)]
pub struct Roster {
    /// Where names were last found. Checked on use, as entries move.
    found: HashMap<Box<[u8]>, usize, foldhash::fast::RandomState>,
    /// A full list has no ended entry before this time.
    full_until: Time,
}

pub struct List<'a, E> {
    pub entries: &'a mut Vec<Box<E>>,
    pub roster: &'a mut Roster,
    pub dropped: &'a mut Dropped,
    pub spec: &'a Spec,
}

fn search<E: Entry>(entries: &[Box<E>], name: &[u8]) -> Result<usize, usize> {
    entries.binary_search_by(|entry| entry.view().name.as_bytes().cmp(name))
}

impl Roster {
    pub fn position<E: Entry>(&self, entries: &[Box<E>], name: &[u8]) -> Option<usize> {
        let still_there = |&at: &usize| entries.get(at).is_some_and(|entry| entry.view().name.as_bytes() == name);
        self.found.get(name).copied().filter(still_there).or_else(|| search(entries, name).ok())
    }
}

impl<E: Entry> List<'_, E> {
    /// Where the entry for `name` is, made if need be. When no ended entry can make room, that is the one for the others.
    pub fn position(&mut self, name: &[u8], now: Time) -> usize {
        let limit = if E::KIND == Kind::Admission { limits::WEBHOOKS } else { limits::EXTENSIONS };
        if let Some(at) = self.roster.position(self.entries, name) {
            match self.roster.found.get_mut(name) {
                Some(known) => *known = at,
                None => drop(self.roster.found.insert(name.into(), at)),
            }
            return at;
        }
        if self.roster.found.len() > 2 * limit {
            self.roster.found.clear();
        }
        let name = text::clean(name, limits::NAME);
        let named = self.entries.len() - usize::from(search(self.entries, OTHERS.as_bytes()).is_ok());
        if named < limit || search(self.entries, name.as_bytes()).is_ok() || self.make_room(now) {
            return self.ensure(name);
        }
        self.dropped.unnamed_failures += 1;
        self.ensure(OTHERS.into())
    }

    fn ensure(&mut self, name: String) -> usize {
        search(self.entries, name.as_bytes()).unwrap_or_else(|at| {
            self.entries.insert(at, Box::new(E::named(name)));
            at
        })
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
        let mut dropped = self.entries.remove(at);
        let at = self.ensure(OTHERS.into());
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
