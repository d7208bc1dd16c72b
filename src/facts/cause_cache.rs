//! Recent answers to a question about a text. A fault repeats its error word for word, often by the thousand.

use std::cell::RefCell;
use std::hash::BuildHasher;

const SLOTS: usize = 256;
const LONGEST_TEXT: usize = 1024;

type Slot<T> = Option<(Vec<u8>, T)>;

pub struct CauseCache<T>(RefCell<Vec<Slot<T>>>);

impl<T: Clone> CauseCache<T> {
    pub const fn new() -> Self {
        Self(RefCell::new(Vec::new()))
    }

    /// `answer` must depend on nothing but the text.
    pub fn get(&self, text: &[u8], answer: impl FnOnce(&[u8]) -> T) -> T {
        if text.len() > LONGEST_TEXT {
            return answer(text);
        }
        let mut slots = self.0.borrow_mut();
        slots.resize(SLOTS, None);
        match &mut slots[foldhash::fast::FixedState::default().hash_one(text) as usize % SLOTS] {
            Some((known, answer)) if known == text => answer.clone(),
            slot => slot.insert((text.to_vec(), answer(text))).1.clone(),
        }
    }
}
