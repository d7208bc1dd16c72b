//! A kubeconfig from a Secret. kube would run its plugins and read its files, so a new one is built from the safe parts.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use kube::Config;
use kube::config::{KubeConfigOptions, Kubeconfig};
use serde_json::{Map, Value, json};

const SAFE_IN_CLUSTER: [&str; 3] = ["server", "certificate-authority-data", "tls-server-name"];
const SAFE_IN_USER: [&str; 3] = ["client-certificate-data", "client-key-data", "token"];
const REFUSED_IN_CLUSTER: [&str; 3] = ["certificate-authority", "insecure-skip-tls-verify", "proxy-url"];
#[rustfmt::skip]
const REFUSED_IN_USER: [&str; 11] = [
    "exec", "auth-provider", "tokenFile", "client-certificate", "client-key", "as", "as-uid", "as-groups",
    "as-user-extra", "username", "password",
];

/// Never holds any of the kubeconfig's own text.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Invalid {
    #[error("it is not a kubeconfig in YAML or JSON")]
    Syntax,
    #[error("it is over 256 KiB, deeply nested, or built from YAML aliases")]
    Bulky,
    #[error("it lacks {0}")]
    Missing(&'static str),
    #[error("it sets {0}, and only a server, an inline CA, and an inline token or client certificate are accepted")]
    Refused(&'static str),
    #[error("its server must be an https URL without a user name")]
    Server,
    #[error("its certificate-authority-data, client-certificate-data, client-key-data or token cannot be used")]
    Credentials,
}

/// `encoded` is in base64, as a Secret holds it.
pub async fn safe_config(encoded: &str) -> Result<Config, Invalid> {
    let text = BASE64_STANDARD.decode(encoded).map_err(|_| Invalid::Syntax)?;
    let safe: Kubeconfig = serde_json::from_value(safe_parts(&text)?).map_err(|_| Invalid::Credentials)?;
    let config = Config::from_custom_kubeconfig(safe, &KubeConfigOptions::default()).await;
    let mut config = config.map_err(|_| Invalid::Credentials)?;
    // The operator's own HTTPS_PROXY is not for a tenant to use.
    config.proxy_url = None;
    Ok(config)
}

/// Whether parsing it could take far more memory or time than its size suggests.
fn is_bulky(text: &[u8]) -> bool {
    let count = |bytes: &[u8]| text.iter().filter(|byte| bytes.contains(byte)).count();
    text.len() > 256 * 1024 || count(b"[{") > 1000 || count(b"&") > 0 && count(b"*") > 4
}

fn safe_parts(text: &[u8]) -> Result<Value, Invalid> {
    if is_bulky(text) {
        return Err(Invalid::Bulky);
    }
    let document = serde_yaml::from_slice::<Value>(text).ok().filter(Value::is_object).ok_or(Invalid::Syntax)?;
    let named = |list: &str, name: &Value| match document[list].as_array()?.as_slice() {
        [only] if !is_set(name) => Some(only),
        entries => entries.iter().find(|entry| entry["name"] == *name),
    };
    let context =
        &named("contexts", &document["current-context"]).ok_or(Invalid::Missing("a current-context"))?["context"];
    let cluster = &named("clusters", &context["cluster"]).ok_or(Invalid::Missing("its context's cluster"))?["cluster"];
    let user = &named("users", &context["user"]).ok_or(Invalid::Missing("its context's user"))?["user"];
    let (cluster, user) =
        (only(cluster, &SAFE_IN_CLUSTER, &REFUSED_IN_CLUSTER)?, only(user, &SAFE_IN_USER, &REFUSED_IN_USER)?);
    let server = cluster.get("server").and_then(Value::as_str).ok_or(Invalid::Missing("a server"))?;
    let server: http::Uri = server.parse().map_err(|_| Invalid::Server)?;
    if server.scheme_str() != Some("https") || server.authority().is_none_or(|host| host.as_str().contains('@')) {
        return Err(Invalid::Server);
    }
    Ok(json!({
        "current-context": "it",
        "contexts": [{"name": "it", "context": {"cluster": "it", "user": "it"}}],
        "clusters": [{"name": "it", "cluster": cluster}],
        "users": [{"name": "it", "user": user}],
    }))
}

fn only(section: &Value, safe: &[&str], refused: &[&'static str]) -> Result<Map<String, Value>, Invalid> {
    match refused.iter().find(|field| is_set(&section[**field])) {
        Some(field) => Err(Invalid::Refused(field)),
        None => {
            Ok(safe.iter().filter(|it| is_set(&section[**it])).map(|it| ((*it).into(), section[*it].clone())).collect())
        }
    }
}

fn is_set(value: &Value) -> bool {
    !(value.is_null() || *value == false || *value == "" || value.as_array().is_some_and(Vec::is_empty))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parts(cluster: &str, user: &str) -> Result<Value, Invalid> {
        let text = format!(
            "{{current-context: c, contexts: [{{name: c, context: {{cluster: k, user: u}}}}], \
             clusters: [{{name: k, cluster: {{{cluster}}}}}], users: [{{name: u, user: {{{user}}}}}]}}"
        );
        safe_parts(text.as_bytes())
    }

    #[test]
    fn each_unsafe_field_is_refused_by_name() {
        for field in REFUSED_IN_USER {
            assert_eq!(parts("server: 'https://a'", &format!("{field}: x")), Err(Invalid::Refused(field)));
        }
        for field in REFUSED_IN_CLUSTER {
            assert_eq!(parts(&format!("server: 'https://a', {field}: true"), ""), Err(Invalid::Refused(field)));
        }
    }

    #[test]
    fn what_would_swell_in_the_parser_is_refused() {
        for bomb in ["a: &a [x, x]\nb: [*a, *a, *a, *a, *a]".into(), "[".repeat(2000), "a".repeat(300_000)] {
            assert_eq!(safe_parts(bomb.as_bytes()), Err(Invalid::Bulky));
        }
    }

    #[test]
    fn only_https_is_a_server() {
        for server in ["http://a", "a:6443", "unix:///run/a.sock", "https://user:secret@a"] {
            assert_eq!(parts(&format!("server: '{server}'"), ""), Err(Invalid::Server), "{server}");
        }
    }

    #[test]
    fn unknown_fields_are_left_behind() {
        let safe =
            parts("server: 'https://a', insecure-skip-tls-verify: false", "token: t, token-file: /etc/passwd").unwrap();
        assert_eq!(safe["users"][0]["user"], json!({"token": "t"}));
        assert_eq!(safe["clusters"][0]["cluster"], json!({"server": "https://a"}));
    }
}
