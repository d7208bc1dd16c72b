//! Which records are facts. A new wording is one row of [`RULES`], with its sample.
//!
//! Rules match at the start of a message, so text that a record merely quotes cannot pass for one.

use std::sync::LazyLock;

use memchr::memmem::Finder;

use super::bytes::{contains, first_word, split_once, starts_with};
use super::cause::Failure;
use super::etcd::etcd_cause_of;
use super::exit;
use super::fact::Fact;
use super::trace::Trace;
use crate::api::{Cause, ExitReason, MilestoneName, Policy};
use crate::log::{Origin, Record};

/// The text that a rule reads.
#[derive(Clone, Copy)]
enum Reads {
    /// The message after the rule's start.
    Rest,
    /// The whole message.
    Message,
    /// The same as `Rest`, but with its escapes, for a rule that wants only the first word of a long text.
    Start,
    Error,
    Service,
}
use Reads::{Error, Message, Rest, Service, Start};

struct Rule {
    start: &'static str,
    reads: Reads,
    fact: for<'a> fn(&'a [u8]) -> Option<Fact<'a>>,
    /// A line after its time, and how the fact from it begins when debug-printed.
    #[cfg_attr(not(test), expect(dead_code))]
    sample: (&'static str, &'static str),
}

const fn rule(
    start: &'static str,
    reads: Reads,
    fact: for<'a> fn(&'a [u8]) -> Option<Fact<'a>>,
    sample: (&'static str, &'static str),
) -> Rule {
    Rule { start, reads, fact, sample }
}

