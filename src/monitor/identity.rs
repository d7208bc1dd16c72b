//! Whether another cluster's answer means that this one was replaced, or that two share an address.

/// Answers in a row from a new cluster before the report starts again.
const TO_REPLACE: u32 = 8;
/// Answers in a row from one of two clusters before it is taken to be alone.
const TO_RESOLVE: u32 = 18;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Certainty {
    #[default]
    Sure,
    /// Another cluster has answered. Nothing but its identity is read until it is known why.
    Doubtful,
    TwoClusters,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Verdict {
    Same,
    Replaced,
    Undecided,
}

#[derive(Debug, Default)]
pub struct IdentityCheck {
    certainty: Certainty,
    /// The UID of the latest answers, and how many in a row had it.
    streak: (String, u32),
    /// The cluster that was last replaced. One that was really replaced never answers again.
    former: String,
}

impl IdentityCheck {
    pub fn certainty(&self) -> Certainty {
        self.certainty
    }

    /// `known` is the report's cluster, if it has one yet.
    pub fn see(&mut self, uid: &str, known: &str) -> Verdict {
        if self.certainty == Certainty::Sure && (known.is_empty() || uid == known) {
            return Verdict::Same;
        }
        let continues = self.certainty != Certainty::Sure && self.streak.0 == uid;
        self.streak = (uid.into(), if continues { self.streak.1 + 1 } else { 1 });
        self.certainty = match self.certainty {
            Certainty::Sure if uid != self.former => Certainty::Doubtful,
            Certainty::Doubtful if continues => Certainty::Doubtful,
            _ => Certainty::TwoClusters,
        };
        if self.streak.1 < if self.certainty == Certainty::Doubtful { TO_REPLACE } else { TO_RESOLVE } {
            return Verdict::Undecided;
        }
        self.certainty = Certainty::Sure;
        if uid == known {
            return Verdict::Same;
        }
        self.former = known.into();
        Verdict::Replaced
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The report's cluster and the certainty after `answers`, each of which is one letter.
    fn after(answers: &str) -> (String, Certainty) {
        let (mut check, mut known) = (IdentityCheck::default(), "a".to_owned());
        for uid in answers.chars().map(String::from) {
            if check.see(&uid, &known) == Verdict::Replaced {
                known = uid;
            }
        }
        (known, check.certainty())
    }

    #[test]
    fn a_cluster_is_replaced_only_by_one_that_keeps_answering() {
        assert_eq!(after("aabbbbbbb"), ("a".into(), Certainty::Doubtful));
        assert_eq!(after("aabbbbbbbb"), ("b".into(), Certainty::Sure));
        assert_eq!(after("abbabbbbbbbbbb"), ("a".into(), Certainty::TwoClusters));
        assert_eq!(after("abbbbbbbba"), ("b".into(), Certainty::TwoClusters));
        assert_eq!(after(&format!("ab{}", "a".repeat(18))), ("a".into(), Certainty::Sure));
        assert_eq!(after(&format!("aba{}", "b".repeat(18))), ("b".into(), Certainty::Sure));
    }
}
