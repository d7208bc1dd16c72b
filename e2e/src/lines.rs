//! Log lines in the shapes that the lab's apiservers write, for when they have to be made to order.

use jiff::Timestamp;

pub fn klog(severity: char, time: Timestamp, file: &str, message: &str) -> String {
    format!("{severity}{}       1 {file}] {message}", time.strftime("%m%d %H:%M:%S.%6f"))
}

/// With a cause that no install explains.
pub fn failure(time: Timestamp, webhook: &str, closed: bool) -> String {
    failure_with(time, webhook, closed, "EOF")
}

/// A failure that is skipped has its echo on a second line.
pub fn failure_with(time: Timestamp, webhook: &str, closed: bool, error: &str) -> String {
    let error = format!(
        r#"failed calling webhook "{webhook}": failed to call webhook: Post "https://127.0.0.1:1/?timeout=5s": {error}"#
    );
    let policy = if closed { "closed" } else { "open" };
    let warning =
        klog('W', time, "dispatcher.go:210", &format!("Failed calling webhook, failing {policy} {webhook}: {error}"));
    let echo =
        klog('E', time, "dispatcher.go:214", &format!(r#""Unhandled Error" err={error:?} logger="UnhandledError""#));
    if closed { warning } else { format!("{warning}\n{echo}") }
}

pub fn slow_read(time: Timestamp) -> [String; 3] {
    let date = time.strftime("%d-%b-%Y %H:%M:%S.%3f");
    [
        klog(
            'I',
            time,
            "trace.go:236",
            &format!(r#"Trace[7]: "Get" url:/api/v1/namespaces/default,verb:GET ({date}) (total time: 501ms):"#),
        ),
        r#"Trace[7]: ---"About to write a response" 501ms"#.into(),
        "Trace[7]: [501.2ms] [501.2ms] END".into(),
    ]
}

pub fn start(time: Timestamp) -> String {
    let lines = [
        ("options.go:263", "external host was not specified, using 127.0.0.1"),
        ("server.go:150", "Version: v1.34.3"),
        ("secure_serving.go:211", "Serving securely on [::]:6443"),
    ];
    lines.map(|(file, message)| klog('I', time, file, message)).join("\n")
}

/// `name` is `namespace/name`.
pub fn service(time: Timestamp, name: &str) -> String {
    klog('I', time, "alloc.go:328", &format!(r#""allocated clusterIPs" service="{name}""#))
}

pub fn shutdown(time: Timestamp) -> String {
    klog('I', time, "controller.go:128", "Shutting down kubernetes service endpoint reconciler")
}

pub fn chatter(time: Timestamp) -> String {
    klog('I', time, "cidrallocator.go:277", "updated ClusterIP allocator for Service CIDR 10.96.0.0/16")
}
