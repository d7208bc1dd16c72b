//! One API server: objects, logs and `/metrics`, with faults on demand and a record of every request.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use axum::body::Body;
use axum::extract::Query;
use axum::response::{IntoResponse, Response};
use bootwatch::api::Time;
use bootwatch::cluster::Clock;
use bootwatch_lab::objects;
use bootwatch_lab::pod_log::PodLog;
use http::{Request, StatusCode, header};
use serde_json::{Value, json};
use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout_at};

use super::faults::{Fault, Rule, endless, matches, refusal};
use super::store::{Address, Selection, Store, merge};

#[derive(Default)]
struct State {
    store: Store,
    /// By the pod's `namespace/name`.
    logs: BTreeMap<String, PodLog>,
    /// Each series of `/metrics` with its value.
    series: BTreeMap<String, f64>,
    token: String,
    rules: Vec<Rule>,
    requests: Vec<String>,
    /// Of objects sent. Logs and metrics are not counted.
    bytes: usize,
    /// Watches that began before this say nothing more, and never end.
    silenced_at: Option<Instant>,
}

#[derive(Clone)]
pub struct Api {
    clock: Clock,
    state: Arc<Mutex<State>>,
    changes: watch::Sender<()>,
}

impl Api {
    pub fn new(clock: Clock) -> Self {
        let state = State { token: "admin".into(), ..State::default() };
        Self { clock, state: Arc::new(Mutex::new(state)), changes: watch::Sender::new(()) }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    pub fn now(&self) -> Time {
        self.clock.now()
    }

    pub fn changes(&self) -> watch::Receiver<()> {
        self.changes.subscribe()
    }

    fn put(&self, address: Address, object: Value) -> Value {
        self.changes.send_replace(());
        self.state().store.put(address, object, self.now())
    }

    /// Returns its path.
    pub fn create(&self, object: Value) -> String {
        let path = format!("{}/{}", objects::collection(&object), object["metadata"]["name"].as_str().unwrap());
        self.put(Address::of(&path).0, object);
        path
    }

    pub fn get(&self, path: &str) -> Option<Value> {
        self.state().store.get(&Address::of(path).0).cloned()
    }

    pub fn list(&self, path: &str) -> Vec<Value> {
        let selection = Selection { collection: Address::of(path).0, labels: Default::default() };
        self.state().store.list(&selection).into_iter().cloned().collect()
    }

    pub fn patch(&self, path: &str, patch: Value) {
        let mut object = self.get(path).unwrap();
        merge(&mut object, patch);
        self.put(Address::of(path).0, object);
    }

    pub fn delete(&self, path: &str) {
        self.changes.send_replace(());
        self.state().store.delete(Address::of(path).0);
    }

    /// `name` is `namespace/name`.
    pub fn add_pod(&self, name: &str, labels: Value, started_at: Time) -> PodLog {
        let log = PodLog::new(self.clock);
        self.state().logs.insert(name.into(), log.clone());
        self.create(objects::apiserver_pod(name, &labels, started_at.timestamp()));
        log
    }

    pub fn count(&self, series: &str, more: f64) {
        *self.state().series.entry(series.into()).or_default() += more;
    }

    /// The only token that is accepted from now on.
    pub fn accept_token(&self, token: &str) {
        self.state().token = token.into();
    }

    /// Every request with all the words of `pattern` in `METHOD /path?query`.
    pub fn fail(&self, pattern: &str, fault: Fault) {
        self.fail_times(usize::MAX, pattern, fault);
    }

    pub fn fail_times(&self, times: usize, pattern: &str, fault: Fault) {
        self.state().rules.push(Rule { pattern: pattern.into(), fault, times });
    }

    pub fn mend(&self) {
        self.state().rules.clear();
    }

    pub fn silence_watches(&self) {
        self.state().silenced_at = Some(Instant::now());
    }

    /// Those since the last call of [`Self::forget_requests`] that match `pattern`.
    pub fn requests(&self, pattern: &str) -> Vec<String> {
        self.state().requests.iter().filter(|request| matches(pattern, request)).cloned().collect()
    }

    pub fn bytes_sent(&self) -> usize {
        self.state().bytes
    }

    pub fn forget_requests(&self) {
        let mut state = self.state();
        state.requests.clear();
        state.bytes = 0;
    }

    pub async fn answer(self, token: &str, request: Request<Vec<u8>>) -> std::io::Result<Response> {
        let fault = self.admit(token, format!("{} {}", request.method(), request.uri()));
        // Time stands still while any task can run, so a loop of requests would never end if they took none.
        sleep(Duration::from_millis(2)).await;
        let mut response = match fault {
            None => self.serve(&request),
            Some(Fault::Status(code)) => refusal(code, json!({})),
            Some(Fault::Throttled(seconds)) => {
                ([(header::RETRY_AFTER, seconds)], refusal(429, json!({}))).into_response()
            }
            Some(Fault::NamespaceTerminating) => refusal(403, json!({"causes": [{"reason": "NamespaceTerminating"}]})),
            Some(Fault::Os(errno)) => return Err(std::io::Error::from_raw_os_error(errno)),
            Some(Fault::Slow(seconds)) => {
                sleep(Duration::from_secs(seconds)).await;
                self.serve(&request)
            }
            Some(Fault::Hanging) => std::future::pending().await,
            Some(Fault::AnswerLost) => {
                self.serve(&request);
                std::future::pending().await
            }
            Some(Fault::Endless(start)) => endless(start),
        };
        let date = self.now().timestamp().strftime("%a, %d %b %Y %T GMT").to_string();
        response.headers_mut().insert(header::DATE, date.parse().unwrap());
        Ok(response)
    }

    fn admit(&self, token: &str, request: String) -> Option<Fault> {
        let mut state = self.state();
        let rule = state.rules.iter_mut().find(|rule| rule.times > 0 && matches(&rule.pattern, &request));
        let fault = rule.map(|rule| {
            rule.times -= 1;
            rule.fault
        });
        state.requests.push(request);
        fault.or((token != state.token).then_some(Fault::Status(401)))
    }

    fn serve(&self, request: &Request<Vec<u8>>) -> Response {
        let (address, subresource) = Address::of(request.uri().path());
        let body = || serde_json::from_slice::<Value>(request.body()).unwrap();
        match (request.method().as_str(), request.uri().path(), subresource) {
            (_, "/version", _) => self.json(&json!({"gitVersion": "v1.34.3"})),
            (_, "/metrics", _) => {
                let lines = self.state().series.iter().map(|(name, value)| format!("{name} {value}\n")).collect();
                String::into_response(lines)
            }
            (_, _, "log") => self.log(&address, request),
            ("POST", ..) => self.post(address, body()),
            ("PUT", _, "status") => self.put_status(address, body()),
            _ if address.name.is_empty() => self.collection(address, request),
            (_, path, _) => self.get(path).map_or_else(|| refusal(404, json!({})), |object| self.json(&object)),
        }
    }

    fn json(&self, object: &Value) -> Response {
        let text = object.to_string();
        self.state().bytes += text.len();
        let chunks: Vec<_> = text.as_bytes().chunks(8192).map(|chunk| std::io::Result::Ok(chunk.to_vec())).collect();
        Body::from_stream(futures::stream::iter(chunks)).into_response()
    }

    fn log(&self, pod: &Address, request: &Request<Vec<u8>>) -> Response {
        let state = self.state();
        let Some(log) = state.store.get(pod).and(state.logs.get(&format!("{}/{}", pod.namespace, pod.name))) else {
            return refusal(404, json!({"kind": "pods"}));
        };
        let response = log.serve(Query::try_from_uri(request.uri()).unwrap().0);
        match response.status() {
            StatusCode::OK => response,
            from_kubelet => refusal(from_kubelet.as_u16(), json!({"kind": "pods/log"})),
        }
    }

    fn post(&self, collection: Address, mut object: Value) -> Response {
        object["metadata"]["namespace"] = collection.namespace.as_str().into();
        let address = Address { name: object["metadata"]["name"].as_str().unwrap().into(), ..collection };
        if self.state().store.get(&address).is_some() {
            return refusal(409, json!({}));
        }
        (StatusCode::CREATED, self.json(&self.put(address, object))).into_response()
    }

    fn put_status(&self, address: Address, mut sent: Value) -> Response {
        let Some(mut object) = self.state().store.get(&address).cloned() else { return refusal(404, json!({})) };
        if ["uid", "resourceVersion"].iter().any(|field| object["metadata"][field] != sent["metadata"][field]) {
            return refusal(409, json!({}));
        }
        object["status"] = sent["status"].take();
        self.json(&self.put(address, object))
    }

    fn collection(&self, collection: Address, request: &Request<Vec<u8>>) -> Response {
        let Query(query) = Query::<BTreeMap<String, String>>::try_from_uri(request.uri()).unwrap();
        let labels = query.get("labelSelector").map_or_default(|selector| selector.parse().unwrap());
        let selection = Selection { collection, labels };
        if query.contains_key("watch") {
            let timeout = Duration::from_secs(query["timeoutSeconds"].parse().unwrap());
            return self.watch(selection, query["resourceVersion"].parse().unwrap(), timeout);
        }
        // The watch cache takes no limit.
        let limit = query.get("limit").filter(|_| query.get("resourceVersion").is_none_or(|version| version != "0"));
        let limit = limit.map_or(usize::MAX, |limit| limit.parse().unwrap());
        let first = query.get("continue").map_or(0, |token| token.parse().unwrap());
        let list = {
            let store = &self.state().store;
            let all = store.list(&selection);
            let page: Vec<_> = all.iter().skip(first).take(limit).collect();
            let next = Some(first + page.len()).filter(|&next| next < all.len());
            let next = next.map_or_default(|next| next.to_string());
            json!({"items": page, "metadata": {"resourceVersion": store.version().to_string(), "continue": next}})
        };
        self.json(&list)
    }

    fn watch(&self, selection: Selection, version: usize, timeout: Duration) -> Response {
        let began = Instant::now();
        let next = move |(api, selection, version): (Self, Selection, usize)| async move {
            loop {
                let mut changes = api.changes();
                if api.state().silenced_at >= Some(began) {
                    std::future::pending::<()>().await;
                }
                if began.elapsed() >= timeout {
                    return None;
                }
                let events = api.state().store.events_after(version, &selection);
                if !events.is_empty() {
                    let version = api.state().store.version();
                    api.state().bytes += events.len();
                    return Some((std::io::Result::Ok(events), (api, selection, version)));
                }
                timeout_at(began + timeout, changes.changed()).await.ok();
            }
        };
        Body::from_stream(futures::stream::unfold((self.clone(), selection, version), next)).into_response()
    }
}
