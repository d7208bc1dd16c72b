//! One bootstrap against the median of others.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use crate::api::{Addon, Duration, MilestoneName, Phase, PhaseName, Status, Time, text};

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Comparison {
    pub subject: String,
    pub others: Vec<String>,
    /// Set when the runs did not get equally far, and says how.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unequal: Option<String>,
    /// From the start to the last point that the runs share.
    pub shared: Difference,
    pub phases: Vec<Difference>,
    /// The time to each add-on from the shared one before it, in the subject's order.
    pub addons: Vec<Difference>,
    pub new_addons: Vec<String>,
    pub gone_addons: Vec<String>,
    pub new_failures: Vec<String>,
    pub gone_failures: Vec<String>,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Difference {
    pub name: String,
    /// The add-on before it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub after: Option<String>,
    pub subject: Duration,
    pub median: Duration,
    /// Positive when the subject took longer.
    pub change: Duration,
}

impl Difference {
    fn of(name: &str, subject: Duration, others: impl Iterator<Item = Duration>) -> Option<Self> {
        let mut others: Vec<Duration> = others.collect();
        others.sort();
        let middles = *others.get(others.len().checked_sub(1)? / 2)? + others[others.len() / 2];
        let [subject, median] =
            [subject, Duration::from_micros(middles.micros() / 2)].map(|it| it.rounded(Duration::MILLISECOND));
        Some(Self { name: name.into(), after: None, subject, median, change: subject - median })
    }
}

/// A report, with its add-on steps by what arrived in them.
struct Run<'a> {
    status: &'a Status,
    steps: BTreeMap<&'a str, &'a Addon>,
}

fn arrivals(addon: &Addon) -> impl Iterator<Item = &str> {
    addon.services.iter().chain(&addon.api_groups).map(String::as_str)
}

/// The step's name if all that arrived in it is `wanted`, or else the names of those arrivals that are.
fn named<'a>(step: &'a Addon, mut wanted: impl FnMut(&'a str) -> bool) -> Vec<String> {
    let names: Vec<String> = arrivals(step).filter(|name| wanted(name)).map(str::to_owned).collect();
    if names.len() == arrivals(step).count() { vec![step.name.clone()] } else { names }
}

impl<'a> Run<'a> {
    fn of(status: &'a Status) -> Self {
        Self {
            status,
            steps: status.addons.iter().flat_map(|addon| arrivals(addon).map(move |name| (name, addon))).collect(),
        }
    }

    /// When this run got what arrived in another run's step. Steps split and merge from run to run, so names would not do.
    fn reached(&self, step: &Addon) -> Option<Time> {
        arrivals(step).filter_map(|name| self.steps.get(name)).map(|own| own.last_seen).max()
    }

    /// Each with the milestone that it starts from.
    fn phases(&self) -> impl Iterator<Item = (&MilestoneName, &Phase)> {
        self.status.milestones.iter().map(|milestone| &milestone.name).zip(&self.status.phases)
    }

    fn furthest_milestone(&self) -> Option<&MilestoneName> {
        self.status.milestones.last().map(|milestone| &milestone.name)
    }

    fn failures(&self) -> BTreeSet<String> {
        let status = self.status;
        let failed = status.dependencies().filter(|it| it.failures.cause.is_some() || it.calls.total() > 0);
        let failed = failed.map(|entry| format!("{} {}", entry.kind.noun(), entry.name));
        let crashes = status.crashes().map(|(_, exit)| format!("crash {}", exit.reason));
        failed.chain(crashes).chain(status.storage.cause.iter().map(|cause| format!("etcd {cause}"))).collect()
    }
}

/// The most steps that came in the same order as they usually do. One that has moved would show as a loss and a gain.
fn in_usual_order(steps: Vec<(&Addon, Duration)>) -> Vec<&Addon> {
    // For each step, the longest such chain that ends in it, and the step before it there.
    let mut chains: Vec<(usize, Option<usize>)> = Vec::new();
    for (at, (_, usual)) in steps.iter().enumerate() {
        let before = (0..at).filter(|&earlier| steps[earlier].1 <= *usual).max_by_key(|&earlier| chains[earlier].0);
        chains.push((before.map_or(1, |before| chains[before].0 + 1), before));
    }
    let last = (0..steps.len()).max_by_key(|&at| chains[at].0);
    let mut chain: Vec<&Addon> = std::iter::successors(last, |&at| chains[at].1).map(|at| steps[at].0).collect();
    chain.reverse();
    chain
}

