//! Input far beyond real use, under a memory cap.

use std::io::{self, Write};
use std::process::Command;

use bootwatch::analysis::stored_size;
use bootwatch::api::{ConditionType, Truth, limits};

use crate::{BOOTWATCH, JSON_LOG, LOG, Ran, gzip, run};

const MIB: usize = 1024 * 1024;

fn capped(input: impl FnOnce(&mut dyn Write) -> io::Result<()> + Send) -> Ran {
    let mut command = Command::new("sh");
    command.args(["-c", "ulimit -d 65536 && exec \"$0\" analyze -o json", BOOTWATCH]);
    run(command, input)
}

#[test]
fn a_line_of_a_gigabyte_is_refused() {
    capped(|stdin| (0..1024).try_for_each(|_| stdin.write_all(&vec![b'a'; MIB])))
        .is_refusal("a line of more than 8 MiB");
}

#[test]
fn a_gzip_bomb_is_refused() {
    let member = gzip(format!("{}\n", "a".repeat(4095)).repeat(256));
    capped(|stdin| (0..100_000).try_for_each(|_| stdin.write_all(&member)))
        .is_refusal("unpacks to more than 150 times");
}

#[test]
fn a_million_webhook_names_give_a_bounded_report_with_exact_totals() {
    let line = |name| {
        format!(
            "W0104 09:00:00.{name:06} 1 dispatcher.go:1] Failed calling webhook, failing closed w{name}.example.com: EOF\n"
        )
    };
    let status = capped(|stdin| (0..1_000_000).try_for_each(|name| stdin.write_all(line(name).as_bytes()))).status();
    assert_eq!((status.webhooks.len(), status.dropped.unnamed_failures), (limits::WEBHOOKS + 1, 1_000_000 - 256));
    assert_eq!(status.webhooks.iter().map(|webhook| webhook.failed_closed).sum::<u64>(), 1_000_000);
    assert_eq!(status.truth(&ConditionType::WebhookFailingClosed), Truth::True);
    assert!(stored_size(&status) <= limits::STATUS_BYTES);
}

#[test]
fn addons_and_processes_past_their_limits_are_counted_as_dropped() {
    let boot = &LOG[..LOG.find("kube-system/kube-dns").unwrap()];
    let minute = &boot.lines().last().unwrap()[1..11];
    let status = capped(|stdin| {
        writeln!(stdin, "{boot}")?;
        (0..5000).try_for_each(|n| {
            writeln!(stdin, "I{minute}:59.{n:06} 1 alloc.go:1] \"allocated clusterIPs\" service=\"a/s{n}\"")
        })?;
        (5000..5100).try_for_each(|n| writeln!(stdin, "I{minute}:59.{n:06} 1 server.go:1] Version: v1.29.4"))
    });
    let status = status.status();
    assert_eq!(
        (status.addons.iter().map(|it| it.services.len()).sum::<usize>(), status.dropped.addons),
        (limits::ARRIVALS, 4000)
    );
    assert_eq!((status.api_servers.len(), status.dropped.api_servers), (limits::PROCESSES, 101 - 32));
    assert!(status.api_servers[0].first_boot);
}

#[test]
fn a_trace_that_never_ends_hides_nothing_after_it() {
    let status = capped(|stdin| {
        writeln!(stdin, "I0104 04:00:00.000000 1 trace.go:1] Trace[1]: \"Get\" (total time: 600ms):")?;
        (0..100_000).try_for_each(|_| writeln!(stdin, "Trace[1]: {:1000}.", ""))?;
        stdin.write_all(LOG.as_bytes())
    });
    assert_eq!(status.status().webhooks.len(), 3);
}

#[test]
fn one_line_of_many_megabytes_of_records_is_read_whole() {
    let failure = JSON_LOG.lines().find(|line| line.contains("failing open")).unwrap();
    let status = capped(|stdin| (0..40_000).try_for_each(|_| write!(stdin, "{failure} "))).status();
    assert_eq!(status.webhooks[0].failed_open, 40_000);
}
