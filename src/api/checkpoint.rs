//! What the analysis has to remember besides its findings.

use std::collections::BTreeMap;

use super::{Calls, Duration, Exit, Milestone, Source, Time, status_part};

status_part! {
    /// The timeline's own state.
    TimelineState {
        /// When the timeline closed. What it holds does not change after that.
        closed_at: Option<Time>,
        /// When the cluster was bootstrapped, if that is known.
        bootstrapped_at: Option<Time>,
        /// Whether it was seen to be unfinished after its deadline.
        missed_deadline: bool,
        /// Whether a log showed the cluster's first boot.
        first_boot_logged: bool,
        /// When kube-system was created.
        born_at: Option<Time>,
        /// Whether it was seen waiting for a Node while it was new.
        saw_waiting: bool,
        /// Whether a Ready Node was seen with the cloud provider's taint.
        saw_taint: bool,
        /// Whether a usable Node has been seen.
        node_ready: bool,
        /// Why no Node is usable, in the Nodes' own words.
        node_problem: String,
        /// Times that may become milestones. Dropped once the timeline is final.
        candidates: Vec<Milestone>,
        /// Services and API groups by name, until the timeline closes.
        arrivals: BTreeMap<String, Arrival>,
        /// When each of expectedAddons appeared.
        expected: BTreeMap<String, Arrival>,
    }
}

status_part! {
    /// When something first appeared.
    Arrival {
        /// The time.
        time: Time,
        /// Log or API.
        source: Source,
    }
}

status_part! {
    /// State that is saved along with findings, and is no reason for a write by itself.
    Checkpoint {
        /// Each pod's log.
        streams: Vec<Stream>,
        /// Each kube-apiserver process's counters, least recently scraped first.
        scrapes: Vec<Baseline>,
        /// Processes that started up to this time may have been counted and forgotten.
        forgotten_until: Option<Time>,
        /// The newest Services, oldest first.
        recent_services: Vec<RecentService>,
    }
}

status_part! {
    /// One pod's log.
    Stream {
        /// The pod.
        pod: String,
        /// The last line that the findings include.
        cursor: Option<Cursor>,
        /// How far the node's clock is behind the operator's.
        skew: Duration,
        /// Whether the pod has gone.
        gone: bool,
        /// Whether the next record belongs to the pod's newest listed process.
        in_process: bool,
        /// When a webhook call last failed or was slow.
        last_slow_call: Option<Time>,
        /// The webhook that last rejected a request of the newest process, while it may explain a crash.
        last_rejection: Option<Rejection>,
        /// Slow requests that a webhook failure may yet explain.
        pending_traces: Vec<PendingTrace>,
        /// The end of the pod's last container, as the kubelet tells it.
        termination: Option<Termination>,
    }
}

status_part! {
    /// A line of a pod's log. Stamps have nanoseconds, so it also tells containers apart.
    #[derive(Copy)]
    Cursor {
        /// The kubelet's stamp on the line, to the microsecond.
        time: Time,
        /// The stamp's remaining nanoseconds.
        nanos: u16,
        /// How many lines in a row, up to this one, have that stamp.
        lines: u32,
        /// The latest stamp before it, if the clock has stepped back since.
        stepped_back_from: Option<Time>,
    }
}

status_part! {
    /// A request that a failing webhook rejected.
    Rejection {
        /// The webhook.
        webhook: String,
        /// When.
        time: Time,
    }
}

status_part! {
    /// A slow request.
    #[derive(Copy)]
    PendingTrace {
        /// When it ended.
        ended_at: Time,
        /// That time on the operator's clock.
        seen_at: Time,
        /// How long it took.
        duration: Duration,
        /// Whether it waited on storage.
        storage: bool,
    }
}

status_part! {
    /// The end of a container.
    Termination {
        /// When it had started.
        started_at: Time,
        /// How it ended.
        exit: Option<Exit>,
        /// Whether the kubelet is backing off from restarting it.
        crash_looping: bool,
    }
}

status_part! {
    /// One process's counters at its latest scrape.
    Baseline {
        /// The process's start, which tells replicas and restarts apart.
        process_start: Time,
        /// When it was scraped.
        scraped_at: Time,
        /// The counters of the webhooks that have failed.
        webhooks: BTreeMap<String, WebhookCounters>,
        /// etcd requests slower than each of 1, 2, 3, 5, 10, 15 and 30 seconds.
        slow_etcd_requests: Vec<u64>,
    }
}

status_part! {
    /// One webhook's counters.
    #[derive(Copy)]
    WebhookCounters {
        /// Failed calls.
        failed: Calls,
        /// Calls that it answered.
        succeeded: u64,
    }
}

status_part! {
    /// A Service that was just created.
    RecentService {
        /// namespace/name.
        name: String,
        /// When.
        time: Time,
    }
}
