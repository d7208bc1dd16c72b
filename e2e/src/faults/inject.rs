//! The faults.
//!
//! Most are left to pile up. Before one that destroys lines, the report has to hold those lines, or the truth would be
//! unknown.

use anyhow::{Context, Result};
use bootwatch::api::{State, Status};
use jiff::SignedDuration;
use serde_json::json;

use super::flow::CLOSED_HOOK;
use super::{PATIENCE, REPORT, Run};
use crate::api::{read_up_to, report_path, webhook};
use crate::pod_log::{Mode, Upset};
use crate::{Operator, lines, objects, pause, until, webhooks};

#[derive(Clone, Copy, Debug)]
pub enum Fault {
    OperatorKilled,
    Failover,
    FrozenLeader,
    SecondWriter,
    ManagementDown,
    WritesRefused,
    Follow(Upset),
    Kubelet(Mode),
    Rotation,
    RotationLosingLines,
    ContainerRestart,
    ManifestEdited,
    MirrorPodRecreated,
    SpecEdited,
    ReportDeleted,
    CredentialsReplaced,
    Upgrade,
    ClockStep,
    ClusterRecreated,
}
use Fault::*;

/// With how often each comes in a thousand.
pub const FAULTS: &[(Fault, usize)] = &[
    (OperatorKilled, 150),
    (Failover, 6),
    (FrozenLeader, 4),
    (SecondWriter, 20),
    (ManagementDown, 5),
    (WritesRefused, 25),
    (Follow(Upset::End), 70),
    (Follow(Upset::Break), 90),
    (Follow(Upset::EndMidLine), 90),
    (Follow(Upset::Stall), 40),
    (Follow(Upset::Repeat), 50),
    (Kubelet(Mode::Status(400)), 35),
    (Kubelet(Mode::Status(404)), 35),
    (Kubelet(Mode::Status(500)), 35),
    (Kubelet(Mode::ErrorText), 35),
    (Kubelet(Mode::Silent), 30),
    (Kubelet(Mode::Truncating), 50),
    (Kubelet(Mode::CrashLoop), 15),
    (Rotation, 15),
    (RotationLosingLines, 12),
    (ContainerRestart, 15),
    (ManifestEdited, 8),
    (MirrorPodRecreated, 25),
    (SpecEdited, 80),
    (ReportDeleted, 8),
    (CredentialsReplaced, 25),
    (Upgrade, 4),
    (ClockStep, 20),
    (ClusterRecreated, 3),
];

