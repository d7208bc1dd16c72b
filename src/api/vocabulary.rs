//! The words that a status uses. Each is an open string, so an older version can read and keep a newer one's.

use std::borrow::Cow;
use std::fmt;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::time::{Duration, Time};

macro_rules! vocabulary {
    ($(#[$meta:meta])* $name:ident { $($(#[$attribute:ident])? $word:ident: $meaning:literal,)* }) => {
        $(#[$meta])*
        #[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum $name {
            $(#[doc = $meaning] $(#[$attribute])? $word,)*
            /// A word from another version.
            Other(Box<str>),
        }

        impl $name {
            /// Every word that this version knows, with its meaning.
            pub const ALL: &[(Self, &str)] = &[$((Self::$word, $meaning)),*];

            pub fn as_str(&self) -> &str {
                match self {
                    $(Self::$word => stringify!($word),)*
                    Self::Other(word) => word,
                }
            }
        }

        impl From<&str> for $name {
            fn from(word: &str) -> Self {
                match word {
                    $(stringify!($word) => Self::$word,)*
                    other => Self::Other(other.into()),
                }
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(self.as_str())
            }
        }

        impl Serialize for $name {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.serialize_str(self.as_str())
            }
        }

        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                Ok(String::deserialize(deserializer)?.as_str().into())
            }
        }

        impl JsonSchema for $name {
            fn schema_name() -> Cow<'static, str> {
                stringify!($name).into()
            }

            fn json_schema(_: &mut SchemaGenerator) -> Schema {
                json_schema!({"type": "string", "maxLength": 64})
            }
        }
    };
}

vocabulary! {
    /// The points of a bootstrap, in their usual order.
    MilestoneName {
        ClusterCreated: "The Cluster API `Cluster` was created.",
        #[default] Started: "The first kube-apiserver process logged its first record, or its container started.",
        Serving: "kube-apiserver began to listen.",
        APIReady: "The `default/kubernetes` Service was created, which follows the first ready `/readyz` at once.",
        ControllersActive: "The first ReplicaSet or ControllerRevision, or else the `default/default` ServiceAccount, was created.",
        NetworkReady: "The CNI created its first pod endpoint, or else a Node was Ready without the cloud provider's `uninitialized` taint.",
    }
}

vocabulary! {
    /// The spans between milestones.
    PhaseName {
        Provisioning: "Ends at `Started`.",
        APIServerStart: "Ends at `Serving`.",
        APIServerInit: "Ends at `APIReady`.",
        Controllers: "Ends at `ControllersActive`.",
        Network: "Ends at `NetworkReady`.",
        #[default] Addons: "Ends when the last add-on arrives.",
    }
}

vocabulary! {
    /// Where a time came from.
    Source {
        Log: "kube-apiserver's log, to the microsecond.",
        API: "An object in the cluster, to the second.",
        Metrics: "kube-apiserver's `/metrics`, dated by the scrape.",
        #[default] Unknown: "Not recorded.",
    }
}

vocabulary! {
    /// How a webhook or an aggregated API that has failed stands now.
    State {
        Installing: "Its first failures, soon after it was installed, all with causes that an install explains.",
        Failing: "Any other failure, or its backend is still missing after `installGrace`.",
        Recovered: "The failures stopped, and calls succeed or the missing backend has ready endpoints.",
        Quiet: "No failure for `quietPeriod`, and no evidence either way.",
        Removed: "Its configuration is gone.",
        #[default] Unknown: "It has failed, and it is too early to tell whether that is over: the cluster has not answered, or it is in no list.",
    }
}

vocabulary! {
    /// What a run of failures did to the requests.
    FailedAs {
        #[default] Closed: "They were rejected.",
        Open: "They went on without the webhook.",
        Both: "Some of each, as when two configurations use one name.",
    }
}

vocabulary! {
    /// What the logs show of why the API did not answer.
    OutageCause {
        Crashed: "A kube-apiserver crashed at that time.",
        KeptRunning: "A kube-apiserver ran throughout, so it hung or could not be reached.",
        #[default] Unseen: "No log that could be read shows why. A crash loop that ends with an edit of the manifest leaves none.",
    }
}

