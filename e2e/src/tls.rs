//! One CA for everything in the lab, and HTTPS servers with its certificates.

use std::net::SocketAddr;
use std::sync::{Arc, LazyLock};

use anyhow::Result;
use axum::Router;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::ServerConfig;
use tokio_rustls::rustls::crypto::ring;
use tokio_rustls::rustls::pki_types::PrivateKeyDer;
use tokio_rustls::server::TlsStream;

static CA: LazyLock<CertifiedIssuer<'static, KeyPair>> = LazyLock::new(|| {
    let mut params = CertificateParams::default();
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    params.distinguished_name.push(DnType::CommonName, "bootwatch lab");
    CertifiedIssuer::self_signed(params, KeyPair::generate().expect("a key")).expect("a CA")
});

/// As kubeconfigs and webhook configurations hold it.
pub fn ca_bundle() -> String {
    BASE64_STANDARD.encode(CA.pem())
}

/// For 127.0.0.1 and every Service in `default`.
pub fn serving_certificate() -> Result<(rcgen::Certificate, KeyPair)> {
    let key = KeyPair::generate()?;
    Ok((CertificateParams::new(["127.0.0.1".into(), "*.default.svc".into()])?.signed_by(&key, &CA)?, key))
}

pub fn kubeconfig(port: u16, token: &str) -> serde_json::Value {
    serde_json::json!({
        "apiVersion": "v1", "kind": "Config", "current-context": "lab",
        "contexts": [{"name": "lab", "context": {"cluster": "lab", "user": "lab", "namespace": "default"}}],
        "clusters": [{"name": "lab", "cluster": {"server": format!("https://127.0.0.1:{port}"), "certificate-authority-data": ca_bundle()}}],
        "users": [{"name": "lab", "user": {"token": token}}],
    })
}

/// Stops listening when it is dropped.
pub struct Server {
    pub port: u16,
    _tasks: JoinSet<()>,
}

struct Handshaken(mpsc::UnboundedReceiver<(TlsStream<TcpStream>, SocketAddr)>, SocketAddr);

impl axum::serve::Listener for Handshaken {
    type Io = TlsStream<TcpStream>;
    type Addr = SocketAddr;

    async fn accept(&mut self) -> (Self::Io, Self::Addr) {
        match self.0.recv().await {
            Some(accepted) => accepted,
            None => std::future::pending().await,
        }
    }

    fn local_addr(&self) -> std::io::Result<Self::Addr> {
        Ok(self.1)
    }
}

pub fn serve(host: &str, port: u16, routes: Router) -> Result<Server> {
    let (certificate, key) = serving_certificate()?;
    let key = PrivateKeyDer::Pkcs8(key.serialize_der().into());
    #[expect(deprecated, reason = "ring is what kube uses, and it builds without CMake")]
    let config = ServerConfig::builder_with_provider(Arc::new(ring::default_provider()))
        .with_safe_default_protocol_versions()?
        .with_no_client_auth()
        .with_single_cert(vec![certificate.der().clone()], key)?;
    let acceptor = TlsAcceptor::from(Arc::new(config));
    let (socket, address) = (TcpSocket::new_v4()?, SocketAddr::new(host.parse()?, port));
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    let (listener, mut tasks): (TcpListener, _) = (socket.listen(4096)?, JoinSet::new());
    let (handshaken, receiver) = mpsc::unbounded_channel();
    tasks.spawn(async move {
        while let Ok((stream, peer)) = listener.accept().await {
            stream.set_nodelay(true).ok();
            let (handshake, handshaken) = (acceptor.accept(stream), handshaken.clone());
            tokio::spawn(async move { handshaken.send((handshake.await.ok()?, peer)).ok() });
        }
    });
    tasks.spawn(async move { axum::serve(Handshaken(receiver, address), routes).await.unwrap_or_default() });
    Ok(Server { port, _tasks: tasks })
}
