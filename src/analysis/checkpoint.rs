//! The working state as one line of text: a version, a colon, and gzipped JSON in base64.
//!
//! A new field needs only a default. Any other change of a stored type needs a new version and a migration.

use std::io::{Read, Write};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use serde::Serialize;
use serde::de::DeserializeOwned;

/// 0.1.0's working state, which lay in the status itself, was the first.
const VERSION: &str = "2";
/// Far more than the limits on a report allow.
const LARGEST_STATE: u64 = 16 * 1024 * 1024;

#[derive(Debug, thiserror::Error)]
pub enum Unreadable {
    #[error("its checkpoint is from a later version")]
    Version,
    #[error("its checkpoint is damaged")]
    Damaged,
    #[error(transparent)]
    Field(#[from] serde_json::Error),
}

pub fn encode(state: &impl Serialize) -> std::io::Result<String> {
    let mut packer = GzEncoder::new(Vec::new(), Compression::new(2));
    packer.write_all(&serde_json::to_vec(state)?)?;
    Ok(format!("{VERSION}:{}", BASE64_STANDARD.encode(packer.finish()?)))
}

pub fn decode<T: DeserializeOwned>(checkpoint: &str) -> Result<T, Unreadable> {
    let (version, encoded) = checkpoint.split_once(':').ok_or(Unreadable::Damaged)?;
    if version != VERSION {
        return Err(Unreadable::Version);
    }
    let packed = BASE64_STANDARD.decode(encoded).map_err(|_| Unreadable::Damaged)?;
    let mut json = Vec::new();
    GzDecoder::new(packed.as_slice()).take(LARGEST_STATE).read_to_end(&mut json).map_err(|_| Unreadable::Damaged)?;
    Ok(serde_json::from_slice(&json)?)
}
