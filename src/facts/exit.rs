//! From a process's last words to the reason for its exit.

use super::bytes::contains;
use crate::api::ExitReason::{self, *};

/// What to look for, the reason, and a sample. The first match decides.
#[rustfmt::skip]
const WORDINGS: &[(&str, ExitReason, &str)] = &[
    ("PostStartHook", PostStartHookFailed, r#"PostStartHook "scheduling/bootstrap-system-priority-classes" failed: timed out"#),
    ("address already in use", PortInUse, "failed to listen on 0.0.0.0:6443: bind: address already in use"),
    ("storage factory", EtcdUnavailable, "Error creating leases: error creating storage factory: context deadline exceeded"),
    ("storage backend", EtcdUnavailable, "Unable to create storage backend: config (&{ /registry}), err (connection refused)"),
    ("no such file or directory", MissingFile, "invalid argument \"/a\" for \"--tls-cert-file\" flag: open /a: no such file or directory"),
    ("is a directory", MissingFile, "read /etc/kubernetes/audit.yaml: is a directory"),
    (": permission denied", MissingFile, "open /etc/kubernetes/pki/sa.key: permission denied"),
    ("feature gate", BadFlag, "unrecognized feature gate: Example"),
    ("flag", BadFlag, "unknown flag: --example"),
    ("--", BadFlag, "[--etcd-servers must be specified]"),
    ("invalid argument", BadFlag, "invalid argument \"x\""),
    ("invalid port", BadFlag, "invalid port value 1: only zero is allowed"),
    ("admission-plugins", BadFlag, "enable-admission-plugins plugin \"Example\" is unknown"),
    ("admission plugin", BadFlag, "unknown admission plugin: Example"),
    ("authorization-mode", BadFlag, "authorization-mode \"Example\" is not a valid mode"),
    ("service-account-", BadFlag, "service-account-issuer is required"),
    ("service-cluster-ip-range", BadFlag, "service-cluster-ip-range[0] is not a valid cidr"),
    ("runtime-config", BadFlag, "runtime-config invalid key api"),
    ("does not take any arguments", BadFlag, "\"kube-apiserver\" does not take any arguments, got [\"x\"]"),
    ("emulation version", BadFlag, "emulation version 1.20 is not between [1.31, 1.34]"),
    ("etcd", EtcdUnavailable, "problem initializing API group: etcdserver: request timed out"),
];

pub fn reason_of(message: &[u8]) -> ExitReason {
    if message.starts_with(b"panic: ") || message.starts_with(b"fatal error: ") {
        return Panic;
    }
    // All that older versions say after 20 s without etcd.
    if message.trim_prefix(b"Error: ") == b"context deadline exceeded" {
        return EtcdUnavailable;
    }
    WORDINGS.iter().find(|(wording, ..)| contains(message, wording)).map_or(Fatal, |row| row.1.clone())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_row_decides_its_own_sample() {
        for (row, (wording, reason, sample)) in WORDINGS.iter().enumerate() {
            assert_eq!(WORDINGS.iter().position(|(wording, ..)| sample.contains(wording)), Some(row), "{wording}");
            assert_eq!(reason_of(sample.as_bytes()), *reason, "{sample}");
        }
    }

    #[test]
    fn other_last_words_are_a_panic_or_fatal() {
        assert_eq!(reason_of(b"panic: unknown flag"), Panic);
        assert_eq!(reason_of(b"Error: context deadline exceeded"), EtcdUnavailable);
        assert_eq!(reason_of(b"something else"), Fatal);
    }
}