#[rustfmt::skip]
const RULES: &[Rule] = &[
    rule("FLAG: --admission-control=", Rest, |_| Some(Fact::Starting), (r#"flags.go:1] FLAG: --admission-control="[]""#, "Starting")),
    rule("FLAG: --v=", Rest, verbosity, (r#"flags.go:1] FLAG: --v="2""#, "TracesEnabled")),
    rule("external host was not specified", Rest, |_| Some(Fact::Starting), ("options.go:1] external host was not specified, using 127.0.0.1", "Starting")),
    rule("Version: v", Message, |text| Some(Fact::Version(first_word(&text[9..]))), ("server.go:1] Version: v1.34.3", "Version")),
    rule("Serving securely on", Rest, |_| Some(Fact::Serving), ("secure_serving.go:1] Serving securely on [::]:6443", "Serving")),
    rule("created PriorityClass system-", Rest, |_| Some(Fact::FirstBoot), ("storage_scheduling.go:1] created PriorityClass system-node-critical with value 2000001000", "FirstBoot")),
    rule("Resetting endpoints for master service", Rest, |text| (!text.ends_with(b"[]")).then_some(Fact::Published), (r#"lease.go:1] Resetting endpoints for master service "kubernetes" to [192.0.2.1]"#, "Published")),
    rule("allocated clusterIPs", Service, |name| name.contains(&b'/').then_some(Fact::Service(name)), (r#"alloc.go:1] "allocated clusterIPs" service="a/b" clusterIPs={"IPv4":"10.0.0.9"}"#, "Service")),
    rule("Adding GroupVersion ", Rest, |text| Some(first_word(text)).filter(|group| is_added_group(group)).map(Fact::ApiGroup), ("handler.go:1] Adding GroupVersion cert-manager.io v1 to ResourceManager", "ApiGroup")),
    rule("quota admission added evaluator for: ", Rest, evaluator, ("controller.go:1] quota admission added evaluator for: replicasets.apps", "Reached(ControllersActive)")),
    rule("Failed calling webhook, failing open ", Rest, |text| failed_call(text, Policy::Open), (r#"dispatcher.go:1] Failed calling webhook, failing open a.b.c: failed calling webhook "a.b.c": failed to call webhook: Post "https://a/": EOF"#, "WebhookFailed")),
    rule("Failed calling webhook, failing closed ", Rest, |text| failed_call(text, Policy::Closed), (r#"dispatcher.go:1] Failed calling webhook, failing closed a.b.c: failed calling webhook "a.b.c": Post https://a/: context canceled"#, "WebhookCanceled")),
    rule("Failed evaluating match conditions, failing closed ", Rest, match_condition, ("webhook.go:1] Failed evaluating match conditions, failing closed a.b.c: no such key: x", "WebhookFailed")),
    rule("Context canceled when calling webhook ", Rest, |text| Some(Fact::WebhookCanceled { name: first_word(text), counted_as: None }), ("dispatcher.go:1] Context canceled when calling webhook a.b.c", "WebhookCanceled")),
    rule("Context Canceled when calling webhook ", Rest, |text| Some(Fact::WebhookCanceled { name: first_word(text), counted_as: None }), ("dispatcher.go:1] Context Canceled when calling webhook a.b.c", "WebhookCanceled")),
    rule("rejected by webhook ", Start, denial, (r#"dispatcher.go:1] rejected by webhook "a.b.c": failed calling webhook "d.e.f": EOF"#, "Denied")),
    rule("Trace[", Rest, |text| Trace::of(text).map(Fact::Slow), (r#"trace.go:1] Trace[1]: "Get" url:/api (total time: 501ms): Trace[1]: [0.5s] [0.5s] END"#, "Slow(Read(501ms))")),
    rule("failed to prepare current and previous objects: ", Rest, conversion, ("watcher.go:1] failed to prepare current and previous objects: conversion webhook for a.b/v1, Kind=C failed: no", "ConversionFailed")),
    rule("cacher ", Rest, conversion, ("cacher.go:1] cacher (cs.a.b): unexpected ListAndWatch error: failed to list a.b/v2, Kind=C: conversion webhook for a.b/v1, Kind=C failed: no; reinitializing...", "ConversionFailed")),
    rule("unexpected ListAndWatch error", Rest, conversion, ("cacher.go:1] unexpected ListAndWatch error: conversion webhook for a.b/v1, Kind=C failed: no", "ConversionFailed")),
    rule("storage/cacher.go", Rest, conversion, ("reflector.go:1] storage/cacher.go:/a.b/cs: failed to list a.b/v2, Kind=C: conversion webhook for a.b/v1, Kind=C returned invalid response: no", "ConversionFailed")),
    rule("Warning: watch ended with error", Error, conversion, (r#"reflector.go:1] "Warning: watch ended with error" type="x" err="conversion webhook for a.b/v1, Kind=C failed: no""#, "ConversionFailed")),
    rule("Failed to watch", Error, conversion, (r#"reflector.go:1] "Failed to watch" err="conversion webhook for a.b/v1, Kind=C failed: no""#, "ConversionFailed")),
    rule("apiserver received an error that is not an metav1.Status: ", Rest, unexpected_error, (r#"status.go:1] apiserver received an error that is not an metav1.Status: rpctypes.EtcdError{code:0xe, desc:"etcdserver: no leader"}"#, "EtcdFailed { cause: NoLeader")),
    rule("watch chan error: ", Rest, |text| etcd_failure(text).filter(|_| is_from_etcd(text)), ("watcher.go:1] watch chan error: etcdserver: no leader", "EtcdFailed")),
    rule("etcd: endpoint (", Rest, |text| etcd_failure(split_once(text, b"compact failed: ")?.1), ("compact.go:1] etcd: endpoint ([a]) compact failed: etcdserver: leader changed", "EtcdFailed")),
    rule("Failed to update lease", Error, |text| etcd_failure(text).filter(|_| is_from_etcd(text)), (r#"controller.go:1] "Failed to update lease" err="etcdserver: mvcc: database space exceeded""#, "EtcdFailed { cause: NoSpace")),
    rule("[core] ", Rest, grpc_dial, (r#"logging.go:1] [core] [Channel #1]grpc: addrConn.createTransport failed to connect to {Addr: "127.0.0.1:2379"}. Err: connection error: desc = "connect: connection refused""#, "EtcdFailed { cause: ConnectionRefused")),
    rule("grpc: addrConn.createTransport", Message, grpc_dial, (r#"clientconn.go:1] grpc: addrConn.createTransport failed to connect to {https://127.0.0.1:2379 0}. Err :connection error: desc = "i/o timeout". Reconnecting..."#, "EtcdFailed { cause: Timeout")),
    rule("Shutting down kubernetes service endpoint reconciler", Rest, |_| Some(Fact::Exit { reason: ExitReason::Shutdown, message: &[], bare: false }), ("controller.go:1] Shutting down kubernetes service endpoint reconciler", "Exit { reason: Shutdown")),
    rule("command failed", Error, fatal, (r#"run.go:1] "command failed" err="unknown flag: --x""#, "Exit { reason: BadFlag")),
    // The JSON format has no severity, so the usual fatal records are also known by their words.
    rule("Error creating leases: ", Message, fatal, ("instance.go:1] Error creating leases: error creating storage factory: context deadline exceeded", "Exit { reason: EtcdUnavailable")),
    rule("PostStartHook ", Message, |text| fatal(text).filter(|_| contains(text, "\" failed: ")), (r#"hooks.go:1] PostStartHook "a" failed: b"#, "Exit { reason: PostStartHookFailed")),
];

/// Rules by the first byte of their start.
static BY_FIRST_BYTE: LazyLock<[Vec<&Rule>; 128]> = LazyLock::new(|| {
    std::array::from_fn(|byte| RULES.iter().filter(|rule| usize::from(rule.start.as_bytes()[0]) == byte).collect())
});
static CONVERSION: LazyLock<Finder<'_>> = LazyLock::new(|| Finder::new("conversion webhook for "));
static ECHO: LazyLock<Finder<'_>> = LazyLock::new(|| Finder::new("failed calling "));

/// Turns records into facts.
#[derive(Debug, Default)]
pub struct Extractor {
    scratch: Vec<u8>,
}

impl Extractor {
    pub fn fact<'a>(&'a mut self, record: &Record<'a>) -> Option<Fact<'a>> {
        let scratch = &mut self.scratch;
        match record.origin {
            Origin::Klog => {}
            Origin::EtcdClient => return etcd_failure(record.error().unescaped(scratch)),
            Origin::Fatal if !record.error().bytes.is_empty() => return fatal(record.error().unescaped(scratch)),
            Origin::Fatal => return fatal(record.message.unescaped(scratch)),
            Origin::Bare => {
                let message = record.message.bytes.trim_ascii_end();
                let reason = exit::reason_of(message);
                // kubectl's own errors start so too, and end up in the file that it was writing.
                let is_vague = message.starts_with(b"error: ") && reason == ExitReason::Fatal;
                return (!is_vague).then_some(Fact::Exit { reason, message, bare: true });
            }
        }
        let message = record.message.bytes;
        let rules = BY_FIRST_BYTE.get(usize::from(*message.first()?))?;
        let Some(rule) = rules.iter().find(|rule| starts_with(message, rule.start)) else {
            let is_check = record.file.ends_with(b"available_controller.go");
            return is_check.then(|| availability_check(record.message.unescaped(scratch))).flatten();
        };
        let text = match rule.reads {
            Rest => &record.message.unescaped(scratch)[rule.start.len()..],
            Start => &message[rule.start.len()..],
            Message => record.message.unescaped(scratch),
            Error => record.error().unescaped(scratch),
            Service => record.service().unescaped(scratch),
        };
        // Other components in the same file or binary print their version too.
        (rule.fact)(text.trim_ascii_end())
            .filter(|fact| !matches!(fact, Fact::Version(_)) || record.file == b"server.go")
    }

    /// The failed call that a record with no fact of its own mentions, unless `is_known` says to pass its webhook over.
    pub fn echo<'a>(&'a mut self, record: &Record<'a>, is_known: impl Fn(&[u8]) -> bool) -> Option<Fact<'a>> {
        let (text, at) = [|it: &Record<'a>| it.message, Record::error].iter().find_map(|part| {
            let text = part(record);
            Some((text, ECHO.find(text.bytes)?))
        })?;
        let name = split_once(&text.bytes[at..], b"\"")?.1;
        let name = &name[..memchr::memchr2(b'"', b'\\', name)?];
        if is_known(name) || contains(&text.bytes[..at], "denied the request") {
            return None;
        }
        let closed = contains(&text.bytes[..at], "Internal error occurred");
        let text = text.unescaped(&mut self.scratch);
        let line = text[ECHO.find(text)?..].split(|&byte| byte == b'\n').next()?;
        let policy = if closed { Policy::Closed } else { Policy::Open };
        let error = call_error(line.trim_ascii_end());
        let failure = Failure::of(error).filter(|_| !contains(error, ": context canceled"));
        Some(Fact::WebhookEcho { name, policy, failure })
    }
}

/// Whether a record comes from a source file that only the kubelet, the scheduler, kube-proxy or a controller has.
pub fn is_from_another_component(record: &Record<'_>) -> bool {
    let starts =
        ["kubelet", "controllermanager", "leaderelection", "schedule", "proxier", "pod_workers", "kuberuntime"];
    let more =
        ["reconciler_common", "operation_generator", "garbagecollector", "replica_set", "node_lifecycle", "main.go"];
    starts.iter().chain(&more).any(|start| record.file.starts_with(start.as_bytes()))
}

/// False for the groups that Kubernetes itself serves.
pub fn is_added_group(group: &[u8]) -> bool {
    const BUILT_IN: &[&str] = &[
        "admissionregistration",
        "apidiscovery",
        "apiextensions",
        "apiregistration",
        "authentication",
        "authorization",
        "certificates",
        "coordination",
        "discovery",
        "events",
        "flowcontrol.apiserver",
        "internal.apiserver",
        "lifecycle",
        "networking",
        "node",
        "rbac.authorization",
        "resource",
        "scheduling",
        "storage",
        "storagemigration",
    ];
    let is_built_in = |stem: &[u8]| BUILT_IN.iter().any(|name| name.as_bytes() == stem);
    // An added group must have a dot, which also rules out the core group's version standing in its place.
    group.contains(&b'.') && !group.strip_suffix(b".k8s.io").is_some_and(is_built_in)
}

/// `"NAME": ...`, in which the quotes may be escaped.
fn denial(text: &[u8]) -> Option<Fact<'_>> {
    let quoted = split_once(text, b"\"")?.1;
    Some(Fact::Denied { name: &quoted[..memchr::memchr2(b'"', b'\\', quoted)?] })
}

fn verbosity(level: &[u8]) -> Option<Fact<'_>> {
    (!matches!(level, b"\"0\"" | b"\"1\"")).then_some(Fact::TracesEnabled)
}

/// An evaluator is added when the first object of its kind is created.
fn evaluator(text: &[u8]) -> Option<Fact<'_>> {
    match first_word(text) {
        b"replicasets.apps" | b"controllerrevisions.apps" => Some(Fact::Reached(MilestoneName::ControllersActive)),
        b"ciliumendpoints.cilium.io" => Some(Fact::Reached(MilestoneName::NetworkReady)),
        _ => None,
    }
}

/// `NAME: failed calling webhook "NAME": failed to call webhook: ERROR`, in which the middle parts vary by version.
fn failed_call(text: &[u8], policy: Policy) -> Option<Fact<'_>> {
    let (name, error) = named(text)?;
    Some(match Failure::of(call_error(error)) {
        Some(failure) => Fact::WebhookFailed { name, policy, failure },
        None => Fact::WebhookCanceled { name, counted_as: Some(policy) },
    })
}

fn named(text: &[u8]) -> Option<(&[u8], &[u8])> {
    let word = first_word(text);
    Some((word.strip_suffix(b":")?, text.get(word.len() + 1..).unwrap_or_default()))
}

fn call_error(mut text: &[u8]) -> &[u8] {
    if text.starts_with(b"failed calling ") {
        text = split_once(text, b": ").map_or(&[], |(_, error)| error);
    }
    text.trim_prefix(b"failed to call webhook: ")
}

fn match_condition(text: &[u8]) -> Option<Fact<'_>> {
    let (name, message) = named(text)?;
    let failure = Failure { cause: Cause::MatchConditionError, service_host: &[], message };
    Some(Fact::WebhookFailed { name, policy: Policy::Closed, failure })
}

/// `conversion webhook for GROUP/VERSION, Kind=KIND failed: ERROR`, or `... returned` something invalid.
fn conversion(text: &[u8]) -> Option<Fact<'_>> {
    let text = &text[CONVERSION.find(text)? + CONVERSION.needle().len()..];
    let (group, rest) = split_once(text, b"/")?;
    let rest = split_once(rest, b"Kind=")?.1;
    let kind = first_word(rest);
    let outcome = rest[kind.len()..].trim_ascii_start();
    let outcome = outcome.trim_suffix(b"; reinitializing...");
    let failure = match outcome.strip_prefix(b"failed") {
        Some(error) => Failure::of_conversion(error.trim_prefix(b": "))?,
        None if outcome.starts_with(b"returned") => {
            Failure { cause: Cause::BadResponse, service_host: &[], message: outcome }
        }
        None => Failure { cause: Cause::Unknown, service_host: &[], message: outcome },
    };
    Some(Fact::ConversionFailed { group, kind, failure })
}

/// The error's Go value, and in most versions its text after that.
fn unexpected_error(text: &[u8]) -> Option<Fact<'_>> {
    let said = memchr::memmem::rfind(text, b"}: ").map(|at| &text[at + 3..]);
    let quoted = || split_once(text, b":\"").map(|(_, rest)| rest.trim_suffix(b"\"}"));
    let error = said.or_else(quoted)?;
    if error.starts_with(CONVERSION.needle()) {
        return conversion(error);
    }
    // Tunnels and KMS plugins speak gRPC too, and their errors end up in the same line.
    let names_etcd = ["etcdserver: ", ":2379", "kine.sock"].iter().any(|name| contains(error, name));
    etcd_failure(error).filter(|_| is_from_etcd(error) && names_etcd)
}

fn is_from_etcd(error: &[u8]) -> bool {
    error.starts_with(b"etcdserver: ") || error.starts_with(b"rpc error: ")
}

fn etcd_failure(message: &[u8]) -> Option<Fact<'_>> {
    Some(Fact::EtcdFailed { cause: etcd_cause_of(message).filter(|_| !message.is_empty())?, message })
}

fn grpc_dial(text: &[u8]) -> Option<Fact<'_>> {
    let (address, error) = split_once(split_once(text, b"createTransport failed")?.1, b"Err")?;
    let error = split_once(error, b"\"").map_or(error, |(_, quoted)| quoted);
    let error = error.trim_suffix(b". Reconnecting...");
    let fact = etcd_failure(error.trim_suffix(b"\""))?;
    // KMS plugins, konnectivity and tracing collectors are dialled through gRPC too.
    let is_socket = (contains(address, ".sock") || contains(error, "dial unix")) && !contains(text, "kine");
    (!is_socket && !contains(address, ":4317") && !contains(address, "konnectivity")).then_some(fact)
}

/// `NAME failed with: ERROR`.
fn availability_check(text: &[u8]) -> Option<Fact<'_>> {
    let name = first_word(text);
    let error = text[name.len()..].strip_prefix(b" failed with: ")?.trim_ascii_end();
    Some(Fact::ApiServiceFailed { name, failure: Failure::of_availability_check(error)? })
}

fn fatal(message: &[u8]) -> Option<Fact<'_>> {
    Some(Fact::Exit { reason: exit::reason_of(message), message, bare: false })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::api::Time;
    use crate::log::{Assembler, Calendar, Stamp};

    fn fact_of(line: &str) -> String {
        let mut found = String::new();
        let line = format!("I0102 15:04:05.000000 1 {line}");
        Assembler::new(Calendar::until(Time::now())).feed(line.as_bytes(), Stamp::None, &mut |record| {
            found = Extractor::default().fact(record).map_or_default(|fact| format!("{fact:?}"));
        });
        found
    }

    #[test]
    fn every_rule_reads_its_own_sample() {
        for Rule { start, sample: (line, fact), .. } in RULES {
            assert!(line.contains(start), "{line}");
            assert!(fact_of(line).starts_with(fact), "{line} gave {}", fact_of(line));
        }
    }

    #[test]
    fn an_availability_check_is_known_by_its_file() {
        let check = r#"v1.a.b failed with: failing or missing response from https://x/: Get \"https://x/\": EOF"#;
        let fact = fact_of(&format!(r#"remote_available_controller.go:1] "Unhandled Error" err="{check}""#));
        assert!(fact.starts_with("ApiServiceFailed") && fact.contains("ConnectionClosed"), "{fact}");
    }

    #[test]
    fn routine_lines_are_no_facts() {
        for line in [
            "available_controller.go:1] v1.a.b failed with: Operation cannot be fulfilled on apiservices",
            "controller.go:1] loading OpenAPI spec for \"v1.a.b\" failed with: OpenAPI spec does not exist",
            "handler.go:1] Adding GroupVersion  v1 to ResourceManager",
            "handler.go:1] Adding GroupVersion networking.k8s.io v1 to ResourceManager",
            "controllermanager.go:1] Version: v1.25.0",
            "status.go:1] apiserver received an error that is not an metav1.Status: &status.Error{s:(*status.Status)(0xc0)}: rpc error: code = Unavailable desc = No agent available",
            "lease.go:1] Resetting endpoints for master service \"kubernetes\" to []",
            "watcher.go:1] watch chan error: etcdserver: mvcc: required revision has been compacted",
            "status.go:1] apiserver received an error that is not an metav1.Status: context.deadlineExceededError{}: context deadline exceeded",
            "logging.go:1] [core] grpc: addrConn.createTransport failed to connect to {Addr: \"/kms.sock\"}. Err: desc = \"connection refused\"",
        ] {
            assert_eq!(fact_of(line), "", "{line}");
        }
    }
}
