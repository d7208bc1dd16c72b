//! What the analysis wants to know next.

use crate::api::{Duration, MilestoneName, Time};
use crate::facts::{Collection, Lookup};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Stage {
    /// A new cluster is coming up, so the answers change by the second.
    Bootstrapping,
    /// It is up, and add-ons may still be arriving.
    Settling,
    /// It is not up, and its deadline has passed.
    Overdue,
    #[default]
    Established,
}

/// How much the next scrape of `/metrics` would tell.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum ScrapeNeed {
    /// There has been none since some failures began. An early one is the baseline that lets the next show a recovery.
    Baseline,
    /// Something is failing, or the cluster is new.
    Eventful,
    #[default]
    Routine,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Needs {
    /// When time alone will next change the status. Only an evaluation knows that.
    pub next_change: Option<Time>,
    pub stage: Stage,
    /// Those that an object's creation would show.
    pub milestones: Vec<MilestoneName>,
    pub nodes: Option<NodeNeed>,
    pub addons: AddonNeed,
    /// The `expectedAddons` that have not appeared.
    pub expected: Vec<String>,
    pub lookups: Lookups,
    pub scrape: ScrapeNeed,
    /// A process has been replaced without a word, so only its pod's status, which lags, can say why.
    pub exit_reason: bool,
}

/// Whether to list Services and API groups.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum AddonNeed {
    #[default]
    Never,
    /// The logs go back to the first boot, so together they show them all.
    UnlessAllLogsAreRead,
    Always,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum NodeNeed {
    /// The cluster is too old for a Node's times to mean anything.
    AnyUsable,
    EarliestUsable,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Lookups {
    /// Those that have waited longest first.
    pub questions: Vec<Lookup>,
    /// Some have had no answer yet, and might be misjudged without one.
    pub has_new: bool,
    /// How soon the others are worth asking again.
    pub interval: Duration,
    /// A few more seconds of watching may change some webhook's state.
    pub has_undecided: bool,
}

impl Needs {
    pub fn expected_in(&self, collection: Collection) -> impl Iterator<Item = &String> {
        self.expected.iter().filter(move |name| Collection::of_addon(name) == collection)
    }

    pub fn wants(&self, collection: Collection, has_all_logs: bool) -> bool {
        let has_expected = self.expected_in(collection).next().is_some();
        match collection {
            Collection::Nodes => self.nodes.is_some(),
            Collection::Namespaces => has_expected,
            Collection::Services | Collection::ApiGroups => match self.addons {
                AddonNeed::Never => has_expected,
                AddonNeed::UnlessAllLogsAreRead => has_expected || !has_all_logs,
                AddonNeed::Always => true,
            },
        }
    }
}
