//! A real etcd and kube-apiserver, with a Node whose kubelet is the lab's.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;

use anyhow::{Context, Result, ensure};
use axum::extract::{Path, Query, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use jiff::Timestamp;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::api::Api;
use crate::pod_log::{self, PodLog};
use crate::process::{Process, free_port, run};
use crate::{objects, tls, tools, until};

pub const POD: &str = "kube-system/kube-apiserver-lab";
/// Each is its own token. Only `admin` starts with any permission.
const USERS: [&str; 3] = ["admin", "first", "second"];

#[derive(Clone, Default)]
pub struct Options {
    /// As on a managed cluster.
    pub no_pod: bool,
    pub no_crd: bool,
    /// More flags for kube-apiserver.
    pub flags: Vec<String>,
}

type Logs = Arc<Mutex<BTreeMap<String, PodLog>>>;

/// A kube-apiserver process.
pub struct ApiServer {
    pub process: Process,
    pub port: u16,
    relay: JoinHandle<()>,
}

pub struct Lab {
    pub api: Api,
    /// kube-apiserver's own.
    pub log: PodLog,
    pub port: u16,
    pub started_at: Timestamp,
    /// The first time that `/readyz` was seen to answer 200.
    pub ready_at: Timestamp,
    pub options: Options,
    pub apiserver: Option<ApiServer>,
    pub etcd: Option<Process>,
    controllers: Option<Process>,
    etcd_port: u16,
    logs: Logs,
    kubelet: tls::Server,
    folder: TempDir,
}

impl Lab {
    pub async fn start() -> Result<Self> {
        Self::start_with(Options::default()).await
    }

    pub async fn start_with(options: Options) -> Result<Self> {
        let folder = tempfile::Builder::new().prefix("bootwatch-lab-").tempdir()?;
        let (certificate, key) = tls::serving_certificate()?;
        let port = free_port();
        let tokens = USERS
            .map(|user| format!("{user},{user},{user},{}\n", if user == "admin" { "system:masters" } else { "lab" }));
        let files = [
            ("serving.crt", certificate.pem()),
            ("serving.key", key.serialize_pem()),
            ("serving.pub", key.public_key_pem()),
            ("tokens.csv", tokens.concat()),
        ];
        files.iter().try_for_each(|(name, content)| fs::write(folder.path().join(name), content))?;
        USERS
            .iter()
            .try_for_each(|user| fs::write(folder.path().join(user), tls::kubeconfig(port, user).to_string()))?;
        let logs = Logs::default();
        let routes = axum::Router::new().route("/containerLogs/{namespace}/{pod}/{container}", get(container_logs));
        let mut lab = Self {
            api: Api::connect(tls::kubeconfig(port, "admin")).await?,
            kubelet: tls::serve("127.0.0.1", free_port(), routes.with_state(Arc::clone(&logs)))?,
            log: PodLog::default(),
            started_at: Timestamp::now(),
            ready_at: Timestamp::now(),
            etcd_port: free_port(),
            apiserver: None,
            etcd: None,
            controllers: None,
            port,
            options,
            logs,
            folder,
        };
        lab.create_cluster().await?;
        Ok(lab)
    }

    /// Starts from an empty etcd. Called again, it makes a new cluster at the same address.
    pub async fn create_cluster(&mut self) -> Result<()> {
        self.stop_apiserver("KILL").await?;
        (self.etcd, self.controllers) = (None, None);
        fs::remove_dir_all(self.path("etcd")).ok();
        let (client, peer) =
            (format!("http://127.0.0.1:{}", self.etcd_port), format!("http://127.0.0.1:{}", free_port()));
        let mut etcd = self.command(tools::kubernetes("etcd")?, "etcd.log")?;
        etcd.args([
            "--data-dir=etcd",
            "--unsafe-no-fsync",
            "--listen-client-urls",
            &client,
            "--advertise-client-urls",
            &client,
            "--listen-peer-urls",
            &peer,
        ]);
        self.etcd = Some(Process::start(&mut etcd)?);
        until(30, async || Ok(std::net::TcpStream::connect(("127.0.0.1", self.etcd_port))?))
            .await
            .context("etcd does not start")?;
        self.log.next_container(true);
        self.start_apiserver().await?;
        let status = json!({
            "addresses": [{"type": "InternalIP", "address": "127.0.0.1"}],
            "daemonEndpoints": {"kubeletEndpoint": {"Port": self.kubelet.port}},
            "conditions": objects::node_readiness(false),
        });
        self.api.create(objects::object("v1", "Node", "lab", json!({"status": status}))).await?;
        if !self.options.no_pod {
            self.add_pod(POD, json!({"component": "kube-apiserver"}), &self.log).await?;
        }
        if !self.options.no_crd {
            self.api.define(serde_yaml::from_str(include_str!("../../crds/bootstrapreports.yaml"))?).await?;
        }
        Ok(())
    }

    fn command(&self, program: PathBuf, log: &str) -> Result<Command> {
        let mut command = Command::new(program);
        command.current_dir(self.folder.path()).stdout(Stdio::null()).stderr(File::create(self.path(log))?);
        Ok(command)
    }

    /// Another process on the same etcd, which writes to `log`.
    pub fn spawn_apiserver(&self, port: u16, log: &PodLog) -> Result<ApiServer> {
        let mut command = Command::new(tools::kubernetes("kube-apiserver")?);
        command.current_dir(self.folder.path()).stderr(Stdio::piped()).args([
            &format!("--etcd-servers=http://127.0.0.1:{}", self.etcd_port),
            &format!("--secure-port={port}"),
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none",
            "--tls-cert-file=serving.crt",
            "--tls-private-key-file=serving.key",
            "--service-account-issuer=https://lab.invalid",
            "--service-account-key-file=serving.pub",
            "--service-account-signing-key-file=serving.key",
            "--service-cluster-ip-range=10.96.0.0/16",
            "--token-auth-file=tokens.csv",
            "--authorization-mode=RBAC",
            "--disable-admission-plugins=ServiceAccount",
            "--kubelet-preferred-address-types=InternalIP",
            // Without it, a webhook's ClusterIP would be dialled.
            "--enable-aggregator-routing",
            "--shutdown-send-retry-after",
        ]);
        let mut process = Process::start(command.args(&self.options.flags))?;
        let (errors, log) = (process.0.stderr.take().context("no pipe")?, log.clone());
        let relay = std::thread::spawn(move || {
            BufReader::new(errors).split(b'\n').map_while(Result::ok).for_each(|line| log.write(line))
        });
        Ok(ApiServer { process, port, relay })
    }

    pub async fn start_apiserver(&mut self) -> Result<()> {
        self.started_at = Timestamp::now();
        self.apiserver = Some(self.spawn_apiserver(self.port, &self.log)?);
        until(90, async || self.api.text("/readyz").await).await.with_context(|| self.log.text())?;
        self.ready_at = Timestamp::now();
        until(20, async || self.api.get("/api/v1/namespaces/default/services/kubernetes").await).await.map(drop)
    }

    /// Its container ends, and the next process writes to a new one.
    pub async fn stop_apiserver(&mut self, signal: &str) -> Result<()> {
        let Some(apiserver) = self.apiserver.take() else { return Ok(()) };
        apiserver.process.signal(signal)?;
        apiserver.ended().await?;
        self.log.next_container(false);
        Ok(())
    }

    /// A real kube-controller-manager with the few controllers that need no kubelet.
    pub fn start_controllers(&mut self) -> Result<()> {
        let mut command = self.command(tools::kubernetes("kube-controller-manager")?, "controllers.log")?;
        command.args([
            "--kubeconfig=admin",
            "--secure-port=0",
            "--leader-elect=false",
            "--controllers=serviceaccount,deployment,garbagecollector",
        ]);
        self.controllers = Some(Process::start(&mut command)?);
        Ok(())
    }

    /// `name` is `namespace/name`.
    pub async fn add_pod(&self, name: &str, labels: Value, log: &PodLog) -> Result<String> {
        self.logs.lock().expect("no panic").insert(name.into(), log.clone());
        self.api.create(objects::apiserver_pod(name, &labels, self.started_at)).await
    }

    pub async fn make_node_ready(&self) -> Result<()> {
        self.api
            .patch("/api/v1/nodes/lab/status", json!({"status": {"conditions": objects::node_readiness(true)}}))
            .await
            .map(drop)
    }

    /// A file in the lab's folder. Each user's kubeconfig is named after the user.
    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn kubeconfig(&self, user: &str) -> Value {
        tls::kubeconfig(self.port, user)
    }

    /// `program`, set up to act as the admin and to leave nothing in the user's home.
    pub fn client(&self, program: PathBuf, args: &[&str]) -> Command {
        let mut command = Command::new(program);
        command.args(args).env("KUBECONFIG", self.path("admin")).env("HOME", self.folder.path());
        command
    }

    pub async fn kubectl(&self, args: &[&str]) -> Result<String> {
        run(self.client(tools::kubernetes("kubectl")?, args)).await
    }

    pub async fn bootwatch(&self, args: &[&str]) -> Result<String> {
        run(self.client(tools::bootwatch()?, args)).await
    }

    pub async fn wait_for_line(&self, text: &str) -> Result<()> {
        until(60, async || {
            ensure!(self.log.text().contains(text), "no line has {text}");
            Ok(())
        })
        .await
    }
}

impl ApiServer {
    /// Waits until it has ended and all of its log is written.
    pub async fn ended(mut self) -> Result<()> {
        self.process.ended(90).await?;
        self.relay.join().ok().context("the log's relay panicked")
    }
}

async fn container_logs(
    State(logs): State<Logs>,
    Path(path): Path<(String, String, String)>,
    Query(query): Query<pod_log::Query>,
) -> Response {
    let (namespace, pod, container) = path;
    let log = logs.lock().expect("no panic").get(&format!("{namespace}/{pod}")).cloned();
    log.filter(|_| container == "kube-apiserver").map_or(StatusCode::NOT_FOUND.into_response(), |log| log.serve(query))
}
