//! What a cluster that is not bootstrapped is seen to be waiting for.

use crate::analysis::addons::Addons;
use crate::analysis::context::Context;
use crate::api::{Reason, text};
use crate::facts::{Answer, Collection};

const MOST_NAMES: usize = 8;

/// How far the bootstrap is known to have got.
pub struct Progress<'a> {
    pub first_boot_logged: bool,
    pub api_ready: bool,
    pub controllers_active: bool,
    pub network_ready: bool,
    pub node_problem: &'a str,
}

pub enum Awaited {
    /// `what` completes "Waiting for".
    Seen { reason: Reason, what: String },
    /// Something is, and the evidence cannot show what.
    Unseen { reason: Reason, message: String },
    /// Only expected add-ons are left, which may well be there: the credential may not look for them.
    Hidden { message: String },
}

fn seen(reason: Reason, what: impl Into<String>) -> Awaited {
    Awaited::Seen { reason, what: what.into() }
}

fn api_server() -> Awaited {
    seen(Reason::WaitingForAPIServer, "kube-apiserver to become ready")
}

pub fn awaited(progress: &Progress<'_>, addons: &Addons, context: &Context) -> Awaited {
    let coverage = &context.coverage;
    if coverage.is_saved_log() {
        return in_saved_log(progress, addons, context);
    }
    if coverage.reason == Reason::WaitingForControlPlane {
        return seen(Reason::WaitingForControlPlane, "Cluster API to bring up the control plane");
    }
    if coverage.can_read(Collection::Nodes) {
        return in_cluster(progress, addons, context);
    }
    if coverage.has_logs() && !progress.api_ready && (progress.first_boot_logged || coverage.provisioning) {
        return api_server();
    }
    let message = match coverage.access_to(Collection::Nodes) {
        _ if !coverage.is_observed() => coverage.message.clone(),
        Answer::Denied => format!("The cluster's Nodes cannot be listed. Grant {}.", Collection::Nodes.permission()),
        _ => "The cluster's Nodes cannot be listed.".into(),
    };
    Awaited::Unseen { reason: Reason::NotObserved, message }
}

fn in_cluster(progress: &Progress<'_>, addons: &Addons, context: &Context) -> Awaited {
    let with_answer = |answer| addons.awaited(context).filter(move |name| addons.answer_for(name, context) == answer);
    let mut awaited = Vec::new();
    if !progress.network_ready {
        if !progress.controllers_active {
            awaited.push((Reason::WaitingForControllers, "the controller manager".into()));
        }
        awaited.push((Reason::WaitingForNetwork, format!("a Ready Node ({})", progress.node_problem)));
    }
    let missing = text::list(with_answer(Answer::Absent), MOST_NAMES);
    if !missing.is_empty() {
        awaited.push((Reason::WaitingForAddons, format!("the add-ons {missing}")));
    }
    let (reasons, things): (Vec<Reason>, Vec<String>) = awaited.into_iter().unzip();
    if let Some(first) = reasons.into_iter().next() {
        return seen(first, things.join(", and for "));
    }
    let mut permissions: Vec<_> = with_answer(Answer::Denied).map(|it| Collection::of_addon(it).permission()).collect();
    permissions.sort_unstable();
    permissions.dedup();
    if permissions.is_empty() {
        let names = text::list(addons.awaited(context), MOST_NAMES);
        let message = format!("The cluster has not said whether it has the add-ons {names}.");
        return Awaited::Unseen { reason: Reason::NotObserved, message };
    }
    let (names, permissions) = (text::list(with_answer(Answer::Denied), MOST_NAMES), permissions.join(" and "));
    Awaited::Hidden { message: format!("The credential may not look for the add-ons {names}. Grant {permissions}.") }
}

/// A saved log can show that the network is up, but not that it is missing.
fn in_saved_log(progress: &Progress<'_>, addons: &Addons, context: &Context) -> Awaited {
    let not_in_log = |message: &str| Awaited::Unseen { reason: Reason::NotInLog, message: message.into() };
    if !progress.first_boot_logged {
        not_in_log("The log does not show a first boot.")
    } else if progress.network_ready {
        seen(Reason::WaitingForAddons, format!("the add-ons {}", text::list(addons.awaited(context), MOST_NAMES)))
    } else if progress.controllers_active {
        not_in_log("The log does not show the network coming up. Only some CNIs leave a line in it.")
    } else if progress.api_ready {
        seen(Reason::WaitingForControllers, "the controller manager")
    } else {
        api_server()
    }
}