/// `None` if the runs have no span in common.
pub fn compare(subject: (&str, &Status), others: &[(&str, &Status)]) -> Option<Comparison> {
    let (own, runs) = (Run::of(subject.1), others.iter().map(|(_, status)| Run::of(status)).collect::<Vec<_>>());
    let is_usual = |count: usize| 2 * count > runs.len();
    let in_runs = |step: &Addon| runs.iter().filter(|run| run.reached(step).is_some()).count();
    // A report from Cluster API starts earlier than one from a log, so all count from a milestone that they share.
    let everywhere = |name: &&MilestoneName| runs.iter().all(|run| run.status.milestone(name).is_some());
    let milestones: Vec<&MilestoneName> = own.status.milestones.iter().map(|it| &it.name).filter(everywhere).collect();
    let origin = |run: &Run<'_>| run.status.milestone(milestones.first()?);

    let shared_steps: Vec<&Addon> = own.status.addons.iter().filter(|step| 2 * in_runs(step) >= runs.len()).collect();
    let usual_time = |step: &Addon| {
        Difference::of("", Duration::ZERO, runs.iter().filter_map(|run| Some(run.reached(step)? - origin(run)?)))
    };
    let shared_steps =
        in_usual_order(shared_steps.into_iter().filter_map(|step| Some((step, usual_time(step)?.median))).collect());
    let between = |before: Option<&Addon>, step: &Addon| {
        let span = |run: &Run<'_>| {
            Some(run.reached(step)? - before.map_or_else(|| origin(run), |before| run.reached(before))?)
        };
        let difference = Difference::of(&step.name, span(&own)?, runs.iter().filter_map(span))?;
        Some(Difference { after: before.map(|before| before.name.clone()), ..difference })
    };
    let befores = std::iter::once(None).chain(shared_steps.iter().copied().map(Some));
    let addons: Vec<Difference> =
        shared_steps.iter().zip(befores).filter_map(|(step, before)| between(before, step)).collect();
    let last_milestone = milestones.iter().max_by_key(|name| own.status.milestone(name))?;
    let to_milestone = |run: &Run<'_>| Some(run.status.milestone(last_milestone)? - origin(run)?);
    let to_milestone =
        Difference::of(last_milestone.as_str(), to_milestone(&own)?, runs.iter().filter_map(to_milestone));
    let to_step = shared_steps.last().and_then(|step| between(None, step));
    let shared =
        to_milestone.filter(|_| milestones.len() > 1).into_iter().chain(to_step).max_by_key(|it| it.subject)?;

    let last_shared = |run: &Run<'_>| shared_steps.iter().filter_map(|step| run.reached(step)).max();
    let beyond = |run: &Run<'_>, step: &Addon| Some(step.first_seen) > last_shared(run);
    let further: Vec<&Addon> =
        own.status.addons.iter().filter(|step| in_runs(step) == 0 && beyond(&own, step)).collect();
    let runs_having = |name: &str| runs.iter().filter(|run| run.steps.contains_key(name)).count();
    let new_addons = own.status.addons.iter().flat_map(|step| named(step, |name| runs_having(name) == 0)).collect();
    let (mut listed, mut gone_addons, mut unreached) = (BTreeSet::new(), Vec::new(), Vec::new());
    for (run, step) in runs.iter().flat_map(|run| run.status.addons.iter().map(move |step| (run, step))) {
        let gone =
            named(step, |name| !own.steps.contains_key(name) && is_usual(runs_having(name)) && listed.insert(name));
        if !gone.is_empty() && own.reached(step).is_none() && beyond(run, step) {
            unreached.push(step);
        }
        gone_addons.extend(gone);
    }

    let usual_milestone = runs
        .iter()
        .map(Run::furthest_milestone)
        .find(|name| is_usual(runs.iter().filter(|run| run.furthest_milestone() == *name).count()));
    let them = if others.len() == 1 { others[0].0 } else { "the others" };
    let unequal = match (own.furthest_milestone(), usual_milestone.flatten(), further.last(), unreached.last()) {
        (Some(own), Some(usual), ..) if own != usual => {
            Some(format!("{} got as far as {own}, {them} as far as {usual}", subject.0))
        }
        (.., Some(last)) => {
            Some(format!("{them} went on to {}, the last {}", text::count(unreached.len(), "more add-on"), last.name))
        }
        (.., Some(last), None) => Some(format!(
            "{} went on to {}, the last {}",
            subject.0,
            text::count(further.len(), "more add-on"),
            last.name
        )),
        _ => None,
    };
    let phases = own.phases().filter(|(_, phase)| unequal.is_none() || phase.name != PhaseName::Addons);
    let phases = phases.filter_map(|(from, phase)| {
        // Where a run lacks a milestone, its next phase covers two.
        let others =
            runs.iter().filter_map(|run| run.phases().find(|other| other.0 == from && other.1.name == phase.name));
        Difference::of(phase.name.as_str(), phase.duration, others.map(|(_, other)| other.duration))
    });
    let (own_failures, failures) = (own.failures(), runs.iter().map(Run::failures).collect::<Vec<_>>());
    let runs_with = |failure: &String| failures.iter().filter(|of_run| of_run.contains(failure)).count();
    let usual_failures: BTreeSet<String> =
        failures.iter().flatten().filter(|failure| is_usual(runs_with(failure))).cloned().collect();
    Some(Comparison {
        subject: subject.0.into(),
        others: others.iter().map(|(name, _)| (*name).into()).collect(),
        phases: phases.collect(),
        unequal,
        shared,
        addons,
        new_addons,
        gone_addons,
        new_failures: own_failures.iter().filter(|failure| runs_with(failure) == 0).cloned().collect(),
        gone_failures: usual_failures.difference(&own_failures).cloned().collect(),
    })
}
