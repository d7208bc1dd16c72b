//! Scrapes `/metrics`, sparingly: streamed, gzipped, and a few clusters at a time.

use std::io::{self, Write};
use std::time::Duration;

use flate2::write::GzDecoder;
use http::header::{ACCEPT, ACCEPT_ENCODING, CONNECTION, CONTENT_ENCODING};
use tokio::time::timeout;

use super::connection::Connection;
use super::environment::Environment;
use super::error::RequestError;
use super::reply::Reply;
use crate::api::Time;
use crate::facts::{Scrape, ScrapeReader};

const LARGEST_SCRAPE: usize = 256 * 1024 * 1024;
const LONGEST_SCRAPE: Duration = Duration::from_secs(30);

/// Also returns when it began.
pub async fn scrape(environment: &Environment, cluster: &Connection) -> Result<(Scrape, Time), RequestError> {
    cluster.wait_if_throttled().await?;
    let _turn = environment.scrapes.turn().await;
    let began_at = environment.now();
    // Closing the connection lets a load balancer pick another replica next time.
    let headers = [(ACCEPT, "text/plain"), (ACCEPT_ENCODING, "gzip"), (CONNECTION, "close")];
    let reply = cluster.open("/metrics", &headers).await?;
    Ok((timeout(LONGEST_SCRAPE, read(reply)).await.map_err(|_| RequestError::Timeout)??, began_at))
}

/// Counts what it passes on, as a small gzip stream can hold a huge text.
#[derive(Default)]
struct Capped {
    reader: ScrapeReader,
    bytes: usize,
}

impl Write for Capped {
    fn write(&mut self, chunk: &[u8]) -> io::Result<usize> {
        self.bytes += chunk.len();
        if self.bytes > LARGEST_SCRAPE {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        self.reader.feed(chunk);
        Ok(chunk.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

async fn read(mut reply: Reply) -> Result<Scrape, RequestError> {
    let mut text = Capped::default();
    let mut sink: Box<dyn Write + Send> = match reply.header(CONTENT_ENCODING) {
        Some("gzip") => Box::new(GzDecoder::new(&mut text)),
        _ => Box::new(&mut text),
    };
    let refusal = |error: io::Error| {
        if error.kind() == io::ErrorKind::FileTooLarge { RequestError::TooLarge } else { RequestError::Malformed }
    };
    while let Some(chunk) = reply.chunk().await? {
        sink.write_all(&chunk).map_err(refusal)?;
        tokio::task::yield_now().await;
    }
    sink.flush().map_err(refusal)?;
    drop(sink);
    text.reader.finish().ok_or(RequestError::Malformed)
}
