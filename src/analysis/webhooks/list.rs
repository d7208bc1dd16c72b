//! A bounded list of entries, in order of name.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use super::entry::Entry;
use crate::analysis::context::Context;
use crate::api::{Dropped, Duration, OTHERS, Time, limits, text};

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct List {
    entries: Vec<Entry>,
    dropped_entries: u64,
    unnamed_failures: u64,
    /// Where each entry is. It is rebuilt when a name is not in it and it has too few.
    #[serde(skip)]
    index: HashMap<Box<[u8]>, usize, foldhash::fast::RandomState>,
    /// A full list has no ended entry before this time.
    #[serde(skip)]
    full_until: Time,
    /// Kept to spare an allocation for each failure past the limit.
    #[serde(skip)]
    clean_name: String,
}

impl List {
    pub fn entries(&self) -> &[Entry] {
        &self.entries
    }

    pub fn entries_mut(&mut self) -> &mut [Entry] {
        &mut self.entries
    }

    #[inline]
    fn position(&self, name: &[u8]) -> Option<usize> {
        if self.index.len() == self.entries.len() {
            return self.index.get(name).copied();
        }
        self.entries.binary_search_by(|entry| entry.name().as_bytes().cmp(name)).ok()
    }

    pub fn has(&self, name: &[u8]) -> bool {
        self.position(name).is_some()
    }

    pub fn get_mut(&mut self, name: &[u8]) -> Option<&mut Entry> {
        self.position(name).map(|at| &mut self.entries[at])
    }

    /// The entry for `name`, made if need be. When no ended one can make room for it, that is the one for the others.
    #[inline]
    pub fn entry(&mut self, name: &[u8], most: usize, context: &Context, now: Time) -> &mut Entry {
        let at = self.index.get(name).copied().unwrap_or_else(|| self.admit(name, most, context, now));
        &mut self.entries[at]
    }

    fn admit(&mut self, name: &[u8], most: usize, context: &Context, now: Time) -> usize {
        if self.index.len() != self.entries.len() {
            self.index = self.entries.iter().enumerate().map(|(at, it)| (it.name().as_bytes().into(), at)).collect();
        }
        text::clean_into(&mut self.clean_name, name, limits::NAME);
        let named = self.entries.len() - usize::from(self.has(OTHERS.as_bytes()));
        if named < most || self.has(self.clean_name.as_bytes()) || self.make_room(context, now) {
            return self.ensure(&self.clean_name.clone());
        }
        self.unnamed_failures += 1;
        self.ensure(OTHERS)
    }

    fn ensure(&mut self, name: &str) -> usize {
        if let Some(at) = self.position(name.as_bytes()) {
            return at;
        }
        let at = self.entries.partition_point(|entry| entry.name() < name);
        // Most reports have one or two, and a fleet has thousands of reports.
        self.entries.reserve_exact(1);
        self.entries.insert(at, Entry::named(name));
        for other in self.index.values_mut().filter(|other| **other >= at) {
            *other += 1;
        }
        self.index.insert(name.as_bytes().into(), at);
        at
    }

    fn remove(&mut self, at: usize) -> Entry {
        self.index.retain(|_, other| *other != at);
        for other in self.index.values_mut().filter(|other| **other > at) {
            *other -= 1;
        }
        self.entries.remove(at)
    }

    fn make_room(&mut self, context: &Context, now: Time) -> bool {
        if now < self.full_until {
            return false;
        }
        let ended = self.oldest(context, now).filter(|&at| !self.entries[at].is_active(&context.spec, now));
        match ended {
            Some(at) => self.sum_into_others(at, context, now),
            None => self.full_until = now + Duration::SECOND,
        }
        ended.is_some()
    }

    /// Drops an entry to save room, and an active one if none has ended. Counts stay exact.
    pub fn shrink(&mut self, context: &Context, now: Time) -> bool {
        self.oldest(context, now).map(|at| self.sum_into_others(at, context, now)).is_some()
    }

    fn oldest(&self, context: &Context, now: Time) -> Option<usize> {
        let named = self.entries.iter().enumerate().filter(|(_, entry)| !entry.is_others());
        let age = |entry: &Entry| (entry.is_active(&context.spec, now), entry.episode().map(|episode| episode.last()));
        named.min_by_key(|(_, entry)| age(entry)).map(|(at, _)| at)
    }

    fn sum_into_others(&mut self, at: usize, context: &Context, now: Time) {
        let dropped = self.remove(at);
        let raises = dropped.is_active(&context.spec, now) && !context.is_ignored(dropped.name().as_bytes());
        let others = self.ensure(OTHERS);
        self.entries[others].absorb(dropped, raises);
        self.dropped_entries += 1;
    }

    pub fn project_dropped(&self, dropped: &mut Dropped) {
        dropped.entries += self.dropped_entries;
        dropped.unnamed_failures += self.unnamed_failures;
    }
}