impl Run {
    pub(super) async fn inject(&mut self, fault: Fault) -> Result<()> {
        let (index, moment) = (self.random.usize(..3), 0.1 + self.random.f64() * 0.5);
        let (pod, log) = self.flow.replica(index);
        let pod_path = format!("/api/v1/namespaces/kube-system/pods/{pod}");
        self.serial += 1;
        match fault {
            OperatorKilled => {
                let leader = self.leader().await?;
                self.operators[leader].process.signal("KILL")?;
                self.operators[leader] = self.operator(leader)?;
            }
            Failover => {
                let leader = self.leader().await?;
                // Just after its start it would not have its signal handler yet.
                self.operators[leader].wait_for_metric("bootwatch_leader", &[], 1.).await?;
                self.operators.remove(leader).stop().await?;
                self.operators[0].wait_for_metric("bootwatch_leader", &[], 1.).await?;
                self.operators.insert(leader, self.operator(leader)?);
            }
            FrozenLeader => {
                let leader = self.leader().await?;
                self.operators[leader].process.signal("STOP")?;
                self.operators[1 - leader].wait_for_metric("bootwatch_leader", &[], 1.).await?;
                self.settle().await?;
                self.operators[leader].process.signal("CONT")?;
                self.operators[leader].wait_for_metric("bootwatch_leader", &[], 0.).await?;
            }
            SecondWriter => {
                let _unelected = Operator::start(&self.management, &[])?;
                pause(1. + moment).await;
            }
            ManagementDown => {
                for operator in &self.operators {
                    until(PATIENCE, async || operator.get("/readyz").await).await?;
                }
                self.management.stop_apiserver("KILL").await?;
                self.management.start_apiserver().await?;
            }
            WritesRefused => {
                let mut refusing = webhooks::configuration("refuse.example.com", webhooks::CLOSED, webhooks::url(1));
                refusing["webhooks"][0]["objectSelector"] = json!({});
                refusing["webhooks"][0]["rules"] = json!([{"apiGroups": ["bootwatch.dev"], "apiVersions": ["*"], "resources": ["*/status"], "operations": ["*"]}]);
                let path = self.management.api.create(refusing).await?;
                pause(1. + moment).await;
                self.management.api.delete(&path).await?;
            }
            Follow(upset) => log.upset(upset),
            ContainerRestart | Kubelet(Mode::CrashLoop) => {
                // The previous container goes, and the one that ends has lines that nobody has read.
                self.with_replica_read(index, || ()).await?;
                log.set_mode(Mode::Status(500));
                log.upset(Upset::End);
                pause(moment).await;
                self.flow.pause(index);
                if !matches!(fault, ContainerRestart) {
                    log.end_container();
                    log.set_mode(Mode::CrashLoop);
                    pause(moment).await;
                }
                log.next_container(false);
                log.set_mode(Mode::Serving);
                log.write(lines::start(log.now()));
                self.flow.resume(index);
            }
            Kubelet(mode) => {
                log.set_mode(mode);
                log.upset(Upset::End);
                pause(moment).await;
                log.set_mode(Mode::Serving);
            }
            Rotation => self.with_replica_read(index, || log.rotate()).await?,
            RotationLosingLines => {
                self.flow.pause(index);
                let last_read = read_up_to(&self.settle().await?, &pod);
                log.set_mode(Mode::Silent);
                log.upset(Upset::End);
                log.write(lines::failure(log.now(), CLOSED_HOOK, true));
                log.rotate();
                log.upset(Upset::End);
                log.set_mode(Mode::Serving);
                self.flow.resume(index);
                let has_gap =
                    |status: &Status| status.gaps.iter().any(|gap| gap.pod == pod && Some(gap.after) == last_read);
                self.management.api.status_where(REPORT, PATIENCE, has_gap).await.context("no gap is reported")?;
                self.gaps_checked += 1;
            }
            ManifestEdited => {
                let edit = || {
                    log.next_container(true);
                    log.write(lines::start(log.now()));
                };
                self.with_replica_read(index, edit).await?;
            }
            MirrorPodRecreated => {
                self.workload.api.delete(&pod_path).await?;
                log.upset(Upset::End);
                pause(moment).await;
                self.workload
                    .add_pod(&format!("kube-system/{pod}"), json!({"component": "kube-apiserver"}), &log)
                    .await?;
            }
            SpecEdited => drop(
                self.management
                    .api
                    .patch(&report_path(REPORT), json!({"spec": {"deadline": format!("{}m", 30 + self.serial)}}))
                    .await?,
            ),
            ReportDeleted => {
                self.management.api.delete(&report_path(REPORT)).await?;
                pause(moment).await;
                self.check_events().await?;
                self.flow.recount();
                self.create_report().await?;
            }
            CredentialsReplaced => {
                let old = self.user;
                self.user = if old == "first" { "second" } else { "first" };
                self.workload.api.create(objects::binding(self.user, "cluster-admin")).await?;
                let secret = objects::labelled_secret("default/workload", &self.workload.kubeconfig(self.user));
                self.management.api.patch("/api/v1/namespaces/default/secrets/workload", secret).await?;
                self.workload
                    .api
                    .delete(&format!("/apis/rbac.authorization.k8s.io/v1/clusterrolebindings/{old}"))
                    .await?;
                log.upset(Upset::End);
            }
            Upgrade => {
                for _ in 0..3 {
                    self.add_replica().await?;
                    let (pod, log) = self.flow.replica(0);
                    self.flow.pause(0);
                    self.settle().await?;
                    self.flow.remove(0);
                    log.write(lines::shutdown(log.now()));
                    log.end_container();
                    self.workload.api.delete(&format!("/api/v1/namespaces/kube-system/pods/{pod}")).await?;
                }
            }
            ClockStep => self.step_clock(index).await?,
            ClusterRecreated => {
                self.settle().await?;
                self.flow.clear();
                self.check_events().await?;
                self.workload.create_cluster().await?;
                self.furnish_workload().await?;
            }
        }
        Ok(())
    }

    /// Runs `fault` while the report holds all of a replica's log, and the other two keep writing.
    async fn with_replica_read(&self, index: usize, fault: impl FnOnce()) -> Result<()> {
        self.flow.pause(index);
        self.settle().await?;
        fault();
        self.flow.resume(index);
        Ok(())
    }

    async fn step_clock(&mut self, index: usize) -> Result<()> {
        let (name, minutes) = (format!("clock-{}.example.com", self.serial), [-10, 0, 10][self.random.usize(..3)]);
        self.workload.api.create(webhooks::configuration(&name, webhooks::CLOSED, webhooks::url(1))).await?;
        self.settle().await?;
        self.flow.between_entries(index, |log| {
            log.set_skew(SignedDuration::from_mins(minutes));
            log.write(lines::failure(log.now(), &name, true));
        });
        let is_raised = |status: &Status| webhook(status, &name).failures.state == State::Failing;
        self.management
            .api
            .status_where(REPORT, PATIENCE, is_raised)
            .await
            .context("a live failure raised nothing")
            .map(drop)
    }

    async fn leader(&self) -> Result<usize> {
        until(PATIENCE, async || {
            let lease =
                self.management.api.get("/apis/coordination.k8s.io/v1/namespaces/default/leases/bootwatch").await?;
            Ok(lease["spec"]["holderIdentity"]
                .as_str()
                .and_then(|it| it.strip_prefix("operator-"))
                .context("nobody leads")?
                .parse()?)
        })
        .await
    }
}