vocabulary! {
    /// Why a call to a webhook, an aggregated API or etcd failed.
    Cause {
        ServiceNotFound: "The Service does not exist.",
        NoEndpoints: "The Service has no ready endpoint.",
        ConnectionRefused: "Nothing listens at the address.",
        Unreachable: "The control plane has no route to the address, or may not use it.",
        Timeout: "No answer in time, at any stage of the call.",
        DNSFailure: "The host name did not resolve.",
        CertificateUntrusted: "The serving certificate is not signed by the configured CA.",
        CertificateExpired: "The serving certificate has expired.",
        CertificateNotYetValid: "The serving certificate's validity has not begun.",
        CertificateNameMismatch: "The serving certificate is for another name.",
        TLSHandshake: "The two sides could not agree on TLS.",
        ConnectionClosed: "The connection broke before the answer came.",
        ProxyFailure: "A proxy or tunnel on the way failed.",
        BadResponse: "The answer was an HTTP error or not a valid response.",
        Misconfigured: "The configuration cannot be used as it stands.",
        MatchConditionError: "A `matchConditions` expression failed, which rejects the request.",
        ConversionRejected: "The conversion webhook answered with an error.",
        NoSpace: "etcd's database has reached its quota.",
        NoLeader: "etcd has no leader.",
        LeaderChanged: "etcd's leader changed during a request.",
        ClientCertificateRejected: "etcd refused kube-apiserver's client certificate.",
        #[default] Unknown: "The error is not one that bootwatch knows, or only a counter shows the failure.",
    }
}

vocabulary! {
    /// Why a kube-apiserver process ended.
    ExitReason {
        Shutdown: "A clean stop. Not a crash.",
        EtcdUnavailable: "It could not reach etcd.",
        BadFlag: "A flag, a value or a feature gate was refused.",
        MissingFile: "A file that a flag names is missing or unreadable.",
        PortInUse: "Its port was taken.",
        PostStartHookFailed: "A start-up hook failed.",
        Panic: "A Go panic.",
        OOMKilled: "The kernel killed it for its memory use.",
        Killed: "Its container ended with an error and the log shows no reason.",
        #[default] Fatal: "Any other fatal error.",
    }
}

vocabulary! {
    /// The conditions of a report. The last five are faults: True is bad.
    ConditionType {
        #[default] Observed: "The evidence is being read.",
        Bootstrapped: "The network and every expected add-on came up. It stays True.",
        WebhookFailingClosed: "An admission or conversion webhook that rejects requests is `Failing`.",
        WebhookFailingOpen: "An admission webhook that gets skipped is `Failing`.",
        StorageDegraded: "Within `quietPeriod`: an etcd error, a stall or etcd request of 5 s, or stalls that add up to 15 s.",
        APIServerCrashing: "Within `quietPeriod`, a process ended abnormally or one pod restarted three times.",
        APIServiceUnavailable: "An aggregated API is `Failing` its availability check.",
    }
}

