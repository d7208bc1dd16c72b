//! The analysis on a clock of the test's own, as the operator drives it.

mod conditions;
mod properties;
mod timeline;
mod webhooks;

use bootwatch::analysis::Analysis;
use bootwatch::api::{ConditionType, Duration, Reason, Status, Time};
use bootwatch::facts::{Answer, Coverage, Extractor, Identity, Input, LogEvent, Moment, Observation};
use bootwatch::log::{Assembler, Calendar, Stamp};
use serde_json::Value;

const START: Time = Time::from_micros(1_800_000_000_000_000);
const POD: &str = "kube-apiserver-a";

fn at(seconds: i64) -> Time {
    START + Duration::seconds(seconds)
}

fn born(second: i64) -> Observation {
    Observation::Identity(Identity { uid: "uid".into(), created: at(second), skew: Duration::ZERO })
}

struct Cluster {
    analysis: Analysis,
    coverage: Coverage,
}

impl Cluster {
    fn new(spec: Value) -> Self {
        let coverage = Coverage {
            metrics: true,
            collections: [Answer::Found(()); 4],
            logs_caught_up: true,
            objects_caught_up: true,
            ..Coverage::of(Reason::Streaming, "")
        };
        Self { analysis: Analysis::new(serde_json::from_value(spec).unwrap()), coverage }
    }

    /// One that has been running for a year.
    fn old() -> Self {
        let mut cluster = Self::new(serde_json::json!({}));
        cluster.observe(born(-31_536_000));
        cluster
    }

    /// One whose kube-apiserver has just come up for the first time.
    fn booting(spec: Value) -> Self {
        let mut cluster = Self::new(spec);
        cluster.observe(born(2));
        cluster.start(POD, 0);
        cluster.service(3, "default/kubernetes");
        cluster.log(5, "quota admission added evaluator for: replicasets.apps");
        cluster
    }

    fn log_of(&mut self, pod: &str, time: Time, message: &str) {
        let line = format!("I{} 1 server.go:1] {message}", time.timestamp().strftime("%m%d %T.%6f"));
        Assembler::new(Calendar::near(time)).feed(line.as_bytes(), Stamp::None, &mut |record| {
            let moment = Some(Moment::at(time));
            self.analysis.apply(Input::Record { pod, moment, fact: Extractor::default().fact(record).as_ref() });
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

    fn observe(&mut self, observation: Observation) {
        self.analysis.apply(Input::Observation(&observation));
    }

    fn tell(&mut self, event: LogEvent) {
        self.analysis.apply(Input::Log { pod: POD, event: &event });
    }

    /// Its credential may look nothing up, so the log and the counters decide alone.
    fn status(&mut self, second: i64) -> Status {
        for question in self.analysis.needs(at(second)).lookups.questions {
            (0..2).for_each(|_| self.observe(Observation::LookedUp(question.clone(), Answer::Denied)));
        }
        self.analysis.apply(Input::Coverage(&self.coverage));
        self.analysis.evaluate(at(second)).0
    }

    /// `True/Reason`.
    fn verdict(&mut self, second: i64, r#type: ConditionType) -> String {
        let status = self.status(second);
        let condition = status.condition(&r#type).unwrap();
        format!("{}/{}", condition.status.as_str(), condition.reason)
    }
}

fn failure(name: &str, policy: &str, error: &str) -> String {
    let call = format!("Post \"https://hook.shop.svc:443/?timeout=10s\": {error}");
    format!(
        "Failed calling webhook, failing {policy} {name}: failed calling webhook \"{name}\": failed to call webhook: {call}"
    )
}
