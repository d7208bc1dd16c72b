//! The analysis on a clock of the test's own, as the operator drives it.

mod conditions;
mod properties;
mod timeline;
mod webhooks;

use bootwatch::analysis::{Analysis, Moment, Sight};
use bootwatch::api::{ConditionType, Duration, Reason, Status, Time};
use bootwatch::facts::{Extractor, Observation};
use bootwatch::log::{Assembler, Calendar, Stamp};
use serde_json::Value;

const START: Time = Time::from_micros(1_800_000_000_000_000);
const POD: &str = "kube-apiserver-a";

fn at(seconds: i64) -> Time {
    START + Duration::seconds(seconds)
}

struct Cluster {
    analysis: Analysis,
    sight: Sight,
}

impl Cluster {
    fn new(spec: Value) -> Self {
        let sight = Sight { metrics: true, nodes: true, caught_up: true, ..Sight::of(Reason::Streaming, "") };
        Self { analysis: Analysis::new(serde_json::from_value(spec).unwrap(), Status::default()), sight }
    }

    /// One that has been running for a year.
    fn old() -> Self {
        let mut cluster = Self::new(serde_json::json!({}));
        cluster.observe(0, Observation::Identity { uid: "old".into(), created: at(-31_536_000) });
        cluster
    }

    /// One whose kube-apiserver has just come up for the first time.
    fn booting(spec: Value) -> Self {
        let mut cluster = Self::new(spec);
        cluster.observe(2, Observation::Identity { uid: "new".into(), created: at(2) });
        cluster.start(POD, 0);
        cluster.service(3, "default/kubernetes");
        cluster.log(5, "quota admission added evaluator for: replicasets.apps");
        cluster
    }

    fn log_of(&mut self, pod: &str, time: Time, message: &str) {
        let line = format!("I{} 1 server.go:1] {message}", time.timestamp().strftime("%m%d %T.%6f"));
        let stream = self.analysis.stream_of(pod);
        Assembler::new(Calendar::near(time)).feed(line.as_bytes(), Stamp::None, &mut |record| {
            self.analysis.record(stream, Some(Moment::at(time)), Extractor::default().fact(record).as_ref());
        });
    }

    fn log(&mut self, second: i64, message: &str) {
        self.log_of(POD, at(second), message);
    }

    fn start(&mut self, pod: &str, second: i64) {
        self.log_of(pod, at(second), "Version: v1.29.4");
        self.log_of(pod, at(second + 1), "Serving securely on [::]:6443");
    }

    fn service(&mut self, second: i64, name: &str) {
        self.log(second, &format!("\"allocated clusterIPs\" service=\"{name}\""));
    }

    fn observe(&mut self, second: i64, observation: Observation) {
        self.analysis.observe(observation, at(second));
    }

    fn status(&mut self, second: i64) -> &Status {
        self.analysis.evaluate(at(second), &self.sight);
        self.analysis.status()
    }

    /// `True/Reason`.
    fn verdict(&mut self, second: i64, r#type: ConditionType) -> String {
        let condition = self.status(second).condition(&r#type).unwrap();
        format!("{}/{}", condition.status.as_str(), condition.reason)
    }
}

fn failure(name: &str, policy: &str, error: &str) -> String {
    let call = format!("Post \"https://hook.shop.svc:443/?timeout=10s\": {error}");
    format!(
        "Failed calling webhook, failing {policy} {name}: failed calling webhook \"{name}\": failed to call webhook: {call}"
    )
}