vocabulary! {
    /// A condition's reason. A fault that is True gives its cause or exit reason instead.
    Reason {
        Streaming: "`Observed` True: every kube-apiserver's log is being read.",
        Partial: "`Observed` True: some replica's log is not being read.",
        MetricsOnly: "`Observed` True: no log can be read, and `/metrics` stands in.",
        SavedLog: "`Observed` True: the report was made from a saved log.",
        #[default] Connecting: "`Observed` Unknown: the first look at the cluster is not finished.",
        WaitingForControlPlane: "`Observed` and `Bootstrapped` False: Cluster API has not brought up a control plane yet.",
        Unreachable: "`Observed` False: the cluster, or both its log and its metrics, cannot be reached.",
        Forbidden: "`Observed` False: the credential is refused, or lacks a permission.",
        Throttled: "`Observed` False: the cluster answers with 429.",
        TwoClusters: "`Observed` False: two clusters answer at one address, so neither is read.",
        OperatorLimit: "`Observed` False: the operator has run out of file descriptors. It says nothing of the cluster.",
        KubeconfigInvalid: "`Observed` False: the Secret is missing, or its kubeconfig is unusable or unsafe.",
        NotPermitted: "`Observed` False: the spec asks for something that a report in this namespace may not read.",
        Suspended: "`Observed` False: `spec.suspend` is set, or the `Cluster` is paused.",
        Deleting: "`Observed` False: the `Cluster` is being deleted.",
        Complete: "`Bootstrapped` True.",
        WaitingForAPIServer: "`Bootstrapped` False: kube-apiserver is not ready.",
        WaitingForControllers: "`Bootstrapped` False: the controller manager has done nothing yet.",
        WaitingForNetwork: "`Bootstrapped` False: no Node is Ready and initialised.",
        WaitingForAddons: "`Bootstrapped` False: some of `expectedAddons` have not appeared.",
        DeadlineExceeded: "`Bootstrapped` False: still waiting after `deadline`.",
        NotInLog: "`Bootstrapped` Unknown: the saved log cannot show it.",
        NotObserved: "Unknown: the evidence for this condition is not being read.",
        NotLogged: "Unknown: neither this log nor metrics could show it.",
        Installing: "A fault is False: the failures so far are those of an install.",
        Quiet: "A fault is False: it has not recurred for `quietPeriod`.",
        Recovered: "A fault is False: evidence shows that it is over.",
        Removed: "A fault is False: what failed has been removed.",
        NoFailures: "A fault is False: none has been seen.",
        Stalled: "`StorageDegraded` True: etcd is slow, without an error.",
        Restarting: "`APIServerCrashing` True: a pod keeps restarting, without a crash in its log.",
    }
}

impl ConditionType {
    pub const FAULTS: [Self; 5] = [
        Self::WebhookFailingClosed,
        Self::WebhookFailingOpen,
        Self::StorageDegraded,
        Self::APIServerCrashing,
        Self::APIServiceUnavailable,
    ];
}

impl FailedAs {
    pub fn of(open: bool, closed: bool) -> Option<Self> {
        match (open, closed) {
            (true, true) => Some(Self::Both),
            (true, false) => Some(Self::Open),
            (false, true) => Some(Self::Closed),
            (false, false) => None,
        }
    }
}

impl Source {
    /// Of two tellings of one event, the one with the lower rank is believed. The log's time is the exact one, but if
    /// it is minutes later than an object's, it tells of a restart.
    pub fn rank(&self, time: Time) -> Time {
        if *self == Self::Log { time } else { time + Duration::minutes(2) }
    }
}

impl MilestoneName {
    /// The phase that this milestone ends.
    pub fn ends(&self) -> Option<PhaseName> {
        match self {
            Self::Started => Some(PhaseName::Provisioning),
            Self::Serving => Some(PhaseName::APIServerStart),
            Self::APIReady => Some(PhaseName::APIServerInit),
            Self::ControllersActive => Some(PhaseName::Controllers),
            Self::NetworkReady => Some(PhaseName::Network),
            Self::ClusterCreated | Self::Other(_) => None,
        }
    }
}

impl Cause {
    /// Whether registering a webhook before its pod runs is enough to cause this.
    pub fn explained_by_install(&self) -> bool {
        matches!(
            self,
            Self::ServiceNotFound
                | Self::NoEndpoints
                | Self::ConnectionRefused
                | Self::Unreachable
                | Self::CertificateUntrusted
        )
    }

    /// Whether the fault lies on the way to the backend, where one fault hits many backends.
    pub fn is_network(&self) -> bool {
        matches!(self, Self::Timeout | Self::Unreachable | Self::ProxyFailure | Self::DNSFailure)
    }
}

impl State {
    pub fn is_active(&self) -> bool {
        matches!(self, Self::Installing | Self::Failing)
    }
}
